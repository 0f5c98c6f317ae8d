"""Finished trials, gathered over their seeds."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from zoo.sheets import Sheet
from zoo.sweeps.trial import Trial
from zoo.training.settings import Settings

_MOST_TYPES = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Row:
    """One model with one set of settings."""

    trials: Sequence[Trial]
    """One for each seed."""
    metric: str
    varied: Sequence[str]
    """The settings that the user varied."""

    @property
    def key(self) -> tuple[object, ...]:
        return row_key(self.trials[0])

    @property
    def label(self) -> str:
        return label(self.trials[0], self.varied)

    @property
    def blind(self) -> bool:
        return self.trials[0].blind

    @property
    def factors(self) -> dict[str, str]:
        """Its part in each slot, and its value of each varied setting."""
        return self.trials[0].levels | {key: _spell(self.trials[0], key) for key in self.varied}

    @property
    def mean(self) -> float:
        return fmean(trial.metrics[self.metric] for trial in self.trials)

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        return stdev(trial.metrics[self.metric] for trial in self.trials) if len(self.trials) > 1 else None

    @property
    def by_type(self) -> dict[str, float]:
        """The answer types that every seed was scored by."""
        seeds = [trial.by_type for trial in self.trials]
        types = [name for name in seeds[0] if all(self.metric in each.get(name, ()) for each in seeds)]
        return {name: fmean(each[name][self.metric] for each in seeds) for name in types}

    @property
    def seconds(self) -> float:
        return fmean(trial.seconds or 0 for trial in self.trials)

    def apart_from(self, *factors: str) -> tuple[object, ...]:
        """Equal for two rows that differ in nothing else."""
        first = self.trials[0]
        return first.zero_shot, *(
            json.dumps({key: value for key, value in each.items() if key not in factors}, sort_keys=True)
            for each in (first.parts, first.settings)
        )

    def to_dict(self) -> dict[str, Any]:
        first = self.trials[0]
        return {
            "label": self.label,
            "name": first.name,
            "settings": first.settings,
            "seeds": [trial.seed for trial in self.trials],
            "mean": self.mean,
            "spread": self.spread,
            "by_type": self.by_type,
            "parameters": first.parameters,
            "trainable": first.trainable,
            "seconds": self.seconds,
            "runs": [f"runs/{trial.id}" for trial in self.trials],
        }


def row_key(trial: Trial) -> tuple[object, ...]:
    """Return what is equal for two trials that differ only in their seeds."""
    return trial.qualified, trial.zero_shot, json.dumps(trial.settings, sort_keys=True)


def rank(trials: Sequence[Trial], metric: str, *, lower_is_better: bool = False) -> list[Row]:
    """Best first. Only finished trials count."""
    groups: dict[tuple[object, ...], list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.status == "done":
            groups[row_key(trial)].append(trial)
    varied = varied_settings(trials)
    rows = [Row(trials=group, metric=metric, varied=varied) for group in groups.values()]
    return sorted(rows, key=lambda row: (row.mean if lower_is_better else -row.mean, row.label))


def details(rows: Sequence[Row], percent: bool, *, types: bool) -> list[tuple[str, list[Any]]]:
    """Return the columns that follow the scores in the leaderboard for people, each with its heading."""
    digits, names = 1 if percent else 3, _shared_types(rows)[: _MOST_TYPES * types]
    times = [f"{row.seconds:.0f} s" if row.seconds < 120 else f"{row.seconds / 60:,.1f} min" for row in rows]
    return [
        ("seeds", [len(row.trials) for row in rows]),
        *((name, [f"{row.by_type[name]:.{digits}f}" for row in rows]) for name in names),
        ("parameters", [_count(row.trials[0].parameters) for row in rows]),
        ("trainable", [_count(row.trials[0].trainable) for row in rows]),
        ("training", times),
    ]


def figures(rows: Sequence[Row], metric: str, runs: Path, more: Sequence[Mapping[str, Any]], caption: str) -> Sheet:
    """Return the leaderboard for programs: unrounded, with a column for each factor, and `more` for each row."""
    factors, types = list(rows[0].factors) if rows else [], _shared_types(rows)
    cells = [
        [
            *(row.label, *row.factors.values(), row.mean, row.spread, len(row.trials), *map(row.by_type.get, types)),
            *(row.trials[0].parameters, row.trials[0].trainable, row.seconds),
            " ".join((runs / trial.id).as_posix() for trial in row.trials),
            *own.values(),
        ]
        for row, own in zip(rows, more, strict=True)
    ]
    header = ["model", *factors, metric, "spread", "seeds", *types, "parameters", "trainable", "seconds", "runs"]
    return Sheet([*header, *(more[0] if more else ())], cells, caption=caption)


def unranked(trials: Sequence[Trial]) -> Sheet:
    """Return the trials that have no score. Seeds that share a fate share a line."""
    varied, seeds = varied_settings(trials), defaultdict(list)
    for trial in (trial for trial in trials if trial.status != "done"):
        seeds[label(trial, varied), trial.status, _count(trial.parameters), trial.reason or ""].append(str(trial.seed))
    cells = [[model, ",".join(each), *rest] for (model, *rest), each in seeds.items()]
    return Sheet(["model", "seeds", "status", "parameters", "reason"], cells, names=5)


def _shared_types(rows: Sequence[Row]) -> list[str]:
    return [name for name in rows[0].by_type if all(name in row.by_type for row in rows)] if rows else []


def _count(count: int | None) -> str:
    return "" if count is None else f"{count:,}" if count < 10**6 else f"{count / 10**6:,.1f} M"


def varied_settings(trials: Sequence[Trial]) -> list[str]:
    """Those that the user set, and that are not the same throughout. A recipe's own go by the recipe's name."""
    chosen = dict.fromkeys(key for trial in trials for key in trial.chosen)
    return [key for key in chosen if len({_spell(trial, key) for trial in trials}) > 1]


def label(trial: Trial, varied: Sequence[str]) -> str:
    name = f"{trial.recipe}: " * bool(trial.recipe) + "+".join(trial.levels.values())
    return " ".join([name, *["zero-shot"] * trial.zero_shot, *(_spell(trial, key) for key in varied)])


def _spell(trial: Trial, key: str) -> str:
    value = (trial.chosen | trial.settings).get(key, Settings.model_fields[key].default)
    return f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
