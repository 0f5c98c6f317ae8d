"""A run's folder: what it is a run of, how far it has come, and what it has found."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.files import read_record, write_record, write_text
from zoo.model.model import Model
from zoo.training.settings import UNRECORDED

FORMAT = 1
RECORD, LOG, PLOT, CHECKPOINT, LOCK = "run.json", "metrics.jsonl", "loss.png", "checkpoint.pt", ".lock"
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
        if self.path.is_file() or (self._has_begun() and not (self.path / RECORD).exists()):
            raise ZooError(f"{self.path} holds other files and no run. Choose an empty or new folder.")

    def edition(self) -> dict[str, int]:
        """The setting under which the run here began, if there is one."""
        if not (self.path / RECORD).is_file() or not self._has_begun():
            return {}
        return {"edition": (UNRECORDED | self._record()["identity"]["settings"])["edition"]}

    def result(self) -> dict[str, Any] | None:
        """What a finished run found."""
        result: dict[str, Any] | None = self._record()["result"]
        return result

    def finish(self, result: Mapping[str, Any], questions_cut: int) -> None:
        write_record(self.path / RECORD, FORMAT, {**self._record(), "result": result, "questions_cut": questions_cut})
        (self.path / CHECKPOINT).unlink(missing_ok=True)

    def write_log(self, lines: Sequence[Mapping[str, Any]]) -> None:
        write_text(self.path / LOG, "".join(json.dumps(line) + "\n" for line in lines))

    def _has_begun(self) -> bool:
        """A run that stored nothing, as when its first step did not fit, may be started again with other settings."""
        return any(item.name not in (RECORD, SELECTION) for item in self.path.glob("[!.]*"))

    def _record(self) -> dict[str, Any]:
        return read_record(self.path / RECORD, FORMAT)


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Keys that only `now` has are newer than what was stored, which had no say in them."""
    changes = []
    for key, old in before.items():
        new = now.get(key)
        if key == "settings":
            changes += differences(UNRECORDED | old, new or {})
        elif old != new:
            changes.append(f"{key} was {_brief(old)} and is now {_brief(new)}")
    return changes


def describe_data(data: Sequence[Example], digests: Mapping[str, str]) -> str:
    """A split by its content, wherever it lies. A photo with no digest counts by its id."""
    hasher = hashlib.sha256()
    for example in data:
        photo = digests.get(example.photo.key, example.photo.id)
        hasher.update(json.dumps([photo, example.question, example.answers]).encode())
    return f"{len(data)} questions ({hasher.hexdigest()[:16]})"


def _brief(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
