"""One question about one photo, and a split of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from zoo.parts.photo import Photo

MAX_CHARACTERS = 10_000


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    """A question with its reference answers: none in a test split, ten in VQA's."""

    id: str | int
    photo: Photo
    question: str
    answers: tuple[str, ...] = ()
    answer_type: str | None = None
    question_type: str | None = None
    row: int | None = None
    """Where the user finds it in their file, counted from 1."""

    @property
    def answer(self) -> str:
        """The commonest reference; of equals, the first."""
        return Counter(self.answers).most_common(1)[0][0]


class Dataset(Sequence[Example]):
    """One split, as `zoo.read` returns it. A slice is a `Dataset` too."""

    def __init__(self, examples: Iterable[Example], *, source: str = "") -> None:
        self._examples = list(examples)
        self.source = source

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
            return Dataset(self._examples[index], source=self.source)
        return self._examples[index]

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} questions from {self.source or 'memory'}>"

    def photos(self) -> list[Photo]:
        """Each photo once, in order of first use."""
        return list({example.photo.key: example.photo for example in self}.values())
