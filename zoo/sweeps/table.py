"""What a sweep has found so far."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from zoo.errors import ZooError, suggest
from zoo.evaluation.measuring import ACCURACIES
from zoo.files import PathLike
from zoo.sweeps import exports
from zoo.sweeps.conclusion import Conclusion
from zoo.sweeps.effects import effects
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.leaderboard import label, rank, varied_settings
from zoo.sweeps.trial import Trial


class Table:
    """What `zoo.sweep` returns. Its lists hold plain dicts, so `pandas.DataFrame(table.trials)` works."""

    def __init__(self, trials: Sequence[Trial], folder: SweepFolder | None = None, metric: str = "accuracy") -> None:
        if metric not in ACCURACIES:
            raise ZooError(f"A sweep cannot be ranked by {metric!r}. {suggest(metric, ACCURACIES)}")
        self._trials, self._folder, self.metric = trials, folder, metric

    @classmethod
    def read(cls, folder: PathLike, *, metric: str = "accuracy") -> "Table":
        """The sweep in `folder`, which may still be running."""
        stored = SweepFolder(Path(folder).expanduser().absolute())
        return cls(stored.trials(), stored, metric)

    @cached_property
    def trials(self) -> list[dict[str, Any]]:
        """Each has a name, a seed, a status and metrics; a reason if it failed or was skipped; and its run's folder."""
        varied, hidden = varied_settings(self._trials), {"qualified", "chosen", "order", "ranked_on"}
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
        exports.write_all(self._conclusion, Path(folder).expanduser().absolute())

    def __str__(self) -> str:
        return exports.text(self._conclusion)

    __repr__ = __str__

    @cached_property
    def _conclusion(self) -> Conclusion:
        rows, folder, found = rank(self._trials, self.metric), self._folder, []
        if rows and folder is not None:
            sums = cache(lambda id: folder.scores(id, self.metric))
            found = effects(rows, lambda trial: sums(trial.id), folder.scores(rows[0].trials[0].id, "questions"))
        source = folder.path if folder else Path()
        return Conclusion(
            source=source, metric=self.metric, trials=self._trials, rows=rows, effects=found, notes=self._notes()
        )

    def _notes(self) -> list[str]:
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
        if identity["tiny"]:
            notes.append("These are tiny forms, whose scores say nothing about the real models.")
        if counts["failed"]:
            notes.append("Failed trials are never ranked. Their logs are in logs/, and --retry runs them again.")
        return notes
