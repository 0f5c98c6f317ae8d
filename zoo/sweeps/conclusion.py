"""All that a report says, ready to be laid out in any form."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.sweeps.effects import Effect
from zoo.sweeps.leaderboard import Row, label, varied_settings
from zoo.sweeps.trial import Trial

_MOST_TYPES = 6


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    source: Path
    """The sweep's folder."""
    metric: str
    trials: Sequence[Trial]
    rows: Sequence[Row]
    effects: Sequence[Effect]
    notes: Sequence[str]

    @property
    def types(self) -> list[str]:
        """The commonest answer types: as many as a page's width holds."""
        return list(self.rows[0].by_type)[:_MOST_TYPES] if self.rows else []

    @property
    def header(self) -> list[str]:
        return ["model", self.metric, "seeds", *self.types, "parameters", "trainable", "training"]

    def cells(self, row: Row) -> list[str]:
        first, by_type = row.trials[0], row.by_type
        return [
            row.label,
            f"{row.mean:.2f}" + ("" if row.spread is None else f" ± {row.spread:.2f}"),
            str(len(row.trials)),
            *(f"{by_type[name]:.1f}" for name in self.types),
            spell_count(first.parameters),
            spell_count(first.trainable),
            f"{row.seconds:.0f} s" if row.seconds < 120 else f"{row.seconds / 60:,.1f} min",
        ]

    @property
    def unranked(self) -> list[list[str]]:
        """Model, seeds, status, parameters and reason. Seeds that share a fate share a line."""
        varied = varied_settings(self.trials)
        seeds: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for trial in self.trials:
            if trial.status != "done":
                fate = label(trial, varied), trial.status, spell_count(trial.parameters), trial.reason or ""
                seeds[fate].append(str(trial.seed))
        return [[model, ",".join(each), *rest] for (model, *rest), each in seeds.items()]

    @property
    def sentences(self) -> dict[str, list[str]]:
        """For each slot or setting that has an effect to report."""
        found = defaultdict(list)
        for effect in self.effects:
            found[effect.factor].append(effect.sentence)
        return dict(found)


UNRANKED_HEADER = ["model", "seeds", "status", "parameters", "reason"]


def spell_count(count: int | None) -> str:
    return "" if count is None else f"{count:,}" if count < 10**6 else f"{count / 10**6:,.1f} M"
