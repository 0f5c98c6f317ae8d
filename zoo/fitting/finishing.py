"""Turning the winner of a race into an ordinary run: trained on all rows, and as often as the time allows."""

import shutil
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zoo.data.examples import Dataset
from zoo.files import link, replacing
from zoo.fitting.averaging import Encoders, Member, average
from zoo.fitting.choosing import Winner
from zoo.fitting.mixing import in_turn
from zoo.fitting.race import TWIN, Race
from zoo.fitting.ready import opened
from zoo.model.loading import load
from zoo.model.model import Model
from zoo.progress import say
from zoo.storage.job import Job
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.tasks import logging_to
from zoo.training.run import LOG, PLOT
from zoo.training.settings import Settings
from zoo.training.train import refit, seeded_build

_MEMBERS = "members"
_SAVING = 10
"""Seconds that are kept for putting the members together and saving them."""


@dataclass(frozen=True, kw_only=True)
class Finished:
    winner: Winner
    """For an ensemble, in the shares of the members that there was time for."""
    name: str
    refitted: bool = False
    members: Counter[str] = field(default_factory=Counter)
    """For an ensemble, how many members each candidate gave."""


def finish(race: Race, winner: Winner, job: Job) -> Finished:
    """Store the winner as the run in `job`."""
    if (first := next(iter(winner.shares))) not in race.trials:
        metrics = race.judge.metrics(winner.replies)
        model = opened(race.candidates[first], race.device, tiny=race.work.tiny)
        job.update(identity={"model": model.name}, result={"metrics": metrics, "best_epoch": 0, "history": []})
        model.save(job.folder / "best")
        return Finished(winner=winner, name=model.name)
    refitted, source = race.refits([name for name in winner.shares if name != TWIN]), _run_of(race, first)
    rows = race.work.train.subset([*race.work.train, *race.work.val]) if refitted else race.work.train
    if race.averages(first):
        return _finish_ensemble(race, winner, rows, job)
    if refitted:
        model = _train_again(race, first, rows, job, race.state.seed)
    else:
        _store(model := load(source, device="cpu"), source, job)
    return Finished(winner=winner, name=model.name, refitted=refitted)


def remove_members(selection: SweepFolder) -> None:
    """Delete the members' own runs, once the ensemble that holds their weights is stored."""
    shutil.rmtree(selection.path / _MEMBERS, ignore_errors=True)


def _finish_ensemble(race: Race, winner: Winner, rows: Dataset, job: Job) -> Finished:
    refitted, members, sources = bool(race.state.refit), list[Member](), list[Path]()
    seconds = {name: race.state.entrants[name].again * len(rows) / len(race.work.train) for name in winner.shares}
    counts: Counter[str] = Counter()
    encoders = Encoders()
    for place, name in enumerate(in_turn(winner.shares, race.state.most_members)):
        own = Job("run", race.folder.path / _MEMBERS / str(place))
        if not (refitted or counts[name]):  # the race's own model has learnt from these very rows
            own, model = Job("run", _run_of(race, name)), load(_run_of(race, name), device=race.device)
        elif members and own.read() is None and seconds[name] + _SAVING > race.left + race.grace / 2:
            break
        else:
            say(f"Training member {place + 1}, {name}, with {max(race.left, 0) / 60:.1f} minutes left.")
            start, seed = time.monotonic(), (race.state.seed + 1000 * place) % 2**32
            resumed = own.read() is not None
            with logging_to(race.folder.log(_MEMBERS), quiet=True):
                model = _train_again(race, name, rows, own, seed, encoders)
            seconds[name] = seconds[name] if resumed else time.monotonic() - start
            race.save()
        members.append(Member.of(encoders.shared_with(model)))
        sources.append(own.folder)
        counts[name] += 1
    if members[1:]:
        prompt, model = model.prompt, average(members, tiny=race.work.tiny, device=race.device)
        model.prompt = prompt
        model.remember(rows)
    winner = replace(winner, shares=counts)
    _store(model, sources[0], job, metrics=race.judge.metrics(winner.replies))
    return Finished(winner=winner, name=model.name, refitted=refitted, members=counts)


def _run_of(race: Race, name: str) -> Path:
    return race.folder.run(race.trials[name].id)


def _train_again(race: Race, name: str, rows: Dataset, job: Job, seed: int, encoders: Encoders | None = None) -> Model:
    """Train a candidate afresh for the epochs that validation chose. With `encoders`, it is a member."""
    trial, work = race.trials[name], race.work
    settings = Settings.of(work.settings, trial.settings, {"seed": seed})
    model = seeded_build(trial.qualified, settings, tiny=work.tiny, device=race.device)
    model = encoders.shared_with(model) if encoders else model
    chosen_by = (Job("run", _run_of(race, name)).read() or {}).get("result", {}).get("chosen_by")
    chosen: dict[str, Any] = {"epochs": trial.best_epoch or 0, "metrics": trial.metrics, "chosen_by": chosen_by}
    return refit(model, rows, settings, job, by_reference=encoders is not None, **chosen).model


def _store(model: Model, source: Path, job: Job, **result: Any) -> None:
    """Store a model as the run in `job`, whole, with the record and the log of the run in `source`."""
    record = Job("run", source).read() or {}
    job.update(**record | {"identity": record["identity"] | {"model": model.name}, "result": record["result"] | result})
    model.save(job.folder / "best")
    for name in (LOG, PLOT):
        with replacing(job.folder / name) as draft:
            link(source / name, draft)
