"""Scoring trials from their stored predictions, so that one table follows one rule and may use any metric."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.evaluation.intervals import clusters_of
from zoo.evaluation.measuring import ACCURACIES, metrics_named
from zoo.evaluation.ranking import Ranking
from zoo.evaluation.scoresheet import Scoresheet, answer_types
from zoo.evaluation.storing import load_stored
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.questions import Questions, examples_beside
from zoo.sweeps.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Scored:
    """A sweep's trials, all under today's rule."""

    trials: Sequence[Trial]
    figure: str
    """The key of their `metrics` that ranks them."""
    sums: dict[str, np.ndarray]
    """For each finished trial, by its id: the summed score of each photo."""
    questions: np.ndarray
    """How many questions each of those sums covers."""
    notes: Sequence[str] = ()


class Scorer:
    """A trial's own record serves where it is current. Otherwise its predictions are scored again."""

    def __init__(self, folder: SweepFolder) -> None:
        self.folder, self.questions = folder, Questions(folder)

    def score(self, trials: Sequence[Trial], ranking: Ranking) -> Scored:
        done = [trial for trial in trials if trial.status == "done"]
        if not done:
            return Scored(trials=trials, figure=ranking.name, sums={}, questions=np.zeros(0))
        scored = self._by_accuracy(done, ranking) if ranking.name in ACCURACIES else self._by_other(done, ranking)
        now = {trial.id: trial for trial in scored.trials}
        notes = list(scored.notes)
        if changed := sum(_accuracies_differ(trial, now[trial.id]) for trial in done):
            notes.append(f"Rescoring under today's rule changed the scores of {changed:,} of {len(done):,} trials.")
        merged = [now.get(trial.id, trial) for trial in trials]
        return Scored(trials=merged, figure=scored.figure, sums=scored.sums, questions=scored.questions, notes=notes)

    def is_current(self, trial: Trial) -> bool:
        return trial.scoring is not None and trial.scoring == (self.questions.scoring or trial.scoring)

    def rescore(self, trial: Trial, ranking: Ranking | None = None) -> tuple[Trial, dict[str, list[float]], np.ndarray]:
        """The trial with fresh figures, each question's scores, and each question's photo."""
        texts, examples = self._answered(trial)
        sheet = Scoresheet(
            texts, examples, metrics_named(ACCURACIES) | ({ranking.name: ranking.metric} if ranking else {})
        )
        summary, scores = sheet.summary(), sheet.scores()
        own = list(scores)
        if ranking:
            figure = sheet.first_figure(ranking.name)
            scores[figure] = sheet.values(figure).tolist()
        by_type = sheet.summaries(answer_types(examples), recount=False)
        found = {
            "metrics": trial.metrics | defined(summary, scores),
            "interval": summary["intervals"].get("accuracy"),
            "by_type": {label: defined(group, own) for label, group in by_type.items()},
            "scoring": self.questions.scoring,
        }
        if self.questions.scoring is None:  # predictions alone do not say the data's own answer types
            same = ranking is None and not _accuracies_differ(trial, trial.model_copy(update=found))
            found["by_type"] = trial.by_type if same else {}
        return trial.model_copy(update=found), scores, sheet.groups

    def _by_accuracy(self, done: Sequence[Trial], ranking: Ranking) -> Scored:
        trials, sums, kept = [], {}, 0
        for trial in done:
            stored = self._stored_sums(trial, ranking.name)
            if stored is None or not self.is_current(trial):
                try:
                    trial, scores, photos = self.rescore(trial)
                    stored = np.bincount(photos, weights=scores[ranking.name]), np.bincount(photos)
                except ZooError:
                    if stored is None:
                        raise
                    kept += 1
            trials.append(trial)
            sums[trial.id], questions = stored
        note = f"{kept:,} of the trials have lost their predictions, so their scores may follow an older rule."
        return Scored(trials=trials, figure=ranking.name, sums=sums, questions=questions, notes=[note] * (kept > 0))

    def _by_other(self, done: Sequence[Trial], ranking: Ranking) -> Scored:
        """Never from a record: nothing says which version of a plugin's metric made it."""
        _, examples = self._answered(done[0])
        figure, trials, values = ranking.figure(examples), [], {}
        for trial in done:
            trial, scores, photos = self.rescore(trial, ranking)
            trials.append(trial)
            values[trial.id] = np.asarray(scores[figure])
        shared = np.all([np.isfinite(each) for each in values.values()], axis=0)
        if not shared.any():
            raise ZooError(f"No question has a value of {figure} in every trial. Rank by another, with --metric.")
        notes = [
            f"Effects cover the {shared.sum():,} of {len(shared):,} questions where every trial has a value of "
            f"{figure}. Each model's own mean covers those where it has one."
        ] * (not shared.all())
        photos = clusters_of(photos[shared].tolist())
        sums = {id: np.bincount(photos, weights=each[shared]) for id, each in values.items()}
        return Scored(trials=trials, figure=figure, sums=sums, questions=np.bincount(photos), notes=notes)

    def _stored_sums(self, trial: Trial, name: str) -> tuple[np.ndarray, np.ndarray] | None:
        try:
            return self.folder.scores(trial.id, name), self.folder.scores(trial.id, "questions")
        except ZooError:
            return None

    def _answered(self, trial: Trial) -> tuple[list[str], Sequence[Example]]:
        evaluation = self.folder.run(trial.id) / "evaluation"
        try:
            rows = load_stored(evaluation).questions
            texts = [row["prediction"] for row in rows]
            if self.questions.scoring is None:
                return texts, examples_beside(rows)
        except (ZooError, LookupError, TypeError) as error:
            raise ZooError(
                f"Cannot read the predictions in {evaluation}. Delete trials/{trial.id}.json and repeat the sweep, "
                "which evaluates that trial again."
            ) from error
        return texts, self.questions.examples


def defined(figures: Mapping[str, Any], names: Iterable[str]) -> dict[str, float]:
    """JSON has no NaN."""
    return {name: figures[name] for name in names if math.isfinite(figures[name])}


def _accuracies_differ(before: Trial, now: Trial) -> bool:
    return any(not np.isclose(before.metrics[name], now.metrics[name]) for name in ACCURACIES if name in before.metrics)
