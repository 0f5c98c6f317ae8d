"""Which rows make up each step. It follows from the seed alone, so a resumed run needs only a step count."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from zoo.data.examples import Example
from zoo.training.settings import Settings

_STEPS_IN_A_POOL = 50


def with_targets(data: Sequence[Example], settings: Settings) -> list[Example]:
    """The training rows, each with the answers that it may be taught."""
    if settings.target == "commonest":
        return [replace(example, answers=(example.answer,)) for example in data]
    if settings.target == "longest":
        return [
            replace(example, answers=(answer,))
            for example in data
            for answer in sorted(example.answers, key=lambda each: -len(each.split()))[: settings.longest]
        ]
    return list(data)


def epoch_size(rows: Sequence[Example]) -> int:
    """Count the rows of an epoch, with their repeats."""
    return sum(_quotas(rows).values())


def epoch_steps(
    rows: Sequence[Example], length: Callable[[Example], int], settings: Settings, epoch: int
) -> list[list[Example]]:
    """Shuffled steps of rows that are alike in length, so that next to nothing is padding."""
    chance, size = random.Random(f"{settings.seed}/{epoch}"), settings.rows_per_step
    rows = _repeated(rows, chance)
    if settings.target == "random":
        rows = [replace(example, answers=(chance.choice(example.answers),)) for example in rows]
    shuffled = chance.sample(rows, len(rows))
    steps = []
    for start in range(0, len(rows), size * _STEPS_IN_A_POOL):
        pool = sorted(shuffled[start : start + size * _STEPS_IN_A_POOL], key=length)
        steps += [pool[first : first + size] for first in range(0, len(pool), size)]
    chance.shuffle(steps)
    return steps


def _quotas(rows: Sequence[Example]) -> dict[float, int]:
    """Return how many places in an epoch the rows of each weight have between them."""
    return {weight: max(1, round(weight * count)) for weight, count in Counter(row.weight for row in rows).items()}


def _repeated(rows: Sequence[Example], chance: random.Random) -> list[Example]:
    """Repeat each row as often as its weight says. A fraction is a sample, so that all epochs are of one length."""
    repeated: list[Example] = []
    for weight, quota in _quotas(rows).items():
        alike = [row for row in rows if row.weight == weight]
        times, rest = divmod(quota, len(alike))
        repeated += alike * times + chance.sample(alike, rest)
    return repeated
