"""The intervals, on made-up results in which the true effect is known."""

import numpy as np
import pytest
from scipy import stats

from zoo.sweeps.effects import estimate

PHOTOS, REPEATS = 150, 1500


def made_up(chance, effect, pairs, seeds, seed_spread):
    """Photos differ in difficulty and in how much the part helps; each trial has its own luck, and each seed too."""
    questions = chance.integers(1, 8, PHOTOS)
    ease, suits = chance.uniform(0.3, 0.6, PHOTOS), chance.uniform(-0.1, 0.1, PHOTOS)
    luck = chance.normal(0, seed_spread / 100, (2, pairs, seeds, 1)) + chance.normal(0, 0.01, (seeds, 1))
    rates = ease + luck + chance.uniform(-0.05, 0.05, (pairs, 1, 1))
    rates[1] += effect / 100 + suits
    sums = 100 * chance.binomial(questions, rates.clip(0, 1))
    return list(sums[1] - sums[0]), questions


@pytest.mark.parametrize("effect", [0, 3])
@pytest.mark.parametrize(
    ("pairs", "seeds", "seed_spread"), [(4, 2, 0), (4, 2, 1), (4, 2, 5), (1, 3, 1), (1, 5, 4), (8, 3, 2)]
)
def test_the_interval_covers_the_truth_about_95_times_in_100(effect, pairs, seeds, seed_spread):
    """With no effect, a miss is a false claim of one."""
    chance = np.random.default_rng(effect)
    intervals = [estimate(*made_up(chance, effect, pairs, seeds, seed_spread))[1] for _ in range(REPEATS)]
    assert 0.925 <= np.mean([low <= effect <= high for low, high in intervals]) <= 0.98


def test_with_one_seed_it_is_students_interval_over_photos():
    differences = np.random.default_rng(0).normal(2, 10, 40)
    points, interval = estimate([differences[None]], np.ones(40))
    assert (points, *interval) == pytest.approx(
        (differences.mean(), *stats.ttest_1samp(differences, 0).confidence_interval())
    )


def test_where_photos_agree_it_is_students_interval_over_seeds():
    differences = np.array([1.0, 4.0, 2.5])
    _, interval = estimate([differences[:, None] * np.ones(30)], np.ones(30))
    assert interval == pytest.approx(tuple(stats.ttest_1samp(differences, 0).confidence_interval()))
