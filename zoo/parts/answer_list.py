"""The closed list of answers that a scoring head picks from."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

_FILE = "answers.json"


class AnswerList:
    """Holds a classifier's answers in a fixed order. Spellings that differ only in case or spaces are one answer.

    It starts empty, or with what `save` left in `folder`.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._answers: list[str] = []
        self._places: dict[str, int] = {}
        if folder is not None:
            self.extend(json.loads((folder / _FILE).read_bytes()))

    def __len__(self) -> int:
        return len(self._answers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._answers)

    def __getitem__(self, place: int) -> str:
        return self._answers[place]

    def find(self, answer: str) -> int | None:
        """Return the answer's index, or None if it is not in the list."""
        return self._places.get(_key(answer))

    def extend(self, answers: Iterable[str]) -> None:
        """Append answers exactly as given, as for a pretrained classifier whose rows are in that order."""
        for answer in answers:
            self._places.setdefault(_key(answer), len(self._answers))
            self._answers.append(answer)

    def grow(self, references: Iterable[Iterable[str]], *, most: int | None = None) -> None:
        """Add those of the `most` commonest answers that are new, each in its commonest spelling.

        `references` holds each question's answers, as `Corpus.answers` does.
        """
        spellings = Counter(answer for answers in references for answer in answers)
        counts: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        for answer, count in spellings.most_common():
            counts[_key(answer)] += count
            spelling.setdefault(_key(answer), answer)
        self.extend(spelling[key] for key, _ in counts.most_common(most) if key not in self._places)

    def save(self, folder: Path) -> None:
        """Write the list into `folder`, from which `AnswerList(folder)` reads it back."""
        (folder / _FILE).write_text(json.dumps(self._answers), encoding="utf-8")


def _key(answer: str) -> str:
    return " ".join(answer.casefold().split())
