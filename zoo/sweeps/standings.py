"""A sweep's rows on one of its test sets."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from zoo.evaluation.ranking import Ranking
from zoo.sweeps.cells import Cells, Column, Place, is_whole
from zoo.sweeps.effects import Effect, Sums, effects
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.leaderboard import Row, rank, row_key
from zoo.sweeps.presenting import Score
from zoo.sweeps.scoring import Scored, score_trials
from zoo.sweeps.trial import Trial


class Standings:
    """Scores the trials from their evaluations, which `where` finds by a trial's id, and compares them."""

    def __init__(
        self, label: str, trials: Sequence[Trial], ranking: Ranking, where: Callable[[str], Path] | None
    ) -> None:
        self.scored = scored = (
            score_trials(where, trials, ranking) if where else Scored(trials=[*trials], figure=ranking.name)
        )
        self.label, self.ranking, self._where = label or scored.figure, ranking, where
        self.rows = rank(scored.trials, scored.figure, lower_is_better=ranking.lower_is_better)
        self._by_key = {row.key: row for row in self.rows}
        self._sums = Sums(scored.sums, scored.questions, ranking.percent, label, ranking.lower_is_better)
        self.effects = effects(self.rows, self._sums)

    @classmethod
    def further(cls, folder: SweepFolder, column: Column, trials: Sequence[Trial], metric: str | None) -> "Standings":
        """Return them on a test set after the first, where each finished trial has a benchmark's cell."""
        found = {trial.id: Cells(folder.path).outcome(Place(trial.id, column)) for trial in trials}

        def there(trial: Trial) -> Trial:
            status = found[trial.id].status if trial.status == "done" else "skipped"
            lost = status == "done" and not is_whole(folder.path / found[trial.id].folder)
            return trial.becomes("waiting" if status == "begun" or lost else status, found[trial.id].reason)

        ranking = Ranking(metric or column.metric)
        return cls(column.label, list(map(there, trials)), ranking, lambda id: folder.path / found[id].folder)

    def row(self, like: Row) -> Row | None:
        return self._by_key.get(like.key)

    def versus(self, baseline: Row) -> dict[Row, Effect]:
        """Return each other row's difference from the baseline, seed by seed."""
        if (own := self.row(baseline)) is None:
            return {}
        names = {"factor": "model", "against": own.label}
        found = {row: self._sums.between([(row, own)], level=row.label, **names) for row in self.rows if row is not own}
        return {row: effect for row, effect in found.items() if effect}

    def score(self, like: Row, versus: Mapping[Row, Effect], baseline: Row | None) -> Score:
        if (row := self.row(like)) is None:
            failed = any(each.status == "failed" and row_key(each) == like.key for each in self.scored.trials)
            return Score(absent="failed" if failed else "waiting")
        report = self._where(row.trials[0].id) / "report.html" if self._where else None
        return Score(
            value=row.mean, margin=row.spread, report=report, versus=versus.get(row), is_baseline=like is baseline
        )
