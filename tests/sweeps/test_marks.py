"""How often a table carries a mark where nothing differs. Run as a script, it simulates 2,000 tables of each kind."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from zoo.sweeps.effects import Effect, Sums, corrected, effects
from zoo.sweeps.leaderboard import rank
from zoo.sweeps.trial import Trial

NAMES = {"factor": "model", "level": "a", "against": "b"}


def answers(chance, count, photos, luck=0):
    """Summed scores of `count` equally good models. Photos differ in ease, and each suits some models more."""
    questions, ease = chance.integers(1, 8, photos), chance.uniform(0.25, 0.75, photos)
    rates = ease + chance.uniform(-0.2, 0.2, (count, photos)) + luck
    return 100.0 * chance.binomial(questions, rates.clip(0, 1)), questions


def benchmark_tables(chance, models, sets, photos):
    family = []
    for _ in range(sets):
        (first, *others), questions = answers(chance, models, photos)
        sums = Sums({}, questions, True, "")
        family += [sums.effect([{0: each - first}], seeded=True, **NAMES) for each in others]
    return [family]


@cache
def trials_of(seeds):
    grid = [{"image": i, "text": "t", "fusion": f, "head": "h"} for i in "ab" for f in "xyz"]
    done = {"settings": {}, "status": "done", "metrics": {"m": 0}}
    return [Trial(id=f"{p}{s}", parts=p, qualified=str(p), seed=s, **done) for p in grid for s in range(seeds)]


def sweep_tables(chance, seeds, sets, photos, spread=0.03):
    """Half the variance of a trial's luck is shared by those with its image encoder and seed. It holds on every set."""
    trials, of_parts, of_rows = trials_of(seeds), [], []
    luck = spread * 0.5**0.5 * (chance.normal(size=(2, 3, seeds)) + chance.normal(size=(2, 1, seeds)))
    first, *others = rows = rank(trials, "m")
    for _ in range(sets):
        scores, questions = answers(chance, len(trials), photos, luck.reshape(-1, 1))
        sums = Sums({trial.id: each for trial, each in zip(trials, scores, strict=True)}, questions, True, "")
        of_parts += effects(rows, sums)
        of_rows += [sums.between([(row, first)], **NAMES) for row in others]
    return [of_parts, of_rows]


def marked(simulate, repeats, *design):
    """For each table of a design, the share of its simulations with a mark; and the same without any correction."""
    chance = np.random.default_rng(0)
    runs = [list(map(corrected, simulate(chance, *design))) for _ in range(repeats)]
    found = [[[any(getattr(e, rule) for e in table) for table in run] for run in runs] for rule in RULES]
    return np.mean(found, axis=1)


RULES = "significant", "detected"


@pytest.mark.parametrize(
    ("simulate", "repeats", "design"), [(benchmark_tables, 400, (4, 2, 60)), (sweep_tables, 150, (3, 1, 60))]
)
def test_under_6_tables_in_100_carry_a_mark_where_nothing_differs(simulate, repeats, design):
    with_holm, without = marked(simulate, repeats, *design)
    assert max(with_holm) < 0.06 < max(without)


def test_p_is_students_over_photos_or_over_seeds():
    differences, seeds = np.random.default_rng(0).normal(3, 10, 40), np.array([1.0, 4.0, 2.5])
    sums = Sums({}, np.ones(40, int), True, "")
    assert sums.effect([{0: differences}], seeded=True, **NAMES).p == pytest.approx(
        stats.ttest_1samp(differences, 0)[1]
    )
    by_seed = [dict(enumerate(seeds[:, None] * np.ones(40)))]
    assert sums.effect(by_seed, seeded=True, **NAMES).p == pytest.approx(stats.ttest_1samp(seeds, 0)[1])


def test_holms_correction_steps_down_and_passes_over_what_was_not_tested():
    family = [
        Effect(**NAMES, points=1, interval=None, pairs=1, seeded=True, p=p) for p in (0.01, 0.04, None, 0.03, 0.005)
    ]
    assert [each.corrected_p for each in corrected(family)] == pytest.approx([0.03, 0.06, None, 0.06, 0.02])


if __name__ == "__main__":
    for each in [(2, 1, 100), (5, 3, 100)]:
        print("models, benchmarks, photos:", each, marked(benchmark_tables, 2000, *each).tolist())
    for each in [(2, 1, 100), (3, 2, 100)]:
        print("seeds, test sets, photos:", each, marked(sweep_tables, 2000, *each).tolist())
