"""The cells of a table of models and benchmarks, as they are stored. Each is an ordinary evaluation.

cells/MODEL/BENCHMARK/   an evaluation, named by the model's identity and by all that it was asked
outcomes/ID.json         for a model as it was named and a benchmark: which of those it is, or why it failed
logs/MODEL.log           any traceback
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from zoo.data.identity import json_digest
from zoo.errors import ZooError
from zoo.evaluation.storing import load_stored
from zoo.files import read_record, write_record, writing
from zoo.storage.ledger import current


class Column(BaseModel):
    """Describes one benchmark as a command found it."""

    label: str
    key: str = ""
    """Stands for its questions, photos and answers, and for how they are asked."""
    metric: str = "accuracy"
    count: int = 0
    """How many questions are asked."""
    total: int = 0
    """How many it has, before any limit."""
    notes: list[str] = []
    reason: str | None = None
    """Why it cannot be read."""


class Outcome(BaseModel):
    """Records what became of one cell. One that is under way counts as waiting."""

    status: Literal["waiting", "begun", "done", "failed"] = "waiting"
    reason: str | None = None
    folder: str = ""
    version: str | None = None
    """Of the model's files, if that can be known without loading it."""
    tiny: bool = False
    shown: str | None = None
    """In a blind cell, what the model got in place of the photos."""


@dataclass(frozen=True)
class Place:
    """Names a cell, by its model's name and its benchmark."""

    model: str
    column: Column
    blind: bool = False


class Cells:
    """Reads and writes the outcomes within a benchmark's or a sweep's folder."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def outcome(self, place: Place) -> Outcome:
        if place.column.reason:
            return Outcome(status="failed", reason=place.column.reason)
        try:
            return Outcome.model_validate(read_record(self._file(place)))
        except (ZooError, ValidationError):  # it only points to a result, so a repeat finds that again
            return Outcome()

    def record(self, place: Place, outcome: Outcome) -> None:
        write_record(file := self._file(place), outcome.model_dump())
        for leftover in file.parent.glob(f".partial-*-{file.name}"):
            leftover.unlink(missing_ok=True)

    def forget(self, place: Place) -> None:
        with writing(self._file(place)):
            self._file(place).unlink(missing_ok=True)

    def log(self, model: str) -> Path:
        return self.path / "logs" / f"{folder_name(model, json_digest([model]))}.log"

    def _file(self, place: Place) -> Path:
        return self.path / "outcomes" / f"{json_digest([place.model, place.column.key, place.blind])}.json"


def is_whole(folder: Path) -> bool:
    """Say whether a folder holds a finished evaluation with all its predictions, and its files in their places."""
    try:
        load_stored(folder)
    except ZooError:
        return False
    return current(folder) == folder


def folder_name(text: str, digest: str) -> str:
    """Return a name that people can read, and that any file system takes."""
    return f"{'-'.join(re.findall('[a-z0-9]+', text.lower()))[:40].strip('-') or 'x'}-{digest[:12]}"
