"""Label Studio's full JSON export. Its other exports are plain tables."""

from typing import Any

import zoo
from zoo_plugins.formats.cells import Record, Row, first_record
from zoo_plugins.formats.columns import Columns
from zoo_plugins.formats.table import Table


class LabelStudio(Table):
    """Reads each task's `data` as a row, with a column for each control that annotators typed or chose in.

    A lone control holds the answers; of several, name one with --columns answer=NAME. A question's id is its task's.
    Cancelled annotations are left out. Name the uploaded photos' folder with --images.
    """

    def recognises(self, source: zoo.Source) -> bool:
        task = first_record(source)
        return isinstance(task.get("data"), dict) and isinstance(task.get("annotations"), list) and "id" in task

    def rows(self, source: zoo.Source, columns: Columns) -> list[Row]:
        tasks = [(row, task, _controls(task)) for row, task in enumerate(source.parsed, 1)]
        names = {name for *_, controls in tasks for name in controls}
        if len(names) == 1 and "answer" not in columns.chosen:
            columns.chosen["answer"] = names.pop()
        rows: list[Row] = [(row, {**task, **task["data"], **controls}) for row, task, controls in tasks]
        return columns.with_paths(rows, source)


def _controls(task: Record) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for annotation in task["annotations"]:
        for result in () if annotation.get("was_cancelled") else annotation.get("result") or ():
            value = result.get("value") or {}
            given = next((value[key] for key in ("text", "choices", "number") if key in value), None)
            if given is not None:
                found.setdefault(result["from_name"], []).extend(given if isinstance(given, list) else [given])
    return found
