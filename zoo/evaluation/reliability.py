"""How well confidence foretells accuracy: calibration error, and accuracy against the share answered."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.evaluation.intervals import interval
from zoo.evaluation.report import Prediction
from zoo.inference.calibration import Calibration

BINS = 10
FEWEST_QUESTIONS, FEWEST_GROUPS = 50, 10
"""To fit a calibration on."""
_FOLDS = 5
_SHARES = np.arange(1, 21) / 20


def reliability(predictions: Sequence[Prediction], accuracies: Sequence[float]) -> dict[str, Any]:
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
        "bins": [
            {"confidence": float(sure[held].mean()), **_accuracy(right[held])}
            for held in (_bins(sure) == number for number in range(BINS))
            if held.any()
        ],
        "coverage": [
            {
                "min_confidence": least,
                "answered": 100 * float(np.mean(sure >= least)),
                **_accuracy(right[sure >= least]),
            }
            for least in sorted(set(np.quantile(sure, 1 - _SHARES, method="inverted_cdf").tolist()))
        ],
    }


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


def _bins(confidences: np.ndarray) -> np.ndarray:
    return np.clip((confidences * BINS).astype(int), 0, BINS - 1)


def _accuracy(scores: np.ndarray) -> dict[str, float]:
    return {"accuracy": 100 * float(scores.mean()), "count": len(scores)}
