"""What a sweep has found so far."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from zoo.evaluation.ranking import Ranking
from zoo.files import PathLike, as_path
from zoo.sweeps import exports
from zoo.sweeps.conclusion import Conclusion
from zoo.sweeps.effects import effects
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.leaderboard import Row, label, rank, varied_settings
from zoo.sweeps.scoring import Scored, Scorer
from zoo.sweeps.trial import Trial


class Table:
    """What `zoo.sweep` returns. Its lists hold plain dicts, so `pandas.DataFrame(table.trials)` works."""

    def __init__(self, trials: Sequence[Trial], folder: SweepFolder | None = None, metric: str = "accuracy") -> None:
        self._ranking, self._folder = Ranking(metric), folder
        if folder is None:
            self._scored = Scored(trials=trials, figure=self._ranking.name, sums={}, questions=np.zeros(0))
        else:
            self._scored = Scorer(folder).score(trials, self._ranking)
        self._trials, self.metric = self._scored.trials, self._scored.figure

    @classmethod
    def read(cls, folder: PathLike, *, metric: str | None = None) -> "Table":
        """The sweep in `folder`, which may still be running. Any metric can rank it."""
        stored = SweepFolder(as_path(folder).absolute())
        return cls(stored.trials(), stored, metric or str(stored.record().get("metric", "accuracy")))

    @cached_property
    def trials(self) -> list[dict[str, Any]]:
        """Each has a name, a seed, a status and metrics; a reason if it failed or was skipped; and its run's folder."""
        varied, hidden = (
            varied_settings(self._trials),
            {"qualified", "chosen", "inputs", "order", "ranked_on", "scoring"},
        )
        return [
            {"name": trial.name, "label": label(trial, varied), **trial.model_dump(exclude=hidden)}
            | {"run": f"runs/{trial.id}"}
            for trial in self._trials
        ]

    @property
    def leaderboard(self) -> list[dict[str, Any]]:
        """Each model's mean and spread over its finished seeds, best first."""
        return [row.to_dict() for row in self._conclusion.rows]

    @property
    def effects(self) -> list[dict[str, Any]]:
        """Differences between two parts or settings over matched trials, each with its interval and a sentence."""
        found = self._conclusion.effects
        return [{**asdict(each), "detected": each.detected, "sentence": each.sentence} for each in found]

    def to_dict(self) -> dict[str, Any]:
        lists = {"trials": self.trials, "leaderboard": self.leaderboard, "effects": self.effects}
        return {"metric": self.metric, **lists, "notes": self._conclusion.notes}

    def export(self, folder: PathLike) -> None:
        """Write leaderboard.csv, leaderboard.md, leaderboard.tex and report.html."""
        exports.write_all(self._conclusion, as_path(folder).absolute())

    def __str__(self) -> str:
        return exports.text(self._conclusion)

    __repr__ = __str__

    @cached_property
    def _conclusion(self) -> Conclusion:
        scored, metric = self._scored, self._ranking.metric
        rows = rank(self._trials, self.metric, lower_is_better=metric.lower_is_better)
        return Conclusion(
            source=self._folder.path if self._folder else Path(),
            metric=self.metric,
            percent=metric.percent,
            trials=self._trials,
            rows=rows,
            effects=effects(rows, scored.sums, scored.questions, percent=metric.percent) if scored.sums else [],
            notes=self._notes(rows),
        )

    def _notes(self, rows: Sequence[Row]) -> list[str]:
        counts = Counter(trial.status for trial in self._trials)
        notes = [f"Trials: {', '.join(f'{count:,} {status}' for status, count in sorted(counts.items())) or 'none'}."]
        if self._folder is None:
            return notes
        identity = self._folder.record()["identity"]
        questions = self._folder.ranked_on().split()[0]
        if identity["test data"]:
            notes.append(f"Ranked by {self.metric} on {int(questions):,} test questions, which chose no checkpoint.")
        else:
            notes.append(
                f"Ranked by {self.metric} on the {int(questions):,} validation questions that also chose each "
                "checkpoint, which flatters the scores a little. Add --test for a split that chose nothing."
            )
        if self._ranking.metric.lower_is_better:
            notes.append(f"A lower {self.metric} is better.")
        notes += self._scored.notes
        if len(rows) > 1 and max(len(row.trials) for row in rows) == 2:
            notes.append("Two seeds say little of luck in training, so intervals are wide. A third narrows them most.")
        if identity["tiny"]:
            notes.append("These are tiny forms, whose scores say nothing about the real models.")
        if counts["failed"]:
            notes.append("Failed trials are never ranked. Their logs are in logs/, and --retry runs them again.")
        return notes
