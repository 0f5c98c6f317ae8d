"""Which epoch a run keeps, and when it gives up. A small validation set is noisy, so only a clear fall counts."""

from collections.abc import Sequence
from typing import Any

from zoo.training.settings import Settings

Epoch = dict[str, Any]


def kept_epoch(epochs: Sequence[Epoch], settings: Settings) -> Epoch:
    """Return the latest epoch that is within the 95% interval of the best score."""
    if not epochs[-1]["metrics"]:  # a refit has nothing to validate on
        return epochs[-1]
    top = max(epochs, key=lambda epoch: _sign(epoch) * epoch["metrics"][settings.metric])
    ends = top["interval"] or [top["metrics"][settings.metric]]
    lowest = min(_sign(top) * end for end in ends)
    return next(epoch for epoch in reversed(epochs) if _sign(epoch) * epoch["metrics"][settings.metric] >= lowest)


def out_of_patience(epochs: Sequence[Epoch], settings: Settings) -> bool:
    if not epochs or settings.patience is None:
        return False
    return bool(len(epochs) - kept_epoch(epochs, settings)["epoch"] >= settings.patience)


def _sign(epoch: Epoch) -> int:
    return -1 if epoch.get("lower_is_better") else 1
