"""The checks, in the order in which a failure is best read."""

from zoo.testing.checks import declarations, independence, learning, placement, sequence
from zoo.testing.checks.base import Check

CHECKS = [
    value
    for module in (declarations, independence, sequence, placement, learning)
    for value in vars(module).values()
    if isinstance(value, Check)
]
