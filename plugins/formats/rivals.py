"""Columns that fit one role by their names. They must agree, or the user must choose."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import zoo
from zoo_plugins.formats.cells import Row, first_cell
from zoo_plugins.formats.columns import Roles
from zoo_plugins.formats.photos import files_in

_PHOTOS_TRIED = 50


def settled(source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> Roles:
    """Check the rivals for the question and the choices, and keep those for the photo that lead to one."""
    numbers = [row for row, _ in rows]
    for role in ("question", "choices"):
        if roles.get(role, ())[1:]:
            cells = {name: [str(first_cell(record, [name]) or "") for _, record in rows] for name in roles[role]}
            _require_agreement(source, role, cells, numbers)
    if not roles.get("image", ())[1:]:
        return roles
    photos = {
        name: [_photos(source, record.get(name)) for _, record in rows[:_PHOTOS_TRIED]] for name in roles["image"]
    }
    found = {name: each for name, each in photos.items() if any(each)}
    if not any(own and isinstance(own[0].source, bytes) for each in found.values() for own in each):
        files = {name: [[photo.key for photo in own] for own in each] for name, each in found.items()}
        _require_agreement(source, "image", files, numbers)
    return {**roles, "image": list(found) or roles["image"]}


def agreed_answers(source: zoo.Source, readings: dict[str, list[zoo.Example]]) -> list[zoo.Example]:
    """From the table as each answer column would have it. A consensus agrees with the votes that hold it."""
    first, *others = readings.values()
    if not others:
        return first
    answers = {
        name: [{zoo.normalise_answer(answer, official=False) for answer in each.answers} for each in examples]
        for name, examples in readings.items()
    }
    _require_agreement(source, "answer", answers, [each.row for each in first], lambda a, b: a <= b or b <= a)
    return [
        replace(max(row, key=lambda each: len(each.answers)), lettered=any(each.lettered for each in row))
        for row in zip(first, *others, strict=True)
    ]


def _photos(source: zoo.Source, cell: Any) -> list[zoo.Photo]:
    with suppress(zoo.ZooError):
        return [photo for file in files_in([cell], source) for photo in file if photo.exists()]
    return []


def _require_agreement(
    source: zoo.Source,
    role: str,
    columns: dict[str, list[Any]],
    rows: Sequence[int | None],
    agree: Callable[[Any, Any], bool] = lambda a, b: a == b,
) -> None:
    """A blank cell agrees with any other."""
    for one, other in combinations(columns, 2):
        for row, a, b in zip(rows, columns[one], columns[other], strict=False):
            if a and b and not agree(a, b):
                raise zoo.AmbiguityError(
                    f"In {source}, the {role} could be in {one!r} or in {other!r}, and they differ in row {row}.",
                    ((f"If it is in {name!r}", "--columns", f"{role}={name}") for name in columns),
                )
