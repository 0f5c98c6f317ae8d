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

_LETTER = re.compile(r"(?i:(?:option|choice) )?\(?([A-Za-z]{1,2})(?:\s*[).:]+\s*(.*))?", re.DOTALL)
_LABELLED = re.compile(r"\(?([A-Z])(?:\s*[):]+\s*|(\.)\s+)(.+)", re.DOTALL)
_INLINE_LEAD = re.compile(r"\s*\b(?:options|choices)\s*:?\s*$", re.IGNORECASE)
_LISTS_TO_TRUST = 3


def choices_of(cells: Sequence[Any]) -> Choices:
    """Read one cell for each choice, or one that holds them all: a list, or an object keyed by letter."""
    texts = [as_text(item) for item in (cells if len(cells) > 1 else _listed(cells[0]))]
    while texts and not texts[-1]:
        texts.pop()
    return tuple(texts)


def _listed(cell: Any) -> Sequence[Any]:
    cell = unpacked(cell)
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


def without_labels(examples: list[zoo.Example]) -> list[zoo.Example]:
    """Turn `A: cat` and `B: dog` into their texts, if every row's choices are labelled so.

    `A. niger` and `B. cereus` look the same. So a full stop counts only over several different lists.
    """
    bare, dotted = {}, False
    for choices in {example.choices for example in examples} - {()}:
        labelled = [found for found in map(_LABELLED.fullmatch, choices) if found]
        if "".join(found[1] for found in labelled) != ascii_uppercase[: max(2, len(choices))]:
            return examples
        bare[choices], dotted = tuple(found[3] for found in labelled), dotted or bool(labelled[0][2])
    if dotted and (len(bare) < _LISTS_TO_TRUST or any(set(each.answers) & set(each.choices) for each in examples)):
        return examples
    return [replace(example, choices=bare.get(example.choices, ())) for example in examples]


def from_question(example: zoo.Example) -> zoo.Example:
    """Take the options out of a question that ends with them, as `A: blue, B: red`, if its answer is their letter."""
    if example.choices or len(example.answers) != 1 or not re.fullmatch(r"\(?[A-Z][).]?", example.answers[0]):
        return example
    question = example.question
    marks: list[re.Match[str]] = []
    start = [*re.finditer(r"(?<!\S)\(?A[).:]\s", question)][-1:]
    for letter in ascii_uppercase if start else ():
        after = marks[-1].end() if marks else start[0].start()
        if not (mark := re.compile(rf"(?<!\S)\(?{letter}[).:]\s").search(question, after)):
            break
        marks.append(mark)
    if len(marks) < 2:
        return example
    ends = [*(mark.start() for mark in marks[1:]), len(question)]
    choices = tuple(
        question[a.end() : b].strip().partition("\n")[0].rstrip(",;") for a, b in zip(marks, ends, strict=True)
    )
    closing = question[marks[-1].end() :].strip().partition("\n")[2]
    stem = "\n".join(filter(None, [_INLINE_LEAD.sub("", question[: marks[0].start()]).strip(), closing]))
    right = _by_letter(example.answers[0], choices)
    return replace(example, question=stem, choices=choices, answers=(right,), lettered=True) if right else example


def _by_text(answer: str, choices: Choices) -> str | None:
    if answer in choices:
        return answer
    normal = zoo.normalise_answer(answer, official=False)
    spellings = (
        (choice, choice.removeprefix(f"{mark}. ")) for choice, mark in zip(choices, _marks(choices), strict=True)
    )
    alike = [each[0] for each in spellings if normal in (zoo.normalise_answer(text, official=False) for text in each)]
    return alike[0] if len(alike) == 1 else None


def _by_letter(answer: str, choices: Choices) -> str | None:
    """Read B, (b) or B. dog."""
    marks = _marks(choices)
    if not (lettered := _LETTER.fullmatch(answer)) or lettered[1].upper() not in marks:
        return None
    choice = choices[marks.index(lettered[1].upper())]
    return choice if not lettered[2] or choice in (lettered[2], answer) else None


def _marks(choices: Choices) -> list[str]:
    """A to Z, and then AA and on, as a spreadsheet's columns go."""
    return [["", *ascii_uppercase][place // 26 % 27] + ascii_uppercase[place % 26] for place in range(len(choices))]


def _by_position(first: int) -> Reading:
    def read(answer: str, choices: Choices) -> str | None:
        place = id_of(answer)
        return choices[place - first] if isinstance(place, int) and 0 <= place - first < len(choices) else None

    return read


# By the role that names each in --columns.
READINGS: dict[str, Reading] = {
    "answer_text": _by_text,
    "answer_letter": _by_letter,
    "answer_index": _by_position(0),
    "answer_number": _by_position(1),
}
MEANINGS = {
    "answer_text": "the right choice's own text",
    "answer_letter": "its letter",
    "answer_index": "its place from 0",
    "answer_number": "its place from 1",
}


def best_readings(examples: Sequence[zoo.Example]) -> tuple[list[str], float]:
    """Return the readings that fit the most questions, and the share of the answered ones that they fit."""
    asked = [example for example in examples if example.choices and example.answers]
    fits = {
        role: sum(any(reading(answer, each.choices) for answer in each.answers) for each in asked)
        for role, reading in READINGS.items()
    }
    most = max(fits.values())
    return [role for role in fits if fits[role] == most], most / len(asked) if asked else 1.0


def resolved(examples: Sequence[zoo.Example], roles: Sequence[str], column: str) -> list[zoo.Example]:
    """Give each answer as the text of its choice. One reading holds for a whole column, so `roles` must agree."""
    lettered = list(roles) != ["answer_text"]
    first, *others = ([_resolved(example, READINGS[role], lettered) for example in examples] for role in roles)
    for other in others:
        for example, one, another in zip(examples, first, other, strict=True):
            if one.answers != another.answers:
                raise zoo.AmbiguityError(
                    f"The answer {example.answers[0]!r} in row {example.row} could mean more than one of its choices, "
                    "and no row settles it.",
                    ((f"If {column!r} holds {MEANINGS[role]}", "--columns", f"{role}={column}") for role in roles),
                )
    return first


def _resolved(example: zoo.Example, reading: Reading, lettered: bool) -> zoo.Example:
    if not example.choices:
        return example
    found = [reading(answer, example.choices) for answer in example.answers]
    if found and not any(found):
        return replace(example, problem=f"The answer {example.answers[0][:40]!r} names none of the choices.")
    answers = tuple(new or old for new, old in zip(found, example.answers, strict=True))
    return replace(example, answers=answers, lettered=lettered)


def among_distractors(examples: Sequence[zoo.Example]) -> list[zoo.Example]:
    """Add the right choice where only the wrong ones are listed. It takes each place in turn, to give nothing away."""
    completed = []
    for number, example in enumerate(examples, 1):
        if example.choices and example.answers and example.answer not in example.choices:
            wrong, place = example.choices, number % (len(example.choices) + 1)
            example = replace(example, choices=(*wrong[:place], example.answer, *wrong[place:]))
        completed.append(example)
    return completed
