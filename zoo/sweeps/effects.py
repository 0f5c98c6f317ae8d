"""The effect of a part or a setting over matched trials, with an interval that reflects seeds and photos."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from zoo.catalog.entry import SLOTS
from zoo.evaluation.intervals import Interval, paired_interval
from zoo.sweeps.leaderboard import Row, label

_MOST_FOR_ALL_PAIRS = 5
_LEVEL, _SMALLEST_P = 0.05, 1e-12
_Levels = dict[str, dict[tuple[object, ...], Row]]
"""For each level of a factor, its rows by all else about them."""
BySeed = Mapping[int, np.ndarray]
"""One matched pair's differences, summed for each photo."""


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
    percent: bool = True
    """Whether the metric runs from 0 to 100."""
    lower_is_better: bool = False
    benchmark: str = ""
    """The test set that it was measured on."""
    p: float | None = None
    """One minus the level of the widest interval that excludes 0. None where the interval leaves out some luck."""
    corrected_p: float | None = None
    """By Holm's method, for all the comparisons in its table."""

    @property
    def detected(self) -> bool:
        """Whether its own interval excludes 0."""
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    @property
    def significant(self) -> bool:
        return self.corrected_p is not None and self.corrected_p < _LEVEL

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "detected": self.detected, "significant": self.significant}

    @property
    def better_first(self) -> "Effect":
        """Return it with the better level first, as sentences and plots give it."""
        if self.points == 0 or (self.points < 0) == self.lower_is_better:
            return self
        interval = self.interval and (-self.interval[1], -self.interval[0])
        return replace(self, level=self.against, against=self.level, points=-self.points, interval=interval)

    @property
    def sentence(self) -> str:
        up, digits = self.better_first, 1 if self.percent else 3
        if up.interval is None:
            return f"{self.level} and {self.against} cannot be compared on a single photo."
        basis = f"{self.pairs:,} matched pair{'s' * (self.pairs > 1)}"
        if not self.seeded:
            basis += "; with one seed the interval ignores variation between seeds, and may be too narrow"
        size, (low, high) = f"{abs(up.points):.{digits}f}", up.interval
        span = f"95% interval {low:+.{digits}f} to {high:+.{digits}f}; {basis}"
        if self.detected:
            doubt = " Among this many comparisons, that may be chance." * (self.seeded and not self.significant)
            side = f"below {up.against}, which is better" if self.lower_is_better else f"above {up.against}"
            return f"{up.level} scores {size}{' points' * self.percent} {side} ({span}).{doubt}"
        return (
            f"There is no detectable difference between {up.level} and {up.against} ({up.points:+.{digits}f}; {span})."
        )


@dataclass(frozen=True)
class Sums:
    """The scores of some trials on one test set, which is all that comparing them takes."""

    of: Mapping[str, np.ndarray]
    """Each trial's summed score for each photo, by its id."""
    questions: np.ndarray
    """How many questions each photo has."""
    percent: bool
    benchmark: str
    lower_is_better: bool = False

    def effect(self, differences: Sequence[BySeed], *, seeded: bool, **names: Any) -> Effect:
        """Return the mean of matched pairs' differences. `names` are its `factor`, `level` and `against`."""
        largest = 100.0 if self.percent else max(float(np.abs(e / self.questions).max()) for e in self.of.values())
        points, reach = _reach(differences, self.questions, largest)
        most = 100.0 if self.percent else math.inf  # two percentages differ by no more
        return Effect(
            **names,
            points=points,
            interval=reach and (max(points - reach(_LEVEL), -most), min(points + reach(_LEVEL), most)),
            p=_p_value(points, reach) if reach and seeded else None,
            pairs=len(differences),
            seeded=seeded,
            percent=self.percent,
            lower_is_better=self.lower_is_better,
            benchmark=self.benchmark,
        )

    def between(self, pairs: Sequence[tuple[Row, Row]], **names: str) -> Effect | None:
        """Return how far each pair's first row scores above its second, or None if no pair shares a seed."""
        if not (differences := list(_differences(pairs, self.of))):
            return None
        return self.effect(differences, seeded=any(len(each) > 1 for each in differences), **names)


def effects(rows: Sequence[Row], sums: Sums) -> list[Effect]:
    """Compare the levels of each factor, over the rows that differ in nothing else."""
    found = []
    for factor, by_level in _factors(rows) if rows else ():
        for against, level in _comparisons(list(by_level)):
            pairs = [(row, by_level[against][key]) for key, row in by_level[level].items() if key in by_level[against]]
            found.append(sums.between(pairs, factor=factor, level=level, against=against))
    return list(filter(None, found))


def corrected(family: Sequence[Effect]) -> list[Effect]:
    """Correct the p-values of one table's comparisons for their number, by Holm's (1979) method."""
    found, highest = list(family), 0.0
    tested = sorted((each.p, place) for place, each in enumerate(family) if each.p is not None)
    for rank, (p, place) in enumerate(tested):
        highest = min(max(highest, p * (len(tested) - rank)), 1.0)
        found[place] = replace(found[place], corrected_p=highest)
    return found


def _factors(rows: Sequence[Row]) -> Iterator[tuple[str, _Levels]]:
    for factor in rows[0].factors:
        by_level: _Levels = defaultdict(dict)
        for row in comparable(rows, [factor]):
            by_level[row.factors[factor]][row.apart_from(factor)] = row
        yield factor, by_level
    yield "recipe", _recipes([row for row in comparable(rows, []) if row.trials[0].recipe])


def _recipes(rows: Sequence[Row]) -> _Levels:
    """Recipes differ in several slots at once, as two VLMs do. They are matched on the settings that were varied."""
    models = {(row.trials[0].recipe, row.trials[0].name, row.trials[0].zero_shot) for row in rows}
    words = Counter(recipe for recipe, *_ in models)
    by_level: _Levels = defaultdict(dict)
    if len(words) > 1 or sum(len({row.factors[slot] for row in rows}) > 1 for slot in SLOTS) > 1:
        for row in rows:
            first = row.trials[0]
            level = first.recipe if first.recipe and words[first.recipe] == 1 else label(first, ())
            by_level[level][tuple(row.factors[key] for key in row.varied)] = row
    return by_level


def comparable(rows: Sequence[Row], factors: Sequence[str]) -> list[Row]:
    """In the order of listing. What a fusion does for a model that has no photo says little of the fusion."""
    able = [row for row in rows if "image" in factors or not row.blind] or rows
    return sorted(able, key=lambda row: (not row.blind, row.trials[0].order))


def estimate(
    differences: Sequence[BySeed], questions: np.ndarray, *, largest: float = 0
) -> tuple[float, Interval | None]:
    """The mean difference over matched pairs, and its 95% interval. `largest` is as `paired_interval` takes it."""
    points, reach = _reach(differences, questions, largest)
    return points, reach and (points - reach(_LEVEL), points + reach(_LEVEL))


def _p_value(points: float, reach: Callable[[float], float]) -> float:
    """Find the level at which the interval just touches 0, so that a mark never contradicts an interval."""
    from scipy.optimize import brentq

    if abs(points) <= reach(1 - 1e-9):
        return 1.0
    if abs(points) >= reach(_SMALLEST_P):
        return _SMALLEST_P
    return math.exp(brentq(lambda log: reach(math.exp(log)) - abs(points), math.log(_SMALLEST_P), -1e-9, xtol=1e-9))


def _reach(
    differences: Sequence[BySeed], questions: np.ndarray, largest: float
) -> tuple[float, Callable[[float], float] | None]:
    """Return the mean difference, and the half-width of its interval as a function of the chance that it misses.

    Seeds and photos are crossed random effects. Pairs that share a seed may share its luck, so a seed is one
    cluster, however many pairs have it. Each variance is weighted by its own Student's t (Banerjee 1961), since
    pooled degrees of freedom cover too seldom with few seeds. Both hold their interaction, which is taken off once.
    """
    from scipy.special import stdtrit

    means = [np.mean(list(pair.values()), axis=0) for pair in differences]
    overall, photos, total = np.mean(means, axis=0), len(questions), questions.sum()
    points = float(overall.sum() / total)
    ends = paired_interval(
        np.repeat(overall / questions, questions), np.repeat(np.arange(photos), questions), largest=largest
    )
    if ends is None:
        return points, None
    variance = ((ends[1] - ends[0]) / 2 / stdtrit(photos - 1, _LEVEL / 2)) ** 2
    seeds, interaction, freedom = 0.0, 0.0, 1.0
    if any(len(pair) > 1 for pair in differences):
        deviations, freedom = _by_seed(differences, means)
        luck = deviations.sum(1, keepdims=True) / total
        interaction = photos / (photos - 1) * np.square(deviations - luck * questions).sum() / total**2
        seeds = np.square(luck).sum()

    def reach(level: float) -> float:
        of_photos, of_seeds = stdtrit([photos - 1, freedom], level / 2) ** 2
        return math.sqrt(of_photos * variance + max(of_seeds * seeds - of_photos * interaction, 0))

    return points, reach


def _by_seed(differences: Sequence[BySeed], means: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
    """Deviations [seeds,photos], scaled so that their squares sum to the mean's variance, and its degrees of freedom.

    With unequal seeds, it assumes that their effects are perfectly correlated.
    """
    places = {seed: place for place, seed in enumerate({seed for pair in differences for seed in pair})}
    deviations, weights = np.zeros((len(places), len(means[0]))), np.zeros(len(places))
    mixing = np.zeros((len(places), len(places)))
    for pair, mean in zip(differences, means, strict=True):
        rows, count = [places[seed] for seed in pair], len(pair)
        weights[rows] += 1 / count / len(differences)
        if count > 1:
            scale = (count * (count - 1)) ** -0.5
            deviations[rows] += scale * (np.stack(list(pair.values())) - mean)
            mixing[np.ix_(rows, rows)] += scale * (np.eye(count) - 1 / count)
    expected = np.square(mixing).sum()
    return deviations * math.sqrt(np.square(weights).sum() / expected), expected**2 / np.square(mixing @ mixing).sum()


def _comparisons(levels: Sequence[str]) -> list[tuple[str, str]]:
    """Against the level that was listed first, never against one that the scores chose."""
    if len(levels) <= _MOST_FOR_ALL_PAIRS:
        return list(combinations(levels, 2))
    return [(levels[0], level) for level in levels[1:]]


def _differences(pairs: Sequence[tuple[Row, Row]], sums: Mapping[str, np.ndarray]) -> Iterator[BySeed]:
    """Seed against the same seed: two such trials saw their rows in much the same order."""
    for row, other in pairs:
        others = {trial.seed: sums[trial.id] for trial in other.trials if trial.id in sums}
        matched = (trial for trial in row.trials if trial.seed in others and trial.id in sums)
        if shared := {trial.seed: sums[trial.id] - others[trial.seed] for trial in matched}:
            yield shared
