"""Which epoch a run keeps, and when it gives up. A small validation set is noisy, so only a clear fall counts."""

import math
from collections.abc import Sequence
from typing import Any

from zoo.training.settings import LOSS, Settings

Epoch = dict[str, Any]
"""A line of a run's history: what one validation found."""


def choosing_metric(epochs: Sequence[Epoch], settings: Settings) -> str:
    """Return what chooses among these epochs. Loss stands in for a default metric that is 0 in all of them."""
    if settings.metric:
        return settings.metric
    metric: str = epochs[-1]["metric"]
    speaks = (each.get("lower_is_better") or each["metrics"].get(metric, 0) > 0 for each in epochs)
    return metric if any(speaks) else LOSS


def kept_epoch(epochs: Sequence[Epoch], settings: Settings) -> Epoch:
    """Return the latest epoch that is within the 95% interval of the best score."""
    if not epochs[-1]["metrics"]:  # a refit has nothing to validate on
        return epochs[-1]
    metric = choosing_metric(epochs, settings)
    _, lowest = max((_standing(epoch, metric) for epoch in epochs), key=lambda standing: standing[0])
    return next(epoch for epoch in reversed(epochs) if _standing(epoch, metric)[0] >= lowest)


def out_of_patience(epochs: Sequence[Epoch], settings: Settings) -> bool:
    if not epochs or settings.patience is None:
        return False
    kept = kept_epoch(epochs, settings)["step"]
    return sum(epoch["step"] > kept for epoch in epochs) >= settings.patience


def _standing(epoch: Epoch, metric: str) -> tuple[float, float]:
    """Return an epoch's score and the worse end of its interval, signed so that higher is better."""
    if metric == LOSS:
        sign, score, ends = -1, epoch["validation_loss"], epoch["loss_interval"]
    else:
        sign, score, ends = -1 if epoch.get("lower_is_better") else 1, epoch["metrics"][metric], epoch["interval"]
    if score is None:
        return -math.inf, -math.inf
    return sign * score, min(sign * end for end in ends or [score])
