"""The effect of a part or a setting over matched trials, with an interval that reflects seeds and photos."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from zoo.sweeps.leaderboard import Row
from zoo.sweeps.trial import Trial

_MOST_FOR_ALL_PAIRS = 5


@dataclass(frozen=True, kw_only=True)
class Effect:
    """How many points `level` scores above `against`, where all else is equal."""

    factor: str
    level: str
    against: str
    points: float
    interval: tuple[float, float] | None
    pairs: int
    """Pairs of models that differ in nothing else."""
    seeded: bool
    """False where no pair shares two seeds, so that the interval can reflect only the photos."""

    @property
    def detected(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    @property
    def sentence(self) -> str:
        basis = f"{self.pairs:,} matched pair{'s' * (self.pairs > 1)}"
        if self.interval is None:
            return f"{self.level} and {self.against} cannot be compared on a single photo."
        if not self.seeded:
            basis += "; with one seed the interval leaves out luck in training"
        better, worse, sign = (self.level, self.against, 1) if self.points >= 0 else (self.against, self.level, -1)
        low, high = sorted(sign * end for end in self.interval)
        size, span = abs(self.points), f"95% interval {low:+.1f} to {high:+.1f}; {basis}"
        if self.detected:
            return f"{better} scores {size:.1f} points above {worse} ({span})."
        return f"There is no detectable difference between {better} and {worse} ({size:+.1f}; {span})."


def effects(rows: Sequence[Row], sums: Callable[[Trial], np.ndarray], questions: np.ndarray) -> list[Effect]:
    """`sums` gives a trial's summed score for each photo, and `questions` how many each photo has."""
    found = []
    for factor in rows[0].factors:
        # What a fusion does for a model that has no photo says little of the fusion.
        able = [row for row in rows if factor == "image" or not row.blind] or rows
        by_level: dict[str, dict[tuple[object, ...], Row]] = defaultdict(dict)
        for row in sorted(able, key=lambda row: (not row.blind, row.trials[0].order)):
            by_level[row.factors[factor]][row.apart_from(factor)] = row
        for against, level in _comparisons(list(by_level)):
            pairs = [(row, by_level[against][key]) for key, row in by_level[level].items() if key in by_level[against]]
            if differences := list(_differences(pairs, sums)):
                points, interval = estimate(differences, questions)
                seeded = any(len(each) > 1 for each in differences)
                names = {"factor": factor, "level": level, "against": against}
                found.append(Effect(**names, points=points, interval=interval, pairs=len(differences), seeded=seeded))
    return found


def estimate(differences: Sequence[np.ndarray], questions: np.ndarray) -> tuple[float, tuple[float, float] | None]:
    """The mean difference and its 95% interval, from [seeds, photos] summed differences for each matched pair.

    Seeds and photos are crossed random effects. The variance between photos and that between seeds each hold
    their interaction, so it is taken off once. The degrees of freedom are Satterthwaite's.
    """
    from scipy.special import stdtrit

    photos, total = len(questions), questions.sum()

    def between_photos(sums: np.ndarray) -> float:
        """The cluster-robust variance of the mean score, summed over any rows."""
        residuals = sums - sums.sum(-1, keepdims=True) / total * questions
        return photos / (photos - 1) * float(np.square(residuals).sum()) / total**2

    overall = np.mean([each.mean(0) for each in differences], axis=0)
    points = float(overall.sum() / total)
    if photos < 2:
        return points, None
    terms = [(between_photos(overall), photos - 1)]
    variance = terms[0][0]
    if spare := sum(len(each) - 1 for each in differences):
        deviations = np.concatenate([each - each.mean(0) for each in differences])
        weight = sum(1 / len(each) for each in differences) / len(differences) ** 2 / spare
        seeds = weight * float(np.square(deviations.sum(1) / total).sum())
        variance += max(seeds - weight * between_photos(deviations), 0)
        terms.append((seeds, spare))
    if not variance:
        return points, (points, points)
    freedom = max(variance**2 / sum(term**2 / count for term, count in terms), min(count for _, count in terms))
    reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return points, (points - reach, points + reach)


def _comparisons(levels: Sequence[str]) -> list[tuple[str, str]]:
    """Against the level that was listed first, never against one that the scores chose."""
    return list(combinations(levels, 2))[: None if len(levels) <= _MOST_FOR_ALL_PAIRS else len(levels) - 1]


def _differences(pairs: Sequence[tuple[Row, Row]], sums: Callable[[Trial], np.ndarray]) -> Iterator[np.ndarray]:
    """Seed against the same seed: two such trials saw their rows in much the same order."""
    for row, other in pairs:
        others = {trial.seed: trial for trial in other.trials}
        if shared := [sums(trial) - sums(others[trial.seed]) for trial in row.trials if trial.seed in others]:
            yield np.stack(shared)
