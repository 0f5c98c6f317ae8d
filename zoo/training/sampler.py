"""Which rows make up each step. It follows from the seed alone, so a resumed run needs only a step count."""

import random
from collections import Counter, defaultdict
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
    rows: Sequence[Example], length: Callable[[Example], int], settings: Settings, epoch: int, *, by_photo: bool = False
) -> list[list[Example]]:
    """Return shuffled steps of rows that are alike in length, so that next to nothing is padding.

    With `by_photo`, a few rows about one photo stay together.
    """
    chance, size = random.Random(f"{settings.seed}/{epoch}"), settings.rows_per_step
    rows = _repeated(rows, chance)
    if settings.target == "random":
        rows = [replace(example, answers=(chance.choice(example.answers),)) for example in rows]
    shuffled = chance.sample(rows, len(rows))
    together = min(settings.rows_per_photo, size // 2) if by_photo else 1
    groups = _grouped(shuffled, together, chance) if together > 1 else [[row] for row in shuffled]
    pools = (
        groups[start : start + size * _STEPS_IN_A_POOL] for start in range(0, len(groups), size * _STEPS_IN_A_POOL)
    )
    ordered = [
        row for pool in pools for group in sorted(pool, key=lambda rows: max(map(length, rows))) for row in group
    ]
    steps = [ordered[first : first + size] for first in range(0, len(ordered), size)]
    chance.shuffle(steps)
    return steps


def _grouped(rows: Sequence[Example], most: int, chance: random.Random) -> list[list[Example]]:
    """Return shuffled groups of up to `most` rows about one photo."""
    of_photo: dict[object, list[Example]] = defaultdict(list)
    for place, row in enumerate(rows):
        of_photo[row.photo_key if len(row.photos) == 1 and not row.history else place].append(row)
    groups = [own[start : start + most] for own in of_photo.values() for start in range(0, len(own), most)]
    return chance.sample(groups, len(groups))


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
