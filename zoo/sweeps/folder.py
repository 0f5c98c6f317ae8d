"""A sweep's folder. It is all that commands and workers share, so any of them may be killed at any time.

sweep.json         what every trial has in common: the data, and how models are built
questions.jsonl    the split that ranks the trials
trials/ID.json     a trial and its outcome, written only under the trial's lock
runs/ID/           its run, as `zoo train` would leave it, with an evaluation
logs/ID.log        what it printed, and any traceback
"""

import io
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout
from pydantic import ValidationError

from zoo.errors import ZooError, explain
from zoo.evaluation.measuring import ACCURACIES
from zoo.files import read_record, replacing, visible, write_record
from zoo.sweeps.trial import Status, Trial
from zoo.training.settings import UNRECORDED

FORMAT = 1
RECORD, SCORES = "sweep.json", "photo_scores.npz"


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def record(self) -> dict[str, Any]:
        if not (self.path / RECORD).is_file():
            raise ZooError(f"{self.path} holds no sweep: it has no {RECORD}.")
        return read_record(self.path / RECORD, FORMAT)

    def edition(self) -> dict[str, int]:
        """The setting under which the sweep here began, if there is one."""
        return (
            {"edition": (UNRECORDED | self.record()["identity"])["edition"]} if (self.path / RECORD).is_file() else {}
        )

    def check(self, identity: Mapping[str, Any], trials: Sequence[Trial] = ()) -> None:
        """Refuse a folder that holds anything but this sweep. Test data may be added to one that had none."""
        # These import torch, which a report does without.
        from zoo.sweeps.inputs import changed_inputs
        from zoo.training.identity import differences

        names = visible(self.path)  # one look: another command may be starting here
        if RECORD in names:
            before = {key: value for key, value in self.record()["identity"].items() if value is not None}
            changes = differences(self.edition() | before, identity)
            if not changes and trials:
                begun = (each for each in self.trials() if each.status != "failed" and self.run(each.id).exists())
                changes = changed_inputs(begun, trials)
            if changes:
                raise ZooError(f"{self.path} holds another sweep: {'; '.join(changes)}. Choose another folder.")
        elif self.path.is_file() or names:
            raise ZooError(f"{self.path} holds other files and no sweep. Choose an empty or new folder.")

    def enrol(
        self, identity: Mapping[str, Any], trials: Sequence[Trial], *, retry: bool, metric: str = "accuracy"
    ) -> set[str]:
        """Add the trials that are new, and reopen those that need it. Returns the ids of the failed ones reopened."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire()
        except OSError as error:
            raise ZooError(f"Cannot use {self.path} for the sweep: {error.strerror}.") from error
        with lock:
            self.check(identity, trials)
            write_record(self.path / RECORD, FORMAT, {"identity": dict(identity), "metric": metric})
            known = {trial.id: trial for trial in self.trials()}
            retried = {trial.id for trial in trials if retry and known.get(trial.id, trial).status == "failed"}
            for place, trial in enumerate(trials):
                old = known.get(trial.id)
                if old is None:
                    self.write(trial.model_copy(update={"order": len(known) + place}))
                elif old.status == "skipped" or trial.id in retried:
                    if any(trial.inputs.get(key, value) != value for key, value in old.inputs.items()):
                        # Its checkpoint was trained on what has since been mended.
                        shutil.rmtree(self.run(trial.id), ignore_errors=True)
                    self.write(old.model_copy(update={"inputs": trial.inputs}).becomes(trial.status, trial.reason))
                elif old.status == "waiting" and old.inputs != (inputs := old.inputs | trial.inputs):
                    with self.claim(trial.id, wait=False) as waiting:
                        if waiting is not None:
                            self.write(waiting.model_copy(update={"inputs": inputs}))
        return retried

    def trials(self) -> list[Trial]:
        """In the order in which they were first planned."""
        ranked_on = self.ranked_on()
        found = [self._read(path, ranked_on) for path in (self.path / "trials").glob("[!.]*.json")]
        return sorted(found, key=lambda trial: (trial.order, trial.id))

    def trial(self, id: str) -> Trial:
        return self._read(self.path / "trials" / f"{id}.json", self.ranked_on())

    def write(self, trial: Trial) -> None:
        write_record(self.path / "trials" / f"{trial.id}.json", FORMAT, trial.model_dump(mode="json"))

    def ranked_on(self) -> str:
        identity = self.record()["identity"]
        return str(identity["test data"] or identity["validation data"])

    @contextmanager
    def claim(self, id: str, *, wait: bool, status: Status = "waiting") -> Iterator[Trial | None]:
        """The trial, if it has that status and nobody else has it. The system frees a killed process's lock."""
        try:
            lock = FileLock(self.path / ".locks" / id).acquire(blocking=wait, poll_interval=0.5)
        except Timeout:
            yield None
            return
        with lock:
            trial = self.trial(id)
            yield trial if trial.status == status else None

    def run(self, id: str) -> Path:
        return self.path / "runs" / id

    def log(self, id: str) -> Path:
        return self.path / "logs" / f"{id}.log"

    def write_scores(self, id: str, scores: Mapping[str, Sequence[float]], photos: np.ndarray) -> None:
        """For each photo: its number of questions, and the sum of their scores under each accuracy."""
        sums: dict[str, Any] = {name: np.bincount(photos, weights=scores[name]) for name in ACCURACIES}
        with replacing(self.run(id) / SCORES) as draft, draft.open("wb") as file:
            np.savez(file, questions=np.bincount(photos), **sums)

    def scores(self, id: str, column: str) -> np.ndarray:
        path = self.run(id) / SCORES
        try:
            return np.asarray(np.load(io.BytesIO(path.read_bytes()), allow_pickle=False)[column])
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError, RuntimeError) as error:
            raise ZooError(f"Cannot read {path}. Delete trials/{id}.json and repeat the sweep to redo it.") from error

    def _read(self, path: Path, ranked_on: str) -> Trial:
        try:
            trial = Trial.model_validate(read_record(path, FORMAT))
        except ValidationError as error:
            raise ZooError(f"{path} is damaged. {explain(error, Trial)}") from error
        # Once test data is added, a finished trial has only to be scored again.
        return trial.becomes("waiting") if trial.status == "done" and trial.ranked_on != ranked_on else trial
