"""One question about one photo, and a split of them."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mode
from typing import Any, overload

from zoo.parts.photo import Photo
from zoo.sheets import Sheet, notebook_html

MAX_CHARACTERS = 10_000
MAX_CHOICES = 1000
VQA_RESULT_KEYS = ("question_id", "answer")


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    """Holds a question about a photo, with its reference answers: none in a test split, ten in VQA's."""

    id: str | int
    photo: Photo
    question: str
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

    @property
    def answer(self) -> str:
        """Return the right choice, or else the commonest reference; of equals, the first."""
        return self.right_choice or mode(self.answers)

    @property
    def references(self) -> tuple[str, ...]:
        """Return the answers that a prediction is scored against."""
        return (self.right_choice,) if self.right_choice else self.answers


class Dataset(Sequence[Example]):
    """Holds one split's examples, as `zoo.read` returns them. A slice is a `Dataset` too."""

    def __init__(
        self,
        examples: Iterable[Example],
        *,
        source: str = "",
        result_keys: tuple[str, str] = VQA_RESULT_KEYS,
        metric: str = "accuracy",
        notes: Iterable[str] = (),
        split_column: str | None = None,
    ) -> None:
        self._examples = list(examples)
        self.source = source
        self.result_keys = result_keys
        self.metric = metric
        """The benchmark's headline metric."""
        self.notes = tuple(notes)
        """What was merged or left out on the way here. Reports repeat it."""
        self.split_column = split_column
        """The column that divides the rows into several splits, if one does."""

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
        rows = [
            [e.id, str(e.photo), e.question, list(e.answers), list(e.choices), *map(e.fields.get, others)] for e in self
        ]
        return Sheet([*own, *map(str, others)], rows)

    def subset(self, examples: Iterable[Example]) -> "Dataset":
        """Return a split of the given examples that keeps this one's source, metric and notes."""
        part = copy.copy(self)
        part._examples = list(examples)
        return part

    def with_rotations(self) -> list[Example]:
        """List the questions, and after them any rotations of their choices."""
        return [*self, *(rotation for example in self for rotation in example.rotations)]

    def photos(self) -> list[Photo]:
        """List each photo once, in order of first use."""
        return list({example.photo.key: example.photo for example in self}.values())
