"""What a worker does with a trial, on whichever engine: rehearse it, or train and score it."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from zoo.data.checks import usable
from zoo.data.examples import Dataset
from zoo.errors import OtherJobError, ZooError, ZooWarning
from zoo.evaluation.evaluating import evaluate
from zoo.evaluation.measuring import ACCURACIES
from zoo.model.building import build
from zoo.model.description import sizes
from zoo.progress import say
from zoo.storage.job import Job
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.inputs import with_inputs
from zoo.sweeps.scoring import defined
from zoo.sweeps.tasks import Task, cause_of, logging_to
from zoo.sweeps.trial import Trial, changed_inputs
from zoo.training.session import run_training
from zoo.training.settings import Settings
from zoo.training.train import answer_check, seeded_build


@dataclass(frozen=True, kw_only=True)
class Work:
    """What all the tasks of one command share."""

    folder: SweepFolder
    train: Dataset
    val: Dataset
    test: Dataset | None
    tiny: bool
    pretrained: bool
    settings: dict[str, Any]
    """The sweep's defaults, and the settings that are no part of a trial's identity."""
    skip_bad: bool = False
    metrics: tuple[str, ...] = ()
    """What trials are scored by, beside the accuracies."""
    deadline: float = math.inf
    """On `time.monotonic`. A trial that is still training then fails."""

    @property
    def path(self) -> Path:
        return self.folder.path

    def perform(self, task: Task, device: str, *, quiet: bool) -> bool:
        return perform(self, task, device, quiet=quiet)

    def give_up(self, task: Task, cause: str) -> None:
        for id in task.ids:
            with self.folder.claim(id, wait=False) as trial:
                if trial is not None:
                    self.folder.write(trial.becomes("failed", f"In tiny form: {cause}" if task.rehearsal else cause))


def perform(work: Work, task: Task, device: str, *, quiet: bool) -> bool:
    """Return whether all went well. A trial's failure is recorded. A failed write is raised, and leaves it waiting."""
    if task.rehearsal:
        try:
            with logging_to(work.folder.log(task.ids[0]), quiet=True):
                _rehearse(work, work.folder.trial(task.ids[0]), device)
        except (Exception, SystemExit) as error:
            work.give_up(task, cause_of(error))
            return False
        return True
    with work.folder.claim(task.ids[0], wait=task.wait) as trial:
        if trial is None:
            return True
        try:
            with logging_to(work.folder.log(trial.id), quiet=quiet):
                say(f"Starting {trial.name} with seed {trial.seed}.")
                trial = _train_and_score(work, trial, device)
        except (Exception, SystemExit) as error:
            trial = trial.becomes("failed", cause_of(error))
        work.folder.write(trial)
        return trial.status == "done"


def _rehearse(work: Work, trial: Trial, device: str) -> None:
    # Short answers: the tiny tokenizer spells them out, and has little room.
    rows = sorted(work.train[:64], key=lambda example: len(example.answer))[:4]
    model = build(trial.qualified, tiny=True, device=device)
    model.prepare(rows)
    loss = model.train()(model.collate(rows)).loss
    if not torch.isfinite(loss):
        raise ZooError("The first loss is not finite.")
    if loss.requires_grad:
        loss.backward()
    with warnings.catch_warnings(action="ignore", category=ZooWarning):
        model.ask_many([replace(rows[0], choices=())], max_tokens=3)


def _train_and_score(work: Work, trial: Trial, device: str) -> Trial:
    settings, folder = (
        Settings.of(work.settings, trial.settings, {"seed": trial.seed}),
        work.folder.run(trial.id),
    )
    if changes := changed_inputs([trial], with_inputs([trial])):
        raise ZooError(f"Since the sweep began, {'; '.join(changes)}.")
    model = seeded_build(trial.qualified, settings, tiny=work.tiny, pretrained=work.pretrained, device=device)
    # Only here is it known which answers this head has room for. The rows that score it stay the same for all.
    learnable = answer_check(model, settings)
    rows = usable(work.train, check_photo=None, need_answers=True, skip_bad=work.skip_bad, check_example=learnable)
    run = run_training(model, rows, work.val, settings, Job("run", folder), by_reference=True, deadline=work.deadline)
    counts, split = sizes(run.model), work.test or work.val
    if settings.freeze:
        counts["trainable"] -= sum(sizes(run.model.parts[slot])["trainable"] for slot in settings.freeze)
    evaluation = work.folder.evaluation(trial.id)
    ask = partial(evaluate, run.model, split, batch_size=settings.batch_size, metrics=work.metrics, out=evaluation)
    try:
        report = ask()
    except OtherJobError:  # of the validation split, before test data was added
        evaluation.rename(evaluation.with_name(f"earlier-evaluation-{len(list(folder.glob('earlier-*'))) + 1}"))
        report = ask()
    return trial.becomes(
        "done",
        metrics=defined(report.metrics, report.metrics),
        by_type={label: defined(group, ACCURACIES) for label, group in report.by_type.items()},
        seconds=sum(epoch["seconds"] for epoch in run.history),
        best_epoch=run.best_epoch,
        parameters=counts["parameters"],
        trainable=counts["trainable"],
        **work.folder.ranked(),
    )
