"""Replacing a table that the user edits, together with the memory of it, so that a kill loses no edit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from zoo.data.questions import Question
from zoo.errors import ZooError
from zoo.evaluation.predicting import Journal
from zoo.files import writing
from zoo.labelling.edits import Memory, Placed, Reconciler
from zoo.labelling.table import Table
from zoo.storage.job import Job


class Keeper:
    """Reads and replaces the table of a job that the caller holds.

    The next memory is recorded while the next table is still a draft. One rename then commits both: the next memory
    counts exactly if the draft is gone.
    """

    def __init__(self, job: Job, path: Path, digests: Mapping[str, str], questions: Sequence[Question]) -> None:
        self.job, self.path, self.digests, self.questions = job, path, digests, questions
        self._draft, self._content = job.state / "next.csv", self._on_disk()
        record = job.read() or {}
        stored = record.get("table")
        if record.get("next"):
            stored = stored if self._draft.exists() else record["next"]
            job.update(table=stored, next=None)
        try:
            self.memory = Memory.model_validate(stored or {})
        except ValidationError as error:
            raise ZooError(f"{job.path} is damaged. Your table is left as it is: choose another --out.") from error
        self._remembered = stored is not None

    def recall(self, journal: Journal) -> None:
        """Work out from the journal what the table held, if that was never recorded."""
        if self._remembered or not (table := self._table()):
            return
        for label in table.labels:
            if reply := journal.answers.get((digest := self.digests.get(label.image, ""), label.question)):
                self.memory.digests[label.image] = digest
                self.memory.questions[label.key] = Question("", label.question)
                self.memory.answers.setdefault(label.image, {})[label.key] = reply[0].strip()
        self.job.update(table=self.memory.model_dump(mode="json"))

    def read(self) -> tuple[Table, Placed]:
        """Return the table as it is now, and the user's edits."""
        self._content = self._on_disk()
        table = self._table()
        return table or Table(), Reconciler(self.path, self.memory, self.digests, self.questions).place(table)

    def draft(self, table: Table) -> None:
        table.write(self._draft, self.questions)

    def commit(self, memory: Memory) -> None:
        """Put the draft in the table's place, unless the user has saved the table since it was read."""
        stored = memory.model_dump(mode="json")
        self.job.update(next=stored)
        if self._on_disk() not in (self._content, None):
            raise ZooError(f"{self.path} was saved just now, so it is left as it is. Repeat the command.")
        with writing(self.path):
            self._draft.replace(self.path.resolve())
        self.job.update(table=stored, next=None)

    def _table(self) -> Table | None:
        if self._content is None:
            return None
        known = f"{self.memory!r} {self.questions!r} {list(self.digests)}"
        return Table.parse(self._content, self.path, list(self.memory.questions), known)

    def _on_disk(self) -> bytes | None:
        try:
            return self.path.read_bytes() if os.path.lexists(self.path) else None
        except OSError as error:
            raise ZooError(f"Cannot read {self.path}: {error.strerror}. Close it if it is open elsewhere.") from error
