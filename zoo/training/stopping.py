"""Which epoch a run keeps, and when it gives up. A small validation set is noisy, so only a clear fall counts."""

from collections.abc import Sequence
from typing import Any

from zoo.training.settings import Settings

Epoch = dict[str, Any]


def kept_epoch(epochs: Sequence[Epoch], settings: Settings) -> Epoch:
    """The latest that is within the 95% interval of the best score, or in edition 1 equal to that score."""
    if not epochs[-1]["metrics"]:  # a refit has nothing to validate on
        return epochs[-1]
    top = _top(epochs, settings.metric)
    ends = top["interval"] if settings.edition > 1 and top["interval"] else [top["metrics"][settings.metric]]
    lowest = min(_sign(top) * end for end in ends)
    return next(epoch for epoch in reversed(epochs) if _sign(epoch) * epoch["metrics"][settings.metric] >= lowest)


def out_of_patience(epochs: Sequence[Epoch], settings: Settings) -> bool:
    if not epochs or settings.patience is None:
        return False
    last_good = kept_epoch(epochs, settings) if settings.edition > 1 else _top(epochs, settings.metric)
    return bool(len(epochs) - last_good["epoch"] >= settings.patience)


def _top(epochs: Sequence[Epoch], metric: str) -> Epoch:
    return max(epochs, key=lambda epoch: _sign(epoch) * epoch["metrics"][metric])


def _sign(epoch: Epoch) -> int:
    return -1 if epoch.get("lower_is_better") else 1
