"""One row of a table as an example."""

from collections.abc import Sequence
from typing import Any

import zoo
from zoo_plugins.formats.cells import Record, Row, answers_of, as_text, faulty, id_of
from zoo_plugins.formats.choices import READINGS, Choices, choices_of
from zoo_plugins.formats.columns import KEYS, USUAL, folded
from zoo_plugins.formats.photos import is_base64, photo_of, photos_in, stem_of, without_markers

_LISTS = ("answers", "labels", "directanswers")


class RowReader:
    """Answers are left as typed, unless a role says how they name a choice."""

    def __init__(self, source: zoo.Source, roles: dict[str, list[str]], rows: Sequence[Row]) -> None:
        self.source, self.roles = source, roles
        names = column_names(rows)
        _refuse_twins(source, roles, rows)
        answers = [*roles.get("answer", ()), *roles.get("more_answers", ())]
        self._listed = {name: folded(name) in _LISTS for name in answers}
        self._photo_columns = [*roles.get("image", ()), *roles.get("more_images", ())]
        self._photo_ids = [name for name in names if folded(name) == "imageid"]
        self._photo_paths = [name for name in names if folded(name) == "imagepath"]
        used = {name for role, columns in roles.items() if role != "hint" for name in columns}
        self._others = [name for name in names if name and name not in used]
        self._key = next((role for role in KEYS if role in roles), None)
        # VLMEvalKit writes a photo once, and gives that row's index in the rows that repeat it.
        cells = ((record.get("index"), self._cell(record, "image")) for _, record in rows if "index" in names)
        self._embedded = {id_of(index): cell for index, cell in cells if is_base64(cell)}

    def example(self, row: int, record: Record) -> zoo.Example:
        try:
            if None in record:
                raise zoo.ZooError("The row has more cells than the header. Quote a cell that holds a comma.")
            id = id_of(self._cell(record, "id"))
            if id == "" and "id" in self.roles:
                raise zoo.ZooError("The id is blank.")
            choices = self._choices(record)
            right = self._right_choice(record, choices)
            answers = sum((answers_of(record.get(name), listed=listed) for name, listed in self._listed.items()), ())
            return zoo.Example(
                id=id,
                photo=self._photo(record),
                question=self._question(record, choices),
                answers=answers or ((right,) if right else ()),
                choices=choices,
                right_choice=right if answers else None,
                answer_type=as_text(self._cell(record, "answer_type")) or None,
                question_type=as_text(self._cell(record, "question_type")) or None,
                fields={name: record[name] for name in self._others if name in record},
                row=row,
            )
        except zoo.ZooError as error:
            return faulty(self.source, row, error)

    def _question(self, record: Record, choices: Choices) -> str:
        question = as_text(self._cell(record, "question"))
        if choices and question and (hint := as_text(self._cell(record, "hint"))):
            question = f"{hint}\n{question}"  # as MMBench and ScienceQA are asked
        return without_markers(question.replace("\N{NO-BREAK SPACE}", " "))

    def _photo(self, record: Record) -> zoo.Photo:
        cell, *others = photos_in(map(record.get, self._photo_columns)) or [None]
        if others:
            raise zoo.ZooError(f"The row has {len(others) + 1} photos, and a question is about one.")
        if self._embedded and isinstance(cell, str | int) and not is_base64(cell):
            cell = self._embedded.get(id_of(cell), cell)
        id = as_text(_first(record, self._photo_ids)) or stem_of(_first(record, self._photo_paths))
        return photo_of(cell, self.source, id or None)

    def _choices(self, record: Record) -> Choices:
        if "choice_series" in self.roles:
            return choices_of([record.get(name) for name in self.roles["choice_series"]])
        return choices_of([self._cell(record, "choices")]) if "choices" in self.roles else ()

    def _right_choice(self, record: Record, choices: Choices) -> str | None:
        key = as_text(self._cell(record, self._key)) if self._key else ""
        if not (self._key and key):
            return None
        if not choices:  # an open question among the others, unless the choices are being ignored
            return None if self._listed else key
        if not (choice := READINGS[self._key](key, choices)):
            raise zoo.ZooError(f"The answer {key[:40]!r} names none of the choices.")
        return choice

    def _cell(self, record: Record, role: str) -> Any:
        return _first(record, self.roles.get(role, ()))


def column_names(rows: Sequence[Row]) -> list[Any]:
    return list(dict.fromkeys(name for _, record in rows for name in record))


def _first(record: Record, names: Sequence[str]) -> Any:
    for name in names:
        if name in record:
            return record[name]
    return None


def _refuse_twins(source: zoo.Source, roles: dict[str, list[str]], rows: Sequence[Row]) -> None:
    """Records may spell a column each in their own way, but one record may not have it twice."""
    for role in (role for role in USUAL if len(roles.get(role, ())) > 1):
        for _, record in rows:
            if len(twins := [name for name in roles[role] if name in record]) > 1:
                raise zoo.ZooError(
                    f"{source} has the columns {twins[0]!r} and {twins[1]!r}. "
                    f"Choose one, as --columns {role}={twins[0]}."
                )
