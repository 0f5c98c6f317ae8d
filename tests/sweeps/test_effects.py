"""The intervals, on made-up results in which the true effect is known."""

import numpy as np
import pytest
from scipy import stats

from zoo.sweeps.effects import estimate

REPEATS = 500


def made_up(chance, effect, seeds, spread, shared, photos=100):
    """`seeds` holds each pair's count. Of the variance of a trial's luck, a part's trials of one seed have `shared`."""
    questions, shape = chance.integers(1, 8, photos), (2, len(seeds), max(seeds), 1)
    ease, suits = chance.uniform(0.3, 0.6, photos), chance.uniform(-0.1, 0.1, photos)
    luck = (1 - shared) ** 0.5 * chance.normal(size=shape) + shared**0.5 * chance.normal(size=(2, 1, max(seeds), 1))
    rates = ease + luck * spread / 100 + chance.uniform(-0.05, 0.05, (len(seeds), 1, 1))
    rates[1] += effect / 100 + suits
    sums = 100 * chance.binomial(questions, rates.clip(0, 1))
    return [dict(enumerate(pair[:count])) for pair, count in zip(sums[1] - sums[0], seeds, strict=True)], questions


@pytest.mark.parametrize(
    ("seeds", "spread", "shared"),
    [
        ([3] * 4, 4, 0.5),
        ([3] * 8, 2, 0.5),
        ([2] * 4, 5, 1),
        ([1, 2, 5, 5], 5, 0.9),
        ([5] * 4, 0, 0),
        ([3], 4, 0),
    ],
)
def test_the_interval_covers_the_truth_93_times_in_100_or_more(seeds, spread, shared):
    chance = np.random.default_rng(0)
    intervals = [estimate(*made_up(chance, 3, seeds, spread, shared), largest=100)[1] for _ in range(REPEATS)]
    assert 0.93 <= np.mean([low <= 3 <= high for low, high in intervals]) <= 0.995


def test_it_covers_where_few_of_30_photos_differ():
    chance, questions = np.random.default_rng(0), np.ones(30, int)
    draws = (100.0 * (chance.random(30) < 0.02) for _ in range(REPEATS))
    intervals = [estimate([{0: sums, 1: sums, 2: sums}], questions, largest=100)[1] for sums in draws]
    assert np.mean([low <= 2 <= high for low, high in intervals]) >= 0.93


def test_with_one_seed_it_is_students_interval_over_photos():
    differences = np.random.default_rng(0).normal(2, 10, 40)
    points, interval = estimate([{0: differences}], np.ones(40, int))
    assert (points, *interval) == pytest.approx(
        (differences.mean(), *stats.ttest_1samp(differences, 0).confidence_interval())
    )


def test_where_photos_agree_it_is_students_interval_over_seeds_however_many_pairs_share_them():
    differences = np.array([1.0, 4.0, 2.5])
    _, interval = estimate([dict(enumerate(differences[:, None] * np.ones(30)))] * 4, np.ones(30, int))
    assert interval == pytest.approx(tuple(stats.ttest_1samp(differences, 0).confidence_interval()))
