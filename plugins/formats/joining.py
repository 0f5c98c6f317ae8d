"""Giving a table's rows the answers that lie in another file."""

from collections.abc import Mapping

import zoo
from zoo_plugins.formats.cells import Record, Row, answers_of, column_names, id_of
from zoo_plugins.formats.columns import KEYS, Columns

ANSWER_ROLES = ("answer", "answers", *KEYS)


def with_annotations(rows: list[Row], source: zoo.Source) -> list[Row]:
    """Join by question id. The annotations' answers replace any that the rows have."""
    roles = Columns(source.columns).roles(column_names(rows))
    if "id" not in roles:
        raise zoo.ZooError(f"{source} has no question ids to join annotations by. Name them with --columns id=NAME.")
    notes = notes_by_id(source, roles["id"][0])
    stale = {name for role in ANSWER_ROLES for name in roles.get(role, ())}
    joined: list[Row] = []
    for row, record in rows:
        own = {name: cell for name, cell in record.items() if name not in stale}
        joined.append((row, {**notes.get(id_of(record.get(roles["id"][0])), {}), **own}))
    return joined


def notes_by_id(source: zoo.Source, id_column: str = "question_id") -> dict[str | int, Record]:
    """The records of the source's annotations: a table, or an object from id to answer."""
    annotations = zoo.Source(source.annotations, encoding=source.encoding)
    parsed, columns = annotations.parsed, _answer_columns(source)

    def id_in(names: list[str]) -> str | None:
        return id_column if id_column in names else columns.roles(names).get("id", [None])[0]

    rows = annotations.rows(
        lambda names: bool(id_in(list(names)) and columns.roles(names).keys() & {*ANSWER_ROLES, "numbered"})
    )
    if rows is None and isinstance(parsed, Mapping):
        return {id_of(id): {columns.chosen.get("answer") or "answer": answer} for id, answer in parsed.items()}
    if rows is None:
        raise zoo.ZooError(f"{annotations} should have a column of question ids, and one of answers.")
    key = id_in(column_names(rows))
    notes: dict[str | int, Record] = {}
    for row, record in rows:
        if (id := id_of(record.get(key))) in notes:
            raise zoo.ZooError(
                f"Row {row} of {annotations} repeats the id {id!r}. List a question's answers in one row."
            )
        notes[id] = {name: cell for name, cell in record.items() if name != key}
    return notes


def answers_in(note: Record, source: zoo.Source) -> tuple[str, ...]:
    columns = ["answers"] if "answers" in note else _answer_columns(source).roles(note).get("answer", [])
    return answers_of(note[columns[0]], listed=columns[0] == "answers") if columns else ()


def _answer_columns(source: zoo.Source) -> Columns:
    return Columns({role: name for role, name in source.columns.items() if role in ANSWER_ROLES}, needed=())
