"""How well confidence foretells accuracy: calibration error, and accuracy against the share answered."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.evaluation.report import Prediction

BINS = 10
_SHARES = np.arange(1, 21) / 20


def reliability(predictions: Sequence[Prediction], accuracies: Sequence[float]) -> dict[str, Any]:
    """`Report.calibration`. It goes by what `min_confidence` goes by: the calibrated value, where there is one."""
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


def calibration_error(confidences: np.ndarray, scores: np.ndarray) -> float:
    """Expected calibration error (Naeini et al. 2015), over bins of equal width. Both arguments lie in 0..1."""
    return float(np.abs(np.bincount(_bins(confidences), weights=confidences - scores)).sum() / len(scores))


def _bins(confidences: np.ndarray) -> np.ndarray:
    return np.clip((confidences * BINS).astype(int), 0, BINS - 1)


def _accuracy(scores: np.ndarray) -> dict[str, float]:
    return {"accuracy": 100 * float(scores.mean()), "count": len(scores)}
