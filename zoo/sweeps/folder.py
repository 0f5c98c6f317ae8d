"""A sweep's folder. It is all that commands and workers share, so any of them may be killed at any time.

sweep.json         what every trial has in common: the data, the default settings, and how models are built
trials/ID.json     a trial and its outcome, written only under the trial's lock
runs/ID/           its run, as `zoo train` would leave it, with an evaluation
cells/, outcomes/  its evaluations on any test sets after the first, as a benchmark keeps them
logs/ID.log        what it printed, and any traceback
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from zoo.errors import ZooError, explain
from zoo.files import read_record, write_record
from zoo.storage.job import SELECTION, Job, differences
from zoo.storage.ledger import current
from zoo.sweeps.trial import Trial, changed_inputs


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.job = path, Job("sweep", path)

    def record(self) -> dict[str, Any]:
        if (record := self.job.read()) is None:
            raise ZooError(f"{self.path} holds no sweep: it has no {self.job.path.name}.")
        return record

    def verdict(self) -> str:
        """Return the report of the fit whose candidates these trials are, or nothing for an ordinary sweep."""
        folder, record = self.path.resolve(), None
        with suppress(ZooError):  # another program's fit.json
            record = Job("fit", folder.parent).read() if folder.name == SELECTION else None
        if not record or "winner" not in record:
            return "The fit has not chosen a winner yet. If it was stopped, repeat its command." if record else ""
        text = ""
        with suppress(OSError):  # the user may delete or edit it
            text = (current(folder.parent) / "fit.txt").read_text(encoding="utf-8", errors="replace").strip()
        winner = record["winner"]["candidate"]
        return text if winner in text else f"Winner: {winner}\n{text}".strip()

    def check(self, identity: Mapping[str, Any], test: str | None, trials: Sequence[Trial] = ()) -> None:
        """Refuse a folder that holds anything but this sweep. Test data may be added to one that had none."""
        self.job.check(identity)
        if (record := self.job.read()) is None:
            return
        begun = (each for each in self.trials() if each.status != "failed" and self.run(each.id).exists())
        changes = differences({"test data": record["test data"] or test}, {"test data": test})
        if changes := changes or changed_inputs(begun, trials):
            raise ZooError(f"{self.path} holds another sweep: {'; '.join(changes)}. Choose another place.")

    def enrol(self, identity: Mapping[str, Any], trials: Sequence[Trial], *, retry: bool, **fields: Any) -> set[str]:
        """Add the trials that are new, and reopen those that need it. Return the ids of the failed ones reopened.

        `fields` go into the record: the "test data", its "labels", the "metric" and the "defaults".
        """
        self.check(identity, fields["test data"], trials)
        with self.job.claim(identity, shared=True, **fields):
            self.check(identity, fields["test data"], trials)
            self.job.update(**fields)
            known = {trial.id: trial for trial in self.trials()}
            retried = {trial.id for trial in trials if retry and known.get(trial.id, trial).status == "failed"}
            for place, trial in enumerate(trials):
                old = known.get(trial.id)
                if old is None:
                    self.write(trial.model_copy(update={"order": len(known) + place}))
                elif old.status == "skipped" or trial.id in retried:
                    if changed_inputs([old], [trial]):  # its checkpoint was trained on what has since been mended
                        shutil.rmtree(self.run(trial.id), ignore_errors=True)
                    self.write(old.model_copy(update={"inputs": trial.inputs}).becomes(trial.status, trial.reason))
                elif old.status == "waiting" and old.inputs != (inputs := old.inputs | trial.inputs):
                    with self.claim(trial.id, wait=False) as waiting:
                        if waiting is not None:
                            self.write(waiting.model_copy(update={"inputs": inputs}))
        return retried

    def trials(self) -> list[Trial]:
        """Return the trials in the order in which they were first planned."""
        ranked = self.ranked()
        found = [self._read(path, ranked) for path in (self.path / "trials").glob("[!.]*.json")]
        return sorted(found, key=lambda trial: (trial.order, trial.id))

    def trial(self, id: str) -> Trial:
        return self._read(self.path / "trials" / f"{id}.json", self.ranked())

    def write(self, trial: Trial) -> None:
        write_record(self.path / "trials" / f"{trial.id}.json", trial.model_dump(mode="json"))
        for leftover in (self.path / "trials").glob(f".partial-*-{escape(trial.id)}.json"):
            leftover.unlink(missing_ok=True)

    def ranked(self) -> dict[str, Any]:
        """Describe the split that ranks the trials, as a finished trial does."""
        record = self.record()
        return {"ranked_on": record["test data"] or record["identity"]["validation data"], "labels": record["labels"]}

    @contextmanager
    def claim(self, id: str, *, wait: bool) -> Iterator[Trial | None]:
        """Yield the trial, if it is waiting and nobody else has it. The system frees a killed process's lock."""
        try:
            lock = FileLock(self.path / ".locks" / id).acquire(blocking=wait, poll_interval=0.5)
        except Timeout:
            yield None
            return
        with lock:
            trial = self.trial(id)
            yield trial if trial.status == "waiting" else None

    def run(self, id: str) -> Path:
        return self.path / "runs" / id

    def evaluation(self, id: str) -> Path:
        return self.run(id) / "evaluation"

    def log(self, id: str) -> Path:
        return self.path / "logs" / f"{id}.log"

    def _read(self, path: Path, ranked: Mapping[str, Any]) -> Trial:
        try:
            trial = Trial.model_validate(read_record(path))
        except ValidationError as error:
            raise ZooError(f"{path} is damaged. {explain(error, Trial)}") from error
        # Once test data or answer types are added, a finished trial has only to be evaluated again.
        stale = trial.ranked_on != ranked["ranked_on"] or trial.labels not in (None, ranked["labels"])
        return trial.becomes("waiting") if trial.status == "done" and stale else trial
