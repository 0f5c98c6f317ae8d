"""A run's folder: what it is a run of, how far it has come, and what it has found."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from zoo.errors import ZooError
from zoo.files import read_record, visible, write_record, write_text
from zoo.model.model import Model
from zoo.training.identity import differences
from zoo.training.settings import UNRECORDED

FORMAT = 1
RECORD, LOG, PLOT, CHECKPOINT, LOCK = "run.json", "metrics.jsonl", "loss.png", "checkpoint.pt", ".lock"
CHECKPOINT_WEIGHTS = "checkpoint-*.safetensors"
SELECTION = "selection"
"""Within a run on all rows: the run or the race on held-out photos that chose it."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """What `zoo.train` returns."""

    model: Model = field(repr=False)
    """With the weights of the best epoch."""
    folder: Path | None
    metrics: dict[str, float]
    """The best epoch's validation scores. After a refit, they are those of the run that chose it."""
    best_epoch: int
    history: list[dict[str, Any]]
    """For each epoch: its number, last step, mean loss, seconds of training and validation `metrics`."""
    selection: dict[str, Any] = field(default_factory=dict)
    """What `zoo.fit` found: the winner, its blind twin, the runners-up, and what more time would try."""


class _Record(BaseModel):
    """Enough of run.json to tell it from another program's file of that name."""

    class Identity(BaseModel):
        model: str
        settings: dict[str, Any]

    class Result(BaseModel):
        metrics: dict[str, Any]
        best_epoch: int
        history: list[dict[str, Any]]

    format: int
    identity: Identity
    result: Result | None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claim(self, identity: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for this run, unless it holds anything else."""
        identity = json.loads(json.dumps(identity))
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.require_own()
            lock = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout as error:
            raise ZooError(f"Another process is training in {self.path}.") from error
        except OSError as error:
            raise ZooError(f"Cannot use {self.path} for the run: {error.strerror}.") from error
        with lock:
            if not self._has_begun():
                write_record(self.path / RECORD, FORMAT, {"identity": identity, "result": None})
            elif changes := differences(self._record()["identity"], identity):
                raise ZooError(f"{self.path} holds another run: {'; '.join(changes)}. Choose another folder.")
            for leftover in self.path.glob(".partial-*"):
                if leftover.is_file():
                    leftover.unlink()
            yield

    def require_own(self) -> None:
        if os.path.lexists(self.path / RECORD):
            self._record()
        elif os.path.isfile(self.path) or self._has_begun():  # noqa: PTH113 - a long name is no error here
            raise ZooError(f"{self.path} holds other files and no run. Choose an empty or new folder.")

    def defaults(self) -> dict[str, Any]:
        """The edition and the metric under which the run here began, if there is one."""
        if not os.path.lexists(self.path / RECORD) or not self._has_begun():
            return {}
        settings = UNRECORDED | self._record()["identity"]["settings"]
        return {key: settings[key] for key in ("edition", "metric") if key in settings}

    def result(self) -> dict[str, Any] | None:
        """What a finished run found."""
        result: dict[str, Any] | None = self._record()["result"]
        return result

    def finish(self, result: Mapping[str, Any], questions_cut: int) -> None:
        write_record(self.path / RECORD, FORMAT, {**self._record(), "result": result, "questions_cut": questions_cut})
        for path in (self.path / CHECKPOINT, *self.path.glob(CHECKPOINT_WEIGHTS)):
            path.unlink(missing_ok=True)

    def write_log(self, lines: Sequence[Mapping[str, Any]]) -> None:
        write_text(self.path / LOG, "".join(json.dumps(line) + "\n" for line in lines))

    def _has_begun(self) -> bool:
        """A run that stored nothing, as when its first step did not fit, may be started again with other settings."""
        return bool(visible(self.path) - {RECORD, SELECTION})

    def _record(self) -> dict[str, Any]:
        path = self.path / RECORD
        try:
            _Record.model_validate(record := read_record(path, FORMAT))
        except ValidationError as error:
            raise ZooError(f"{path} is damaged, or is not a run's record. Choose an empty or new folder.") from error
        return record
