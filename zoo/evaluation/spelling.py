"""How figures are written for people, on the terminal and on the page alike."""

import math
from collections.abc import Sequence

from zoo.evaluation.measuring import ACCURACIES

BASELINE_TITLES = {
    "prior": "question prior",
    "shuffled": "shuffled photos",
    "ceiling": "answer list's ceiling",
}


def digits(figure: str) -> int:
    return 2 if figure in ACCURACIES else 3


def number(value: float | None, digits: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return "undefined"
    return f"{value:,}" if isinstance(value, int) else f"{value:.{digits}f}"


def span(interval: Sequence[float] | None, digits: int = 2) -> str:
    return f"{interval[0]:.{digits}f} to {interval[1]:.{digits}f}" if interval else ""
