"""A question's choices, and which of them its answer names: by text, by letter or by position."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import zoo
from zoo_plugins.formats.cells import as_text, id_of, literal, unpacked

Choices = tuple[str, ...]
Reading = Callable[[str, Choices], str | None]
_LETTERED = re.compile(r"\(?([A-Za-z])(?:\s*[).:]+\s*(.*))?", re.DOTALL)


def choices_of(cells: Sequence[Any]) -> Choices:
    """From one cell for each choice, or one that holds them all: a list, or an object keyed by letter."""
    items = cells if len(cells) > 1 else _listed(cells[0])
    texts = [as_text(item) for item in items]
    while texts and not texts[-1]:
        texts.pop()
    lettered = [_LETTERED.fullmatch(text) for text in texts]
    bare = [each[2] for each, mark in zip(lettered, ascii_uppercase, strict=False) if each and each[1] == mark]
    return tuple(bare if len(bare) == len(texts) > 1 and all(bare) else texts)  # "A: cat", "B: dog"


def _listed(cell: Any) -> Sequence[Any]:
    cell = unpacked(cell, listed=True)
    if isinstance(cell, str) and cell.startswith("{"):
        cell = literal(cell)
    if isinstance(cell, Mapping):
        by_letter = all(len(str(key)) == 1 for key in cell)
        return [cell[key] for key in (sorted(cell, key=str) if by_letter else cell)]
    if isinstance(cell, list | tuple):
        return cell
    if as_text(cell):
        raise zoo.ZooError("The choices are not a list such as ['cat', 'dog'].")
    return ()


def _by_text(answer: str, choices: Choices) -> str | None:
    alike = [choice for choice in choices if choice.casefold() == answer.casefold()]
    return answer if answer in choices else alike[0] if len(alike) == 1 else None


def _by_letter(answer: str, choices: Choices) -> str | None:
    """B, (b) or B. dog"""
    if not (lettered := _LETTERED.fullmatch(answer)):
        return None
    choice = _at(ascii_uppercase.index(lettered[1].upper()), choices)
    return choice if not lettered[2] or lettered[2] == choice else None


def _by_position(first: int) -> Reading:
    return lambda answer, choices: _at(place - first, choices) if isinstance(place := id_of(answer), int) else None


def _at(place: int, choices: Choices) -> str | None:
    return choices[place] if 0 <= place < len(choices) else None


# By the role that names each in --columns.
READINGS: dict[str, Reading] = {
    "answer_text": _by_text,
    "answer_letter": _by_letter,
    "answer_index": _by_position(0),
    "answer_number": _by_position(1),
}
_WORDING = {
    "answer_text": "the choice's own text",
    "answer_letter": "its letter",
    "answer_index": "its place from 0",
    "answer_number": "its place from 1",
}


def best_readings(examples: Sequence[zoo.Example]) -> tuple[list[str], float]:
    """The readings that fit the most questions, and the share of the answered ones that they fit."""
    asked = [example for example in examples if example.choices and example.answers]
    fits = {
        role: sum(any(reading(answer, each.choices) for answer in each.answers) for each in asked)
        for role, reading in READINGS.items()
    }
    most = max(fits.values())
    return [role for role in fits if fits[role] == most], most / len(asked) if asked else 1.0


def resolved(examples: Sequence[zoo.Example], roles: Sequence[str], column: str) -> list[zoo.Example]:
    """With each answer as the text of its choice. One reading holds for a whole column, so `roles` must agree."""
    first, *others = ([_resolved(example, READINGS[role]) for example in examples] for role in roles)
    for other in others:
        for example, one, another in zip(examples, first, other, strict=True):
            if one.answers != another.answers:
                ways = "; ".join(f"{role}={column} for {_WORDING[role]}" for role in roles)
                raise zoo.ZooError(
                    f"The answer {example.answers[0]!r} in row {example.row} could mean more than one of its choices, "
                    f"and no row settles it. Say what the column holds, with --columns {ways}."
                )
    return first


def _resolved(example: zoo.Example, reading: Reading) -> zoo.Example:
    if not example.choices or not example.answers:
        return example
    found = [reading(answer, example.choices) for answer in example.answers]
    if not any(found):
        return replace(example, problem=f"The answer {example.answers[0][:40]!r} names none of the choices.")
    return replace(example, answers=tuple(new or old for new, old in zip(found, example.answers, strict=True)))


def among_distractors(examples: Sequence[zoo.Example]) -> list[zoo.Example]:
    """For data that lists only the wrong choices. The right one takes each place in turn, to give nothing away."""
    completed = []
    for number, example in enumerate(examples, 1):
        if example.choices and example.answers and example.answer not in example.choices:
            wrong, place = example.choices, number % (len(example.choices) + 1)
            example = replace(example, choices=(*wrong[:place], example.answer, *wrong[place:]))
        completed.append(example)
    return completed
