"""A table's rows as examples, under one assignment of columns to roles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import zoo
from zoo_plugins.formats.cells import Record, Row, answers_of, as_text, column_names, faulty, id_of, spells_list, warn
from zoo_plugins.formats.choices import READINGS, choices_of, without_labels
from zoo_plugins.formats.columns import KEYS, Roles, folded
from zoo_plugins.formats.photos import is_base64, photo_of, photos_in, stem_of, without_markers

_SWALLOWED = re.compile(r"(?im)\n(?:[\w-]+[,;\t])?[^\s,;]+\.(?:jpe?g|png|webp|tiff?|dcm)[,;\t]\S")
_NAMED_FOR_LISTS = ("answers", "labels", "directanswers")


def read_rows(source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> list[zoo.Example]:
    """Read each row. Answers are left as typed, unless a role says how they name a choice."""
    reader = _RowReader(source, roles, rows)
    examples = without_labels([reader.example(row, record) for row, record in rows])
    if (key := next((role for role in KEYS if role in roles), None)) is None:
        return examples
    cells = (as_text(first_cell(record, roles[key])) for _, record in rows)
    return [_keyed(example, key, cell) for example, cell in zip(examples, cells, strict=True)]


def first_cell(record: Record, names: Sequence[str]) -> Any:
    for name in names:
        if (cell := record.get(name)) is not None and not (isinstance(cell, str) and not cell):
            return cell
    return None


def _keyed(example: zoo.Example, role: str, key: str) -> zoo.Example:
    if example.problem or not key:
        return replace(example, lettered=role != "answer_text")
    if not example.choices:  # an open question among the others, unless the choices are being ignored
        return replace(example, answers=example.answers or (key,))
    if not (choice := READINGS[role](key, example.choices)):
        return replace(example, problem=f"The answer {key[:40]!r} names none of the choices.")
    right = choice if example.answers else None
    return replace(example, answers=example.answers or (choice,), right_choice=right, lettered=role != "answer_text")


class _RowReader:
    def __init__(self, source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> None:
        self.source, self.roles = source, roles
        names = column_names(rows)
        answers = [*roles.get("answer", ()), *roles.get("numbered", ())]
        self._listed = {name: self._holds_lists(name, rows) for name in answers}
        self._listed |= dict.fromkeys(roles.get("answers", ()), True)
        self._photo_ids = [name for name in names if folded(name) == "imageid"]
        self._photo_paths = [name for name in names if folded(name) == "imagepath"]
        used = {name for role, columns in roles.items() if role != "hint" for name in columns}
        self._others = [name for name in names if name and name not in used]
        # VLMEvalKit writes a photo once, and gives that row's index in the rows that repeat it.
        cells = ((record.get("index"), self._cell(record, "image")) for _, record in rows if "index" in names)
        self._embedded = {id_of(index): cell for index, cell in cells if is_base64(cell)}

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
            return zoo.Example(
                id=id,
                photo=self._photo(record),
                question=self._question(record),
                answers=sum((answers_of(record.get(name), listed=lists) for name, lists in listed), ()),
                choices=choices_of([*map(record.get, series)] if series else [self._cell(record, "choices")]),
                answer_type=as_text(self._cell(record, "answer_type")) or None,
                question_type=as_text(self._cell(record, "question_type")) or None,
                fields=fields,
                row=row,
            )
        except zoo.ZooError as error:
            return replace(faulty(self.source, row, error, id), fields=fields)

    def _holds_lists(self, column: str, rows: Sequence[Row]) -> bool:
        """One reading holds for the whole column. In JSON or Parquet, a list would not be written as text."""
        if folded(column) in _NAMED_FOR_LISTS or "model-labelled" in str(rows[0][1].get("origin")):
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
        return without_markers(question.replace("\N{NO-BREAK SPACE}", " "))

    def _photo(self, record: Record) -> zoo.Photo:
        cells = [self._cell(record, "image"), *map(record.get, self.roles.get("more_images", ()))]
        cell, *others = photos_in(cells) or [None]
        if others:
            raise zoo.ZooError(f"The row has {len(others) + 1} photos, and a question is about one.")
        if self._embedded and isinstance(cell, str | int) and not is_base64(cell):
            cell = self._embedded.get(id_of(cell), cell)
        id = as_text(first_cell(record, self._photo_ids)) or stem_of(first_cell(record, self._photo_paths))
        return photo_of(cell, self.source, id or None)

    def _cell(self, record: Record, role: str) -> Any:
        return first_cell(record, self.roles[role]) if role in self.roles else None
