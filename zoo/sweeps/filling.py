"""Filling a table's cells: finding those that are still to do, and evaluating each model on them, on any engine."""

import gc
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from zoo.data.checks import has_answers, usable
from zoo.data.examples import Dataset
from zoo.data.identity import describe_data, file_digests, json_digest
from zoo.data.splits import one_split
from zoo.errors import ZooError
from zoo.evaluation.evaluating import evaluate
from zoo.evaluation.ranking import Ranking, own_metric
from zoo.inference.predictor import as_predictor
from zoo.model.loading import load
from zoo.model.model import Model
from zoo.progress import Pace, say
from zoo.sweeps.blind import Blind
from zoo.sweeps.cells import Cells, Column, Outcome, Place, folder_name, is_whole
from zoo.sweeps.engines import Machines
from zoo.sweeps.tasks import Task, cause_of, logging_to
from zoo.sweeps.versions import version_of

_OPEN = ("waiting", "begun")
_SPOILT = "CUDA error"
"""After this failure a process is of no more use. After any other it keeps its model."""


def column_of(label: str, data: Dataset, options: Mapping[str, Any]) -> Column:
    """Describe a benchmark as it is now, and as `zoo.evaluate` would ask it under these options."""
    whole = one_split(data)
    if not has_answers(whole):
        usable(whole, check_photo=None, need_answers=True)  # which says how to name them
    asked = whole[: options.get("limit")]
    rows = asked.with_rotations()
    labels = json_digest(
        [e.id, e.answer_type, e.question_type, e.group, e.official, e.lettered, dict(e.fields)] for e in rows
    )
    posing = {name: options.get(name) or getattr(whole, name, None) for name in ("prompt", "max_tokens")}
    digest = json_digest([describe_data(rows, file_digests(rows)), labels, posing, bool(options.get("skip_bad"))])
    notes = [f"The prompt was {options['prompt']!r}."] if options.get("prompt") else []
    notes += [f"Replies were limited to {options['max_tokens']:,} tokens."] if options.get("max_tokens") else []
    key, metric = folder_name(Path(whole.source).stem or "data", digest), Ranking(own_metric(whole)).name
    return Column(label=label, key=key, metric=metric, count=len(asked), total=len(whole), notes=[*whole.notes, *notes])


@dataclass(frozen=True, kw_only=True)
class Filling:
    """The cells of one command. A task is one model, so that each is loaded once."""

    path: Path
    models: Mapping[str, Any]
    """By its name, each predictor, or the text that `zoo.load` takes."""
    columns: Sequence[Column]
    readers: Mapping[str, Callable[[], Dataset]]
    """By each column's label."""
    options: Mapping[str, Any]
    """Those of `zoo.evaluate`."""
    blind: bool = False

    def reopen(self) -> None:
        """Forget each outcome that is a failure, or that may be out of date. The evaluations themselves all stay."""
        cells = Cells(self.path)
        for name, model in self.models.items():
            version = version_of(model) if isinstance(model, str) else None
            for place in self._places(name):
                outcome = cells.outcome(place)
                if not (version and outcome.version == version and is_whole(self.path / outcome.folder)):
                    cells.forget(place)

    def run(self, machines: Machines, *, here: bool) -> None:
        """Evaluate the open cells. Objects stay in this process, and with `here` so does all else."""
        here = here or (any(map(self._open, self.models)) and not _can_travel(self.readers))
        for stays in (False, True):
            own = {name: each for name, each in self.models.items() if (here or not isinstance(each, str)) == stays}
            if not any(map(self._open, own)):
                continue
            with closing(machines.start(replace(self, models=own), here=stays)) as engine:
                # A cell that ends its process leaves the model's later ones to the next round.
                while tasks := [Task(ids=(name,)) for name in own if self._open(name)]:
                    pace = Pace(len(tasks))
                    for count, task in enumerate(engine.map(tasks), 1):
                        statuses = [Cells(self.path).outcome(each).status for each in self._places(task.ids[0])]
                        done = f"{statuses.count('done'):,} of {len(statuses):,} cells are done"
                        say(f"[{count:,} of {len(tasks):,}{pace.left(count)}] {task.ids[0]}: {done}.")

    def perform(self, task: Task, device: str, *, quiet: bool) -> bool:
        try:
            return self._fill(task.ids[0], device, quiet)
        finally:  # the next model needs the memory
            gc.collect()
            torch.cuda.empty_cache()

    def give_up(self, task: Task, cause: str) -> None:
        """Fail the cell that was under way; or if there is none, all that the model has left."""
        cells, left = Cells(self.path), self._open(task.ids[0])
        for place in [each for each in left if cells.outcome(each).status == "begun"] or left:
            cells.record(place, Outcome(status="failed", reason=cause))

    def _fill(self, name: str, device: str, quiet: bool) -> bool:
        cells, model = Cells(self.path), self.models[name]
        named = isinstance(model, str)
        try:
            with logging_to(cells.log(name), quiet=quiet):
                version = version_of(model) if named else None  # first, so that a later change is noticed
                model = load(model, device=device) if named else model
                predictor = as_predictor(model)
                # Two objects may share a name and have no identity, so their names in the table count too.
                home = folder_name(predictor.name, json_digest([predictor.identity(), None if named else name]))
        except (Exception, SystemExit) as error:
            cause = cause_of(error)
            for place in self._open(name):
                cells.record(place, Outcome(status="failed", reason=cause))
            return _SPOILT not in cause
        for place in self._open(name):
            cells.record(place, Outcome(status="begun"))
            try:
                with logging_to(cells.log(name), quiet=quiet):
                    outcome = self._evaluate(model, place, home).model_copy(update={"version": version})
            except (Exception, SystemExit) as error:
                outcome = Outcome(status="failed", reason=cause_of(error))
            cells.record(place, outcome)
            if _SPOILT in (outcome.reason or ""):
                return False
        return True

    def _evaluate(self, model: Any, place: Place, home: str) -> Outcome:
        column, network = place.column, model if isinstance(model, Model) else None
        folder = Path("cells", home, column.key + "-blind" * place.blind)
        # Two names may stand for one model, and be with two workers.
        with FileLock(self.path / ".locks" / json_digest([folder])):
            whole = is_whole(self.path / folder)
            if place.blind or not whole:
                data = self.readers[column.label]()
                if column_of(column.label, data, self.options).key != column.key:
                    raise ZooError(f"{column.label} has changed since the command began. Repeat the command.")
                model = Blind(model, one_split(data)[: column.count]) if place.blind else model
            if not whole:
                say(f"Asking {place.model} the questions of {column.label}{', without the photos' * place.blind}.")
                evaluate(model, data, out=self.path / folder, metrics=(), **self.options)
        tiny, shown = bool(network and network.head.wiring.tiny), model.shown if place.blind else None
        return Outcome(status="done", folder=folder.as_posix(), tiny=tiny, shown=shown)

    def _places(self, name: str) -> list[Place]:
        return [Place(name, column, blind) for blind in (False, True)[: 1 + self.blind] for column in self.columns]

    def _open(self, name: str) -> list[Place]:
        return [place for place in self._places(name) if Cells(self.path).outcome(place).status in _OPEN]


def _can_travel(value: Any) -> bool:
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            pickle.dump(value, nowhere)
    except Exception:  # an object may refuse in any way
        return False
    return True
