"""`zoo.fit`: the best model that can be trained in the time."""

import time
from collections.abc import Sequence
from typing import Any

import torch

from zoo.data.reading import read
from zoo.data.splits import training_splits
from zoo.errors import ZooError
from zoo.evaluation.ranking import Ranking, own_metric
from zoo.files import PathLike, as_path, write_record, write_text
from zoo.fitting.candidates import candidates as list_candidates
from zoo.fitting.choosing import choose
from zoo.fitting.finishing import finish, remove_members
from zoo.fitting.judging import Judge
from zoo.fitting.race import MOST_MEMBERS, Race, State
from zoo.fitting.summary import report, summarise
from zoo.model.loading import load
from zoo.network.devices import pick_device
from zoo.parts.photo import Photo
from zoo.storage.job import SELECTION, Job
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.sweeping import checked_splits, described
from zoo.sweeps.work import Work
from zoo.training.run import Run
from zoo.training.settings import Settings

_ENOUGH_HELD_OUT = 2000


def fit(
    data: Any,
    *,
    out: PathLike,
    minutes: float = 10,
    val: Any = None,
    candidates: Sequence[PathLike] | None = None,
    metric: str | None = None,
    seed: int = 0,
    skip_bad: bool = False,
    tiny: bool = False,
    device: str | torch.device = "auto",
) -> Run:
    """Choose and train the best model for `data` within a time limit. Repeating the call resumes it.

    Each candidate is timed with blank weights, so nothing large is downloaded for one that is left out. Its schedule
    may be cut to a third, or further if no other has run. One that fails is reported, and the rest go on.

    Args:
        data: The training split, or anything that `zoo.read` takes.
        out: The folder for the run.
        minutes: The time allowed, downloads aside. If it ends much sooner, its report says why.
        val: Ranks the candidates, and is never trained on. Without it, some photos are held out until the refit.
        candidates: What to try, in order: names, runs' folders or hub ids. By default, the recipes offered for it.
        metric: What chooses among them. By default, the data's own headline metric.
        skip_bad: Leave out faulty rows.
        tiny: Rehearse with every part's tiny form.
    """
    start, folder, target = time.monotonic(), as_path(out).absolute(), pick_device(device)
    if not isinstance(minutes, int | float) or not 0 < minutes < 10**6:
        raise ZooError(f"minutes must be a number above 0, not {minutes!r}.")
    (job := Job("fit", folder)).check()
    entrants, data = list_candidates(candidates), read(data)
    share = min(0.2, _ENOUGH_HELD_OUT / max(len(data), 1))
    settings = Settings.of({"seed": seed, "skip_bad": skip_bad, "holdout": share})
    splits = checked_splits({"training": data, "validation": val}, settings, Photo.check)
    train, held_out = splits["training"], splits["validation"]
    sweep = SweepFolder(folder / SELECTION)
    defaults = sweep.job.defaults(Settings.defaults() | {"metric": metric})
    judge = Judge(held_out, Ranking(metric or defaults["metric"] or own_metric(held_out)))
    given: dict[str, Any] = {"train": train, "val": held_out, "test": None, "tiny": tiny, "skip_bad": skip_bad}
    work = Work(folder=sweep, pretrained=not tiny, settings=defaults, **given)
    inner = Job("run", folder, inner=True)
    identity = {"minutes": minutes, "seed": seed, "metric": metric, "candidates": candidates and [*map(str, entrants)]}
    with job.claim(described(work, judge.ranking, defaults)[0] | identity):
        if "winner" not in (job.read() or {}):
            state = State(minutes=minutes, seed=seed, most_members=MOST_MEMBERS, spent=time.monotonic() - start)
            own = val is None and training_splits(data)[1] is None  # rows that are marked for validation stay so
            race = Race(job, work, judge, state, entrants, named=candidates is not None, device=target, refit=own)
            race.run()
            summary = summarise(race, finish(race, choose(race), inner))
            record = (job.read() or {}) | summary
            with job.publishing() as draft:
                write_text(draft / "fit.txt", report(summary) + "\n")
                write_record(draft / job.path.name, record)
        remove_members(sweep)
    found = {
        key: value for key, value in (job.read() or {}).items() if key not in ("format", "kind", "identity", "race")
    }
    return Run(
        model=load(folder, device=target), folder=as_path(out), selection=found, **(inner.read() or {})["result"]
    )
