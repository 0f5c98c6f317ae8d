"""A table's rows as examples, under one assignment of columns to roles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import zoo
from zoo_plugins.formats.cells import (
    Record,
    Row,
    answers_of,
    as_text,
    column_names,
    faulty,
    first_cell,
    id_of,
    spells_list,
    warn,
)
from zoo_plugins.formats.choices import READINGS, choices_of, without_labels
from zoo_plugins.formats.columns import KEYS, Roles, folded
from zoo_plugins.formats.row_photos import RowPhotos

_SWALLOWED = re.compile(r"(?im)\n(?:[\w-]+[,;\t])?[^\s,;]+\.(?:jpe?g|png|webp|tiff?|dcm)[,;\t]\S")
_NAMED_FOR_LISTS = ("answers", "labels", "directanswers")


def read_rows(source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> list[zoo.Example]:
    """Read each row. Answers are left as typed, unless a role says how they name a choice."""
    reader = _RowReader(source, roles, rows)
    examples = without_labels([reader.example(row, record) for row, record in rows])
    if (key := next((role for role in KEYS if role in roles), None)) is None:
        return examples
    cells = (reader.as_choice(row, as_text(first_cell(record, roles[key]))) for row, record in rows)
    return [_keyed(example, key, cell) for example, cell in zip(examples, cells, strict=True)]


def _keyed(example: zoo.Example, role: str, key: str) -> zoo.Example:
    if example.problem or not key:
        return replace(example, lettered=role != "answer_text")
    if not example.choices:  # an open question among the others, unless the choices are being ignored
        return replace(example, answers=example.answers or (key,))
    if not (choice := READINGS[role](key, example.choices)):
        return replace(example, problem=f"The answer {key[:40]!r} names none of the choices.")
    right = choice if example.answers else None
    return replace(example, answers=example.answers or (choice,), right_choice=right, lettered=role != "answer_text")


def _is_the_zoos(record: Record) -> bool:
    """Say whether `zoo ask` wrote this row, or the user has corrected one that it wrote."""
    origin = str(record.get("origin"))
    return "model-labelled" in origin or (origin == "user" and "calibrated" in record)


class _RowReader:
    def __init__(self, source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> None:
        self.source, self.roles = source, roles
        names = column_names(rows)
        answers = [*roles.get("answer", ()), *roles.get("numbered", ())]
        self._listed = {name: self._holds_lists(name, rows) for name in answers}
        self._listed |= dict.fromkeys(roles.get("answers", ()), True)
        used = {name for role, columns in roles.items() if role != "hint" for name in columns}
        self._others = [name for name in names if name and name not in used]
        self._photos = RowPhotos(source, roles, rows)
        self._renumbered: dict[tuple[int, str], str] = {}

    def as_choice(self, row: int, answer: str) -> str:
        """Return an answer that repeats a choice's text with its markers numbered as that choice's are."""
        return self._renumbered.get((row, answer), answer)

    def example(self, row: int, record: Record) -> zoo.Example:
        id: str | int = ""
        fields = {name: record[name] for name in self._others if name in record}
        try:
            id = id_of(self._cell(record, "id"))
            if None in record:
                raise zoo.ZooError("The row has more cells than the header. Quote a cell that holds a comma.")
            if any(isinstance(cell, str) and "\n" in cell and _SWALLOWED.search(cell) for cell in record.values()):
                raise zoo.ZooError("A cell holds what look like other rows. Is a quotation mark left open?")
            series, listed = self.roles.get("series"), self._listed.items()
            answers = sum((answers_of(record.get(name), listed=lists) for name, lists in listed), ())
            typed = choices_of([*map(record.get, series)] if series else [self._cell(record, "choices")])
            photos, (question, *choices) = self._photos.read(record, [self._question(record), *typed])
            if tuple(choices) != typed:
                self._renumbered |= {(row, old): new for old, new in zip(typed, choices, strict=True)}
                answers = tuple(self.as_choice(row, answer) for answer in answers)
            return zoo.Example(
                id=id,
                photos=photos,
                question=question,
                answers=answers,
                choices=tuple(choices),
                answer_type=as_text(self._cell(record, "answer_type")) or None,
                question_type=as_text(self._cell(record, "question_type")) or None,
                fields=fields,
                row=row,
            )
        except zoo.ZooError as error:
            return replace(faulty(self.source, row, error, id), fields=fields)

    def _holds_lists(self, column: str, rows: Sequence[Row]) -> bool:
        """One reading holds for the whole column. In JSON or Parquet, a list would not be written as text."""
        if folded(column) in _NAMED_FOR_LISTS or _is_the_zoos(rows[0][1]):
            return True
        lists = [spells_list(cell) for _, record in rows if isinstance(cell := record.get(column), str) and cell]
        if any(lists) and not all(lists):
            warn(
                f"Only some cells of {column!r} look like lists, so each is read as one answer, as it stands. "
                f"To read those as several references, add --columns answers={column}."
            )
        return all(lists)

    def _question(self, record: Record) -> str:
        question = as_text(self._cell(record, "question"))
        if question and (hint := as_text(self._cell(record, "hint"))):
            question = f"{hint}\n{question}"  # as MMBench and ScienceQA are asked
        return question.replace("\N{NO-BREAK SPACE}", " ")

    def _cell(self, record: Record, role: str) -> Any:
        return first_cell(record, self.roles[role]) if role in self.roles else None
