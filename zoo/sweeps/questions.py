"""The split that ranks a sweep, kept in its folder so that a report can score predictions without the data."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

from zoo.data.examples import Example
from zoo.data.groups import groups_of
from zoo.errors import ZooError
from zoo.files import write_text
from zoo.parts.photo import Photo
from zoo.sweeps.folder import SweepFolder

_RULE = 3
"""Raise it when an accuracy's definition changes."""
_KEPT = ("id", "question", "answers", "choices", "right_choice", "answer_type", "question_type", "official")


def scoring_of(split: Sequence[Example]) -> str:
    """Equal where the same predictions would get the same accuracies, overall and by type."""
    hasher = hashlib.sha256()
    for each in split:
        hasher.update(json.dumps([each.answers, each.choices, each.right_choice, each.answer_type]).encode())
    return f"rule {_RULE} ({hasher.hexdigest()[:16]})"


class Questions:
    """A line that says which split it is, and then a line for each question."""

    def __init__(self, folder: SweepFolder) -> None:
        self.path, self.ranked_on = folder.path / "questions.jsonl", folder.ranked_on()

    def write(self, split: Sequence[Example]) -> None:
        photos = groups_of(split).tolist()
        rows = (
            {key: getattr(example, key) for key in _KEPT} | {"fields": dict(example.fields), "photo": photo}
            for example, photo in zip(split, photos, strict=True)
        )
        lines = chain([{"ranked_on": self.ranked_on, "scoring": scoring_of(split)}], rows)
        write_text(self.path, "".join(json.dumps(line, default=str, skipkeys=True) + "\n" for line in lines))

    @cached_property
    def scoring(self) -> str | None:
        """None unless the file holds the split that ranks the trials now. A sweep may be older than the file."""
        header = next(iter(self._lines(1)), {})
        return header.get("scoring") if header.get("ranked_on") == self.ranked_on else None

    @cached_property
    def examples(self) -> list[Example]:
        rows = self._lines(None)[1:]
        if len(rows) != int(self.ranked_on.split()[0]):
            raise self._damage()
        try:
            return [_example(**row) for row in rows]
        except TypeError as error:
            raise self._damage() from error

    def _lines(self, count: int | None) -> list[dict[str, Any]]:
        try:
            with self.path.open("rb") as file:
                return [dict(json.loads(line)) for line in islice(file, count)]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, TypeError) as error:
            raise self._damage() from error

    def _damage(self) -> ZooError:
        return ZooError(f"{self.path} is damaged. Repeat the sweep, which writes it again and trains nothing again.")


def examples_beside(predictions: Iterable[Mapping[str, Any]]) -> list[Example]:
    """As much of each question as an evaluation keeps."""
    return [
        _example(
            row["photo_number"],
            id=row["id"],
            question=row["question"],
            answers=row["references"],
            choices=row.get("choices", ()),
        )
        for row in predictions
    ]


def _example(photo: int, *, answers: Sequence[str], choices: Sequence[str], **rest: Any) -> Example:
    return Example(photo=Photo(id=str(photo)), answers=tuple(answers), choices=tuple(choices), **rest)
