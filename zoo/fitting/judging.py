"""Scoring and comparing answers to the held-out questions, of which a slow model may have given only some."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from zoo.data.examples import Dataset
from zoo.data.groups import groups_of
from zoo.evaluation.intervals import Interval, paired_interval
from zoo.evaluation.ranking import Ranking
from zoo.evaluation.report import Prediction, nested
from zoo.evaluation.scoresheet import Scoresheet

Replies = Mapping[str, str]
"""A model's reply to each question, by the question's id."""
ENOUGH_PHOTOS = 20
"""With fewer independent photos, a difference between two models is mostly luck."""


def replies_of(predictions: Iterable[Prediction]) -> dict[str, str]:
    return {str(each.id): each.text for one in predictions for each in (one, *one.rotations)}


class Judge:
    def __init__(self, val: Dataset, ranking: Ranking) -> None:
        self.val, self.ranking, self.figure, self.groups = val, ranking, ranking.figure(val), groups_of(val)
        self._values: dict[tuple[tuple[str, str], ...], np.ndarray] = {}

    def sheet(self, replies: Replies) -> Scoresheet:
        rows = self.val.subset(each for each in self.val if str(each.id) in replies)
        flat = [Prediction(example=each, text=replies[str(each.id)]) for each in rows.with_rotations()]
        return self.ranking.scoresheet(nested(flat, len(rows)))

    def metrics(self, replies: Replies) -> dict[str, float]:
        summary = (sheet := self.sheet(replies)).overall(self.ranking.name)
        return {name: summary[name] for name in sheet.metric_of}

    def score(self, replies: Replies) -> dict[str, Any]:
        """Return the `score`, its `interval`, the `accuracy`, and how many `questions` they rest on."""
        summary = self.sheet(replies).overall(self.ranking.name)
        ends = summary["intervals"].get(self.figure)
        figures = {"accuracy": summary["accuracy"], "score": summary[self.figure], "interval": ends and list(ends)}
        return figures | {"questions": summary["count"]}

    def lead(self, first: Replies, second: Replies) -> tuple[float, Interval | None]:
        """Return how much better `first` is on the questions that both answered, with a 95% interval."""
        shared = first.keys() & second.keys()
        gains = (self._each(first, shared) - self._each(second, shared)) * (-1 if self.ranking.lower_is_better else 1)
        if not np.isfinite(gains).any():
            return 0.0, None
        groups = self.groups[[str(each.id) in shared for each in self.val]]
        # Over a few photos, a model that happens to win them all would seem to win for certain.
        largest = 100 * (self.ranking.percent and len(groups) < len(self.groups))
        return float(np.nanmean(gains)), paired_interval(gains, groups, largest=largest)

    def leads(self, first: Replies, second: Replies, *, errors: float) -> bool:
        """Say whether `first` is better by more than this many standard errors."""
        gain, ends = self.lead(first, second)
        return gain > (errors * (ends[1] - ends[0]) / 4 if ends else 0)

    def photos(self, replies: Replies) -> int:
        """Count the independent photos that the replies are about."""
        return len({group for each, group in zip(self.val, self.groups, strict=True) if str(each.id) in replies})

    def _each(self, replies: Replies, ids: Collection[str]) -> np.ndarray:
        key = tuple(each for each in replies.items() if each[0] in ids)
        if key not in self._values:
            self._values[key] = self.sheet(dict(key)).values(self.figure) if key else np.zeros(0)
        return self._values[key]
