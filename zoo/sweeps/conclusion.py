"""All that a report says, ready to be laid out in any form."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
    percent: bool
    trials: Sequence[Trial]
    rows: Sequence[Row]
    effects: Sequence[Effect]
    notes: Sequence[str]

    @cached_property
    def all_types(self) -> list[str]:
        """The answer types that every row has, commonest first."""
        by_type = [row.by_type for row in self.rows]
        return [name for name in by_type[0] if all(name in each for each in by_type)] if by_type else []

    @property
    def types(self) -> list[str]:
        """As many as a page's width holds."""
        return self.all_types[:_MOST_TYPES]

    @property
    def digits(self) -> int:
        """Decimals of a rough figure. A metric that is no percentage may well run from 0 to 1."""
        return 1 if self.percent else 3

    @property
    def header(self) -> list[str]:
        return ["model", self.metric, "seeds", *self.types, "parameters", "trainable", "training"]

    def cells(self, row: Row) -> list[str]:
        first, by_type, fine = row.trials[0], row.by_type, self.digits + 1
        return [
            row.label,
            f"{row.mean:.{fine}f}" + ("" if row.spread is None else f" ± {row.spread:.{fine}f}"),
            str(len(row.trials)),
            *(f"{by_type[name]:.{self.digits}f}" for name in self.types),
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
