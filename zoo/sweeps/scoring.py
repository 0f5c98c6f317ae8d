"""Scoring trials from their stored predictions, so that one table follows one rule and may use any metric."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from zoo.errors import ZooError
from zoo.evaluation.ranking import Ranking
from zoo.evaluation.scoresheet import answer_types
from zoo.evaluation.spelling import counted
from zoo.evaluation.storing import load_stored
from zoo.sweeps.presenting import caveats_of
from zoo.sweeps.trial import Trial


@dataclass(kw_only=True)
class Scored:
    """A sweep's trials, all under today's rule."""

    trials: list[Trial]
    figure: str
    """The key of their `metrics` that ranks them."""
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    """For each trial that has its predictions, by its id: the summed score of each group of questions."""
    questions: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """How many questions each of those sums covers."""
    count: int = 0
    notes: list[str] = field(default_factory=list)
    caveats: dict[str, dict[str, int]] = field(default_factory=dict)


def score_trials(where: Callable[[str], Path], trials: Sequence[Trial], ranking: Ranking) -> Scored:
    """Score each finished trial from its evaluation, which `where` finds by its id."""
    scored, values, lost, changed = Scored(trials=list(trials), figure=ranking.name), {}, [], 0
    for place, trial in ((place, trial) for place, trial in enumerate(trials) if trial.status == "done"):
        try:
            stored = load_stored(where(trial.id))
        except ZooError:
            lost.append(trial)
            continue
        sheet = ranking.scoresheet(stored.predictions)
        summary, scored.figure = sheet.overall(ranking.name), sheet.first_figure(ranking.name)
        types = sheet.summaries(answer_types(each.example for each in stored.predictions), recount=False)
        metrics = defined(summary, sheet.metric_of)
        changed += any(not np.isclose(trial.metrics.get(name, value), value) for name, value in metrics.items())
        found = {"metrics": trial.metrics | metrics, "interval": summary["intervals"].get(scored.figure)}
        found["by_type"] = {label: defined(group, sheet.metric_of) for label, group in types.items()}
        scored.trials[place], values[trial.id] = trial.model_copy(update=found), sheet.values(scored.figure)
        groups, scored.caveats[trial.id] = sheet.groups, caveats_of(stored)
    for trial in (trial for trial in lost if scored.figure not in trial.metrics):
        raise ZooError(
            f"Cannot read the predictions in {where(trial.id)}. Delete trials/{trial.id}.json and repeat "
            "the sweep, which evaluates that trial again."
        )
    if lost:
        names = ", ".join(trial.id for trial in lost[:5])
        scored.notes.append(
            f"The predictions of {counted(len(lost), 'trial')} are missing, so stored scores are shown: {names}."
        )
    if changed:
        scored.notes.append(
            f"The scoring rules have changed, so {changed:,} of {len(values):,} trials have new scores."
        )
    if values:
        _sum_up(scored, values, groups)
    return scored


def defined(figures: Mapping[str, Any], names: Iterable[str]) -> dict[str, float]:
    """Return those of the named figures that are finite, since JSON has no NaN."""
    return {name: figures[name] for name in names if math.isfinite(figures.get(name, math.nan))}


def _sum_up(scored: Scored, values: Mapping[str, np.ndarray], groups: np.ndarray) -> None:
    shared = np.all([np.isfinite(each) for each in values.values()], axis=0)
    if not shared.any():
        raise ZooError(f"No question has a value of {scored.figure} in every trial. Rank by another, with --metric.")
    if not shared.all():
        scored.notes.append(
            f"Effects cover the {shared.sum():,} of {len(shared):,} questions where every trial has a value of "
            f"{scored.figure}. Each model's own mean covers those where it has one."
        )
    groups = np.unique(groups[shared], return_inverse=True)[1]
    scored.sums = {id: np.bincount(groups, weights=each[shared]) for id, each in values.items()}
    scored.questions, scored.count = np.bincount(groups), len(shared)
