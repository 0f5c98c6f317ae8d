"""`zoo.fit`: the best model that can be trained in the time."""

import time
from typing import Any

import torch

from zoo.data.reading import read
from zoo.errors import ZooError
from zoo.evaluation.ranking import Ranking, own_metric
from zoo.files import PathLike, as_path, link, replacing, write_record, write_text
from zoo.fitting.race import Race, State
from zoo.fitting.summary import report, summarise
from zoo.model.building import build
from zoo.model.loading import load
from zoo.network.devices import pick_device
from zoo.parts.photo import Photo
from zoo.storage.job import SELECTION, Job
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.sweeping import checked_splits, described
from zoo.sweeps.trial import Trial
from zoo.sweeps.work import Work
from zoo.training.run import LOG, PLOT, Run
from zoo.training.settings import Settings
from zoo.training.train import refit, seeded_build

_ENOUGH_HELD_OUT = 2000


def fit(
    data: Any,
    *,
    out: PathLike,
    minutes: float = 10,
    val: Any = None,
    seed: int = 0,
    skip_bad: bool = False,
    tiny: bool = False,
    device: str | torch.device = "auto",
) -> Run:
    """Choose and train the best model for `data` within a time limit. Repeating the call resumes it.

    Args:
        data: The training split, or anything that `zoo.read` takes.
        out: The folder for the run.
        minutes: The time allowed, downloads aside. It ends sooner if nothing else would fit.
        val: Ranks the candidates, and is never trained on. Without it, some photos are held out until the refit.
    """
    start, folder, target = time.monotonic(), as_path(out).absolute(), pick_device(device)
    if not isinstance(minutes, int | float) or not 0 < minutes < 10**6:
        raise ZooError(f"minutes must be a number above 0, not {minutes!r}.")
    (job := Job("fit", folder)).check()
    data = read(data)
    share = min(0.2, _ENOUGH_HELD_OUT / max(len(data), 1))
    settings = Settings.of({"seed": seed, "skip_bad": skip_bad, "holdout": share})
    splits = checked_splits({"training": data, "validation": val}, settings, Photo.check)
    train, held_out = splits["training"], splits["validation"]
    sweep = SweepFolder(folder / SELECTION)
    defaults = sweep.job.defaults(Settings.defaults())
    ranking = Ranking(defaults["metric"] or own_metric(held_out))
    given: dict[str, Any] = {"train": train, "val": held_out, "test": None, "tiny": tiny, "skip_bad": skip_bad}
    work = Work(folder=sweep, pretrained=not tiny, settings=defaults, **given)
    inner = Job("run", folder, inner=True)
    with job.claim(described(work, ranking, defaults)[0] | {"minutes": minutes, "seed": seed}):
        if "winner" not in (job.read() or {}):
            state = State(minutes=minutes, seed=seed, spent=time.monotonic() - start)
            summary = _race(Race(job, work, ranking, state, device=target, refit=val is None), inner)
            record = (job.read() or {}) | summary
            with job.publishing() as draft:
                write_text(draft / "fit.txt", report(summary) + "\n")
                write_record(draft / job.path.name, record)
    found = {
        key: value for key, value in (job.read() or {}).items() if key not in ("format", "kind", "identity", "race")
    }
    return Run(
        model=load(folder, device=target), folder=as_path(out), selection=found, **(inner.read() or {})["result"]
    )


def _race(race: Race, job: Job) -> dict[str, Any]:
    """Run the race, store its winner as the run in `job`, and return the summary."""
    winner, work, seed = race.run(), race.work, race.state.seed
    summary, trial = summarise(race, winner, race.blind_twin()), race.finished()[winner]
    if race.refits(winner):
        chosen = Settings.of(work.settings, trial.settings, {"seed": seed})
        model = seeded_build(trial.qualified, chosen, tiny=work.tiny, device=race.device)
        rows = work.train.subset([*work.train, *work.val])
        chosen_by = (Job("run", work.folder.run(trial.id)).read() or {}).get("result", {}).get("chosen_by")
        refit(model, rows, chosen, job, epochs=trial.best_epoch or 0, metrics=trial.metrics, chosen_by=chosen_by)
    else:
        _keep(trial, work, job)
    return summary | {"refitted": race.refits(winner), "minutes": race.state.minutes - race.left / 60}


def _keep(trial: Trial, work: Work, job: Job) -> None:
    """Store a trial's model as an ordinary run, including the weights that the trial stored only by reference."""
    source = work.folder.run(trial.id)
    if trial.zero_shot:
        model = build(trial.recipe or trial.qualified, tiny=work.tiny, device="cpu")
        job.update(
            identity={"model": trial.qualified}, result={"metrics": trial.metrics, "best_epoch": 0, "history": []}
        )
    else:
        model = load(source, device="cpu")
        job.update(**Job("run", source).read() or {})
    model.save(job.folder / "best")
    for name in () if trial.zero_shot else (LOG, PLOT):
        with replacing(job.folder / name) as draft:
            link(source / name, draft)
