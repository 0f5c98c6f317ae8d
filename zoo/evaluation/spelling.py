"""How figures are written for people, on the terminal and on the page alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from zoo.evaluation.measuring import ACCURACIES

BASELINE_TITLES = {
    "chance": "chance",
    "prior": "question prior",
    "shuffled": "shuffled photos",
    "ceiling": "answer list's ceiling",
}
BASELINE_MEANINGS = {
    "chance": "The expected accuracy of a choice made at random.",
    "prior": "The commonest training answer for the question's first two words, without the photo.",
    "shuffled": "The same model, shown another photo of the split.",
    "ceiling": "The best that the model's fixed list of answers allows.",
}


def calibration_note(calibration: Mapping[str, Any]) -> str:
    start = f"Calibration error, the mean gap between confidence and accuracy, is {calibration['error']:.3f}"
    if calibration["calibrated"]:
        return f"{start} with the model's calibration, and {calibration['raw_error']:.3f} without."
    return f"{start}. The model has no calibration for these questions; `zoo calibrate` fits one."


def digits(figure: str) -> int:
    return 2 if figure in (*ACCURACIES, "circular") else 3


def number(value: float | None, digits: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return "undefined"
    return f"{value:,}" if isinstance(value, int) else f"{value:.{digits}f}"


def span(interval: Sequence[float] | None, digits: int = 2) -> str:
    return f"{interval[0]:.{digits}f} to {interval[1]:.{digits}f}" if interval else ""
