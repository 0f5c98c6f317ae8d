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
    "chance": "This is the expected accuracy of a choice made at random.",
    "prior": "This ignores the photo, and gives the commonest training answer for the question's first two words.",
    "shuffled": "This is the same model's accuracy when each question comes with the wrong photo.",
    "ceiling": "This is the highest accuracy that the model's fixed list of answers allows. "
    "Any multiple-choice question counts as answerable.",
}


def calibration_note(calibration: Mapping[str, Any]) -> str:
    start = f"Calibration error, the mean gap between confidence and accuracy, is {calibration['error']:.3f}"
    if not calibration["calibrated"]:
        return f"{start}. The model has no calibration for these questions; the command zoo calibrate fits one."
    caveat = (
        "The calibration was fitted on these same questions, so expect a larger error on new ones."
        if calibration["fitted_here"]
        else "The first figure is too low if any of these questions were used to fit the calibration."
    )
    return f"{start} with the model's calibration, and {calibration['raw_error']:.3f} without. {caveat}"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as "1 photo" or "1,200 photos"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def digits(figure: str) -> int:
    return 2 if figure in (*ACCURACIES, "circular") else 3


def number(value: float | None, digits: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return "undefined"
    return f"{value:,}" if isinstance(value, int) else f"{value:.{digits}f}"


def span(interval: Sequence[float] | None, digits: int = 2) -> str:
    return f"{interval[0]:.{digits}f} to {interval[1]:.{digits}f}" if interval else ""
