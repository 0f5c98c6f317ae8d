"""What a check is, and the comparisons that checks share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from zoo.catalog.entry import SLOTS
from zoo.testing.probe import Outputs
from zoo.testing.subject import Subject

TOLERANCE = 2e-4
"""Relative to an output's largest value: room for float32 sums taken in another order."""
NAMES: set[str] = set()
"""Of all the checks that have been declared."""


class Mismatch(Exception):
    """What came, in place of what a check expects."""


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    expects: str
    cause: str
    kinds: tuple[str, ...]
    when: Callable[[Subject], bool]
    run: Callable[[Subject], None]


def check(
    *kinds: str, cause: str, when: Callable[[Subject], bool] = lambda subject: True, gradients: bool = False
) -> Callable[[Callable[[Subject], None]], Check]:
    """The function's name is the check's, and its docstring is what the check expects."""

    def declare(function: Callable[[Subject], None]) -> Check:
        def run(subject: Subject) -> None:
            with torch.set_grad_enabled(gradients):
                function(subject)

        name, expects = function.__name__.replace("_", "-"), " ".join((function.__doc__ or "").split())
        NAMES.add(name)
        return Check(name=name, expects=expects, cause=cause, kinds=kinds or SLOTS, when=when, run=run)

    return declare


def require(holds: object, came: str) -> None:
    if not holds:
        raise Mismatch(came)


def difference(before: Outputs, after: Outputs) -> str | None:
    """The first of `before`'s outputs that `after` does not match, in words."""
    for name, rows in before.items():
        for row, (old, new) in enumerate(zip(rows, after[name], strict=True)):
            if old.shape != new.shape:
                return f"the shape of {name} went from {list(old.shape)} to {list(new.shape)} in row {row}"
            gap, size = (float(each.abs().nan_to_num(torch.inf).max()) for each in (_gap(old, new), _finite(old)))
            if gap > TOLERANCE * max(size, 0.1):
                return f"{name} moved by {gap:.3g} in row {row}, where its values reach {size:.3g}"
    return None


def require_same(before: Outputs, after: Outputs, change: str) -> None:
    if found := difference(before, after):
        raise Mismatch(f"{change}, {found}")


def _gap(old: Tensor, new: Tensor) -> Tensor:
    return torch.where(old == new, 0, old.float() - new.float())  # a banned token's logit may be -inf in both


def _finite(values: Tensor) -> Tensor:
    return values.float().nan_to_num(0, 0, 0)
