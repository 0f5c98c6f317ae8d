"""One question with its photos, and a split of them."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from statistics import mode
from typing import Any, overload

from zoo.data.questions import Question
from zoo.docstrings import documented
from zoo.errors import ZooError
from zoo.parts.photo import Photo, as_photos
from zoo.sheets import Sheet, notebook_html

MAX_CHARACTERS = 10_000
MAX_CHOICES = 1000
VQA_RESULT_KEYS = ("question_id", "answer")
_PHOTOS = attrgetter("photos")


@documented
@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    """Holds a question with its reference answers: none in a test split, ten in VQA's.

    Give it a `photo`, several `photos`, or neither. `<image 2>` in its texts stands for the second photo.
    """

    id: str | int
    photo: Photo | None = None
    """The first of `photos`, if it has any."""
    photos: tuple[Photo, ...] = ()
    question: str
    history: tuple[tuple[str, str], ...] = ()
    """The earlier turns of its conversation, as pairs of a question and its answer."""
    answers: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    """The options of a multiple-choice question. `answers` then holds the right one's text."""
    right_choice: str | None = None
    """Only for data whose `answers` are free answers beside the choices, as A-OKVQA's are."""
    answer_type: str | None = None
    question_type: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The row's other columns."""
    row: int | None = None
    """Where the user finds it in their file, counted from 1."""
    problem: str | None = None
    """What the format found wrong with this row. It is listed with the core's own findings."""
    group: str | None = None
    """Questions of one group, such as a patient's, are held out together and count as one in intervals."""
    official: bool = False
    """Whether `accuracy` normalises with the official VQA script's quirks, as that benchmark's scores assume."""
    lettered: bool = False
    """Whether a chat model is shown the choices in this order, with letters. Otherwise their texts are ranked."""
    rotations: "tuple[Example, ...]" = ()
    """The same question with its choices in other orders, for MMBench's circular evaluation."""
    weight: float = 1.0
    """How often it comes up in an epoch of training. `zoo.mix` sets it, and scores ignore it."""
    source: str = ""
    """In a mixture, the set that it came from."""
    definition: Question | None = None
    """The question's name and type, if it is one that is asked of every photo."""
    _settled: tuple[Photo, ...] = field(default=(), repr=False, compare=False)
    """`photos` as it was, so that `dataclasses.replace` can change either that or `photo`."""

    def __post_init__(self) -> None:
        photos, put = self.photos, object.__setattr__
        if photos is not self._settled:
            photos = as_photos(photos)
        else:
            photos = self.photo.pages() + photos[1:] if isinstance(self.photo, Photo) else as_photos(self.photo)
        put(self, "photo", photos[0] if photos else None)
        if photos is not self.photos:
            put(self, "photos", photos)
        put(self, "_settled", photos)
        if self.history != ():
            put(self, "history", _exchanges(self.history))

    @property
    def photo_key(self) -> str:
        """Return a text that is equal for two questions about the same photos."""
        return self.photos[0].key if len(self.photos) == 1 else "\0".join(photo.key for photo in self.photos)

    @property
    def photo_id(self) -> str:
        """Return what the data set calls its photos, with " | " between several."""
        return self.photos[0].id if len(self.photos) == 1 else " | ".join(photo.id for photo in self.photos)

    @property
    def answer(self) -> str:
        """Return the right choice, or else the commonest reference; of equals, the first."""
        return self.right_choice or mode(self.answers)

    @property
    def references(self) -> tuple[str, ...]:
        """Return the answers that a prediction is scored against."""
        return (self.right_choice,) if self.right_choice else self.answers


def _exchanges(history: Any) -> tuple[tuple[str, str], ...]:
    """Return a history as pairs of texts. An answer may be the `Answer` that a model gave."""
    exchanges: list[Any] = []
    for pair in history if isinstance(history, list | tuple) else [history] * (history is not None):
        texts = [getattr(each, "text", each) for each in pair] if isinstance(pair, list | tuple) else []
        if len(texts) != 2 or not all(isinstance(text, str) for text in texts):
            raise ZooError(f"A history is a list of (question, answer) pairs of texts, and {pair!r:.100} is not one.")
        exchanges.append((texts[0], texts[1]))
    return tuple(exchanges)


def photos_of(examples: Iterable[Example]) -> dict[str, Photo]:
    """Return each photo of these questions once, by its key, in order of first use."""
    return {photo.key: photo for photo in dict.fromkeys(chain.from_iterable(map(_PHOTOS, examples)))}


class Dataset(Sequence[Example]):
    """Holds one split's examples, as `zoo.read` returns them. A slice is a `Dataset` too.

    Attributes:
        metric: The benchmark's headline metric.
        prompt: The benchmark's template for open questions. `zoo.evaluate` uses it for a chat model that has none.
        max_tokens: Where `zoo.evaluate` cuts a written answer off. Training uses neither this nor `prompt`.
        notes: What was merged or left out on the way here. Reports repeat it.
        split_column: The column that divides the rows into several splits, if one does.
    """

    def __init__(
        self,
        examples: Iterable[Example],
        *,
        source: str = "",
        result_keys: tuple[str, str] = VQA_RESULT_KEYS,
        metric: str = "accuracy",
        prompt: str | None = None,
        max_tokens: int | None = None,
        notes: Iterable[str] = (),
        split_column: str | None = None,
    ) -> None:
        self._examples = list(examples)
        self.source = source
        self.result_keys = result_keys
        self.metric = metric
        self.prompt = prompt
        self.max_tokens = max_tokens
        self.notes = tuple(notes)
        self.split_column = split_column

    def __len__(self) -> int:
        return len(self._examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self._examples)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Example | Dataset":
        if isinstance(index, slice):
            return self.subset(self._examples[index])
        return self._examples[index]

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} questions from {self.source or 'memory'}>"

    def to_pandas(self) -> Any:
        """Return a data frame with a row for each question."""
        return self._sheet().to_pandas()

    def _repr_html_(self) -> str:
        return notebook_html(repr(self).strip("<>"), self[:10]._sheet())

    def _sheet(self) -> Sheet:
        own = ["id", "image", "question", "answers", "choices"]
        others = list(dict.fromkeys(name for each in self for name in each.fields if name not in own))
        turns = ["history"] * any(each.history for each in self)
        rows = [
            [
                *(e.id, " | ".join(map(str, e.photos)), e.question, list(e.answers), list(e.choices)),
                *[list(e.history)] * len(turns),
                *map(e.fields.get, others),
            ]
            for e in self
        ]
        return Sheet([*own, *turns, *map(str, others)], rows)

    def subset(self, examples: Iterable[Example]) -> "Dataset":
        """Return a split of the given examples that keeps this one's source, metric, prompt and notes."""
        part = copy.copy(self)
        part._examples = list(examples)
        return part

    def with_rotations(self) -> list[Example]:
        """List the questions, and after them any rotations of their choices."""
        return [*self, *(rotation for example in self if example.rotations for rotation in example.rotations)]

    def photos(self) -> list[Photo]:
        """List each photo once, in order of first use."""
        return list(photos_of(self).values())
