"""Dividing data into splits: by a column that says how, or by holding some groups out."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from zoo.data.examples import Dataset, Example
from zoo.data.groups import content_hash, groups_of, opening, text_hash
from zoo.data.source import Source
from zoo.errors import AmbiguityError, ZooError, ZooWarning, suggest
from zoo.parts.photo import Photo

_WHOLE = "all"
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(?P<train>train|training|^tr$)|(?P<val>val|valid|validate|validation|dev|^va$)"
    r"|(?P<test>test|testing|eval|evaluation|hold[ _-]?out|held[ _-]?out|^te$))(?:set|split|data)?(?![a-z])"
)
_SPLIT_NAME = re.compile(r"(?<![a-z])(?:split|is[ _]?(?:train|val|test)\w*)$")


def divided(data: Dataset, column: str | None, part: str | None) -> Dataset:
    """Note the column that divides the rows into splits, or keep only the `part` that the user named.

    `column` is None where the user named none, and empty where they turned it off.
    """
    names = dict.fromkeys(name for example in data[:100] for name in _paths(example.fields))
    if column and column not in names:
        raise ZooError(f"{data.source or 'The data'} has no column {column!r}. {suggest(column, map(str, names))}")
    data.split_column = next((name for name in names if _divides(data, name)), None) if column is None else column
    if part is None:
        return data
    rows = [example for example in data if data.split_column and _split_of(example, data) == part.lower()]
    if not rows and part != _WHOLE:
        raise ZooError(f"{data.source} names no sheet, key or split of that file. {suggest(part, split_sizes(data))}")
    data.split_column = None
    return data.subset(rows or data)


def split_sizes(data: Dataset) -> dict[str, int]:
    """Count the questions under each value of the split column, if there is one."""
    return dict(Counter(_split_of(example, data) for example in data)) if data.split_column else {}


def one_split(data: Dataset) -> Dataset:
    """Return data that is to be scored, unless that would mix rows for training, validation and testing."""
    if len(set(map(_kind, split_sizes(data))) - {None}) > 1:
        raise _which_split(data)
    return data


def training_splits(data: Dataset) -> tuple[Dataset, Dataset | None]:
    """Obey a split column: return its training rows, and any validation rows. Its test rows are left alone."""
    kinds = {value: _kind(value) for value in split_sizes(data)}
    if len(kinds) < 2:
        return data, None
    if None in kinds.values() or "train" not in kinds.values():
        raise _which_split(data)
    train, val = (data.subset(e for e in data if kinds[_split_of(e, data)] == kind) for kind in ("train", "val"))
    message = (
        f"As the column {data.split_column!r} says, {len(train):,} of the {len(data):,} questions are for training."
    )
    warnings.warn(message, ZooWarning, stacklevel=3)
    train.split_column = val.split_column = None
    return train, val or None


def hold_out(data: Dataset, share: float = 0.1) -> tuple[Dataset, Dataset]:
    """Return (train, val), with `share` of the groups in val. The choice follows from the photos' names alone."""
    if not 0 < share < 1:
        raise ZooError(f"The share to hold out must lie between 0 and 1, not {share}.")
    groups = groups_of(data).tolist()
    photos: dict[int, dict[str, Photo]] = {}
    for example, group in zip(data, groups, strict=True):
        photos.setdefault(group, {}).update({each.key: each for each in example.photos or [Photo(id=opening(example))]})
    if len(photos) < 2:
        raise ZooError(
            "All the questions are about one photo or one group, so none can be held out for validation. "
            "Add photos, or give validation data with --val."
        )

    def rank(group: int) -> tuple[str, str]:
        # Namesakes tie, and their content decides, so that the order of the rows does not.
        own = photos[group].values()
        return text_hash(min(photo.id or photo.key for photo in own)), min(map(content_hash, own))

    held = set(sorted(photos, key=rank)[: min(max(round(share * len(photos)), 1), len(photos) - 1)])
    return (
        data.subset(example for example, group in zip(data, groups, strict=True) if group not in held),
        data.subset(example for example, group in zip(data, groups, strict=True) if group in held),
    )


def longest_answers(data: Dataset, count: int) -> Dataset:
    """Return the `count` questions whose longest reference has the most words, in their own order."""
    from nltk.tokenize import NLTKWordTokenizer

    tokenize = NLTKWordTokenizer().tokenize
    words = {answer: len(tokenize(answer)) for answer in {a for example in data for a in example.answers}}
    ranked = sorted(range(len(data)), key=lambda i: -max(map(words.__getitem__, data[i].answers), default=0))
    return data.subset(data[index] for index in sorted(ranked[:count]))


def _paths(fields: Mapping[Any, Any]) -> Iterator[str]:
    for name, cell in fields.items():
        yield from (f"{name}.{inner}" for inner in _paths(cell)) if isinstance(cell, dict) else [name]


def _divides(data: Dataset, column: str) -> bool:
    """Say whether a column names splits: by a name such as `is_test`, or by values such as train and test."""
    cells = (Source.cell(example.fields, str(column)) for example in data)
    values = {str(cell).strip().lower() for cell in cells if isinstance(cell, str | int)}
    if _SPLIT_NAME.search(str(column).lower()):
        return len(values) > 1
    return len(values) < 10 and len(set(map(_kind, values)) - {None}) > 1


def _split_of(example: Example, data: Dataset) -> str:
    return Source.as_text(Source.cell(example.fields, data.split_column or "")).lower()


def _kind(value: str) -> str | None:
    return word.lastgroup if (word := _SPLIT_WORD.search(value)) else None


def _which_split(data: Dataset) -> AmbiguityError:
    name, sizes = data.source, split_sizes(data)
    parts = [(f"The {size:,} in {value!r}", name, f"{name}:{value}") for value, size in sizes.items() if value and name]
    whole = (name, f"{name}:{_WHOLE}") if name else ("--columns", "split=")
    return AmbiguityError(
        f"The column {data.split_column!r} divides {name or 'the data'} into {', '.join(map(repr, list(sizes)[:10]))}. "
        "Say which questions are meant.",
        [*parts[:10], (f"All {len(data):,}", *whole)],
    )
