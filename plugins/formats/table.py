"""Rows of image, question and answer, in any kind of table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import zoo
from zoo_plugins.formats.cells import answers_of, as_text, id_of, photo_of
from zoo_plugins.formats.columns import Columns, folded

# Below this share of the rows, repeats are questions that chanced to be asked twice, not the table's layout.
_CHANCE_REPEATS = 0.001


class Table(zoo.Format):
    """The format of last resort: it takes any file, so that it can say what the file lacks."""

    def recognises(self, source: zoo.Source) -> bool:
        return True

    def read(self, source: zoo.Source) -> Iterable[zoo.Example]:
        columns = Columns(source.columns)
        rows = source.rows(columns.is_header)
        if rows is None:
            raise zoo.ZooError(columns.complaint(source))
        names = dict.fromkeys(name for _, record in rows for name in record)
        reader = _RowReader(source, columns.roles(names), [name for name in names if folded(name) == "imageid"])
        examples = [reader.example(row, record) for row, record in rows]
        if "id" in reader.roles:
            return _merged(examples)
        merged = _merged(examples)
        if len(examples) - len(merged) >= _CHANCE_REPEATS * len(examples):
            examples = merged
        return (replace(example, id=number) for number, example in enumerate(examples, 1))


class _RowReader:
    def __init__(self, source: zoo.Source, roles: dict[str, list[str]], photo_ids: list[str]) -> None:
        self.source, self.roles = source, {**roles, "photo_id": photo_ids}
        self._listed = {name: folded(name) in ("answers", "labels") for name in roles.get("answer", ())}

    def example(self, row: int, record: Mapping[Any, Any]) -> zoo.Example:
        try:
            if None in record:
                raise zoo.ZooError("The row has more cells than the header. Quote a cell that holds a comma.")
            id = id_of(self._cell(record, "id"))
            if id == "" and "id" in self.roles:
                raise zoo.ZooError("The id is blank.")
            photo_id = as_text(self._cell(record, "photo_id")) or None
            answers = (answers_of(record.get(name), listed=listed) for name, listed in self._listed.items())
            return zoo.Example(
                id=id,
                photo=photo_of(self._cell(record, "image"), self.source, photo_id),
                question=as_text(self._cell(record, "question")).replace("\N{NO-BREAK SPACE}", " "),
                answers=sum(answers, ()),
                answer_type=as_text(self._cell(record, "answer_type")) or None,
                question_type=as_text(self._cell(record, "question_type")) or None,
                row=row,
            )
        except zoo.ZooError as error:
            return zoo.Example(id=f"row {row}", photo=self.source.photo(), question="", row=row, problem=str(error))

    def _cell(self, record: Mapping[Any, Any], role: str) -> Any:
        for name in self.roles.get(role, ()):
            if name in record:
                return record[name]
        return None


def _merged(examples: list[zoo.Example]) -> list[zoo.Example]:
    """Rows with one id, photo and question, as one question with all their answers."""
    groups: dict[object, list[zoo.Example]] = {}
    for example in examples:
        # A row without an answer stays apart, to be reported under its own number.
        key = (example.id, example.photo.key, example.question) if example.answers else example.row
        groups.setdefault(key, []).append(example)
    return [
        replace(group[0], answers=tuple(answer for row in group for answer in row.answers)) if group[1:] else group[0]
        for group in groups.values()
    ]
