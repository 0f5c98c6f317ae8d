"""How well confidence predicts accuracy: calibration error, and accuracy against the share answered."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from typing import Any

import numpy as np

from zoo.data.examples import Example, photos_of
from zoo.data.groups import content_hash
from zoo.data.identity import json_digest
from zoo.evaluation.intervals import interval
from zoo.evaluation.report import Prediction
from zoo.inference.calibration import Calibration

BINS = 10
FEWEST_QUESTIONS, FEWEST_GROUPS = 50, 10
"""To fit a calibration on."""
_FOLDS = 5
_SHARES = np.arange(1, 21) / 20


def reliability(
    predictions: Sequence[Prediction],
    accuracies: Sequence[float],
    groups: np.ndarray,
    calibrations: Sequence[Calibration] = (),
) -> dict[str, Any]:
    """Compute `Report.calibration`, from calibrated confidences where there are any, as `min_confidence` does."""
    raw = np.array([prediction.confidence for prediction in predictions], dtype=float)
    if not np.isfinite(raw).all():
        return {}
    calibrated = np.array([prediction.calibrated for prediction in predictions], dtype=float)
    sure, right = np.where(np.isfinite(calibrated), calibrated, raw), np.asarray(accuracies) / 100
    return {
        "error": calibration_error(sure, right),
        "raw_error": calibration_error(raw, right),
        "calibrated": int(np.isfinite(calibrated).sum()),
        "fitted_here": any(
            each.fitted_on == questions_digest([p.example for p in predictions], choices=each.choices)
            for each in calibrations
            if each.fitted_on
            and any(p.calibrated is not None and bool(p.example.choices) == each.choices for p in predictions)
        ),
        "bins": [
            {"confidence": float(sure[held].mean()), **_accuracy(right[held])}
            for held in (_bins(sure) == number for number in range(BINS))
            if held.any()
        ],
        "coverage": [
            {
                "min_confidence": _short_threshold(least, float(sure[sure < least].max(initial=-1))),
                "answered": 100 * float(np.mean(sure >= least)),
                **_accuracy(right[sure >= least]),
                "interval": interval(100 * right[sure >= least], groups[sure >= least], percent=True),
            }
            for least in sorted(set(np.quantile(sure, 1 - _SHARES, method="inverted_cdf").tolist()))
        ],
    }


def questions_digest(examples: Sequence[Example], *, choices: bool) -> str:
    """Return a digest of the multiple-choice questions, or of the open ones, that ignores their order and ids."""
    own = [each for each in examples if bool(each.choices) == choices]
    hashes = {key: content_hash(photo) for key, photo in photos_of(own).items()}
    return json_digest(sorted([each.question, *(hashes[photo.key] for photo in each.photos)] for each in own))


def helpful_calibration(sure: np.ndarray, right: np.ndarray, groups: np.ndarray) -> tuple[Calibration | None, float]:
    """Fit a calibration, and return it only if it clearly helps on groups that it was not fitted on.

    With it comes the calibration error of those out-of-fold answers. `sure` and `right` lie in 0..1.
    """
    numbers, folds = np.unique(groups, return_inverse=True)
    if len(sure) < FEWEST_QUESTIONS or len(numbers) < FEWEST_GROUPS:
        return None, calibration_error(sure, right) if len(sure) else np.nan
    calibrated = np.empty_like(sure)
    for held in (folds % _FOLDS == fold for fold in range(_FOLDS)):
        calibrated[held] = list(map(Calibration.fit(sure[~held], right[~held]), sure[held]))
    gain = interval(np.square(sure - right) - np.square(calibrated - right), groups)  # in the Brier score
    error = calibration_error(calibrated, right)
    helps = gain is not None and gain[0] > 0 and error < calibration_error(sure, right)
    return Calibration.fit(sure, right) if helps else None, error


def calibration_error(confidences: np.ndarray, scores: np.ndarray) -> float:
    """Return the expected calibration error (Naeini et al. 2015) over equal-width bins. Both arguments lie in 0..1."""
    return float(np.abs(np.bincount(_bins(confidences), weights=confidences - scores)).sum() / len(scores))


def _short_threshold(least: float, below: float) -> float:
    """Round a threshold down to the fewest digits that still exclude `below`, so that it selects the same answers."""
    floors = (float(Decimal(repr(least)).quantize(Decimal(10) ** -places, ROUND_FLOOR)) for places in range(2, 18))
    return next((floor for floor in floors if floor > below), least)


def _bins(confidences: np.ndarray) -> np.ndarray:
    return np.clip((confidences * BINS).astype(int), 0, BINS - 1)


def _accuracy(scores: np.ndarray) -> dict[str, float]:
    return {"accuracy": 100 * float(scores.mean()), "count": len(scores)}
