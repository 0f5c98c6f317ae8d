"""`zoo.fit`: the best model that can be trained in the time."""

import shutil
import time
from pathlib import Path
from typing import Any

import torch

from zoo.data.reading import read
from zoo.errors import ZooError
from zoo.evaluation.ranking import own_metric
from zoo.files import PathLike, as_path, read_record, write_record, write_text
from zoo.fitting.race import RECORD as RACE, Race, State
from zoo.fitting.summary import report, summarise
from zoo.inputs.features import content_digests
from zoo.model.building import build
from zoo.model.loading import load
from zoo.network.devices import pick_device
from zoo.parts.photo import Photo
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.sweeping import checked_splits, describe_splits
from zoo.sweeps.trial import Trial
from zoo.sweeps.work import Job
from zoo.training import run as runs
from zoo.training.run import Run, RunFolder
from zoo.training.settings import Settings
from zoo.training.train import refit, seeded_build

SUMMARY, REPORT = "fit.json", "fit.txt"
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
    """Race the models that fit the time, and train the winner on all rows. Repeating the call carries on in `out`.

    Args:
        minutes: The time allowed, downloads aside. It ends sooner if nothing else would fit.
        val: Ranks the candidates, and is never trained on. Without it, some photos are held out until the refit.
    """
    start, folder, target = time.monotonic(), as_path(out).absolute(), pick_device(device)
    if not isinstance(minutes, int | float) or not 0 < minutes < 10**6:
        raise ZooError(f"minutes must be a number above 0, not {minutes!r}.")
    RunFolder(folder).require_own()
    if (folder / runs.RECORD).exists() and not (folder / runs.SELECTION / RACE).exists():
        raise ZooError(f"{folder} holds a run that is no fit. Choose an empty or new folder.")
    data = read(data)
    share = min(0.2, _ENOUGH_HELD_OUT / max(len(data), 1))
    settings = Settings.of({"seed": seed, "skip_bad": skip_bad, "holdout": share})
    splits = checked_splits({"training": data, "validation": val}, settings, Photo.check)
    train, held_out = splits["training"], splits["validation"]
    digests = content_digests([*train.photos(), *held_out.photos()])
    identity = {"tiny": tiny, "pretrained": not tiny, "edition": settings.edition, **describe_splits(splits, digests)}
    sweep = SweepFolder(folder / runs.SELECTION)
    begun = (sweep.path / RACE).exists()
    metric = sweep.record().get("metric", "accuracy") if begun else own_metric(held_out)
    job = Job(
        folder=sweep,
        train=train,
        val=held_out,
        test=None,
        tiny=tiny,
        pretrained=True,
        settings={"metric": metric},
        skip_bad=skip_bad,
        metrics=(metric,),
    )
    state = State(minutes=minutes, seed=seed, spent=time.monotonic() - start)
    race = Race(job, identity, digests, state, device=target, refit=val is None)

    if not (folder / SUMMARY).exists():
        winner = race.run()
        summary = summarise(race, winner, race.blind_twin())
        trial = race.finished()[winner]
        if race.refits(winner):
            chosen = Settings.of(job.settings, trial.settings, {"seed": seed})
            model = seeded_build(trial.qualified, chosen, tiny=tiny, device=target)
            rows = train.subset([*train, *held_out])
            refit(
                model,
                rows,
                chosen,
                folder,
                epochs=trial.best_epoch or 1,
                metrics=trial.metrics,
            )
        else:
            _keep(trial, job, folder)
        summary |= {"refitted": race.refits(winner), "minutes": minutes - race.left / 60}
        write_text(folder / REPORT, report(summary) + "\n")
        write_record(folder / SUMMARY, runs.FORMAT, summary)
    summary, result = read_record(folder / SUMMARY, runs.FORMAT), RunFolder(folder).result() or {}
    del summary["format"]
    return Run(model=load(folder, device=target), folder=as_path(out), selection=summary, **result)


def _keep(trial: Trial, job: Job, folder: Path) -> None:
    """Leave the race's own model as an ordinary run, with the weights that a trial stores only by reference."""
    source = job.folder.run(trial.id)
    if trial.zero_shot:
        model = build(trial.recipe or trial.qualified, tiny=job.tiny, device="cpu")
        result = {"metrics": trial.metrics, "best_epoch": 0, "history": []}
        record = {"identity": {"model": trial.qualified, "settings": {}}, "result": result}
    else:
        model, record = load(source, device="cpu"), read_record(source / runs.RECORD, runs.FORMAT)
    write_record(folder / runs.RECORD, runs.FORMAT, record)
    model.save(folder / "best")
    for name in () if trial.zero_shot else (runs.LOG, runs.PLOT):
        shutil.copy(source / name, folder)
