"""The loss on the validation rows, which is the same on any number of processes."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from zoo.data.examples import Dataset, Example
from zoo.data.groups import groups_of
from zoo.errors import ZooError
from zoo.evaluation.intervals import interval
from zoo.inputs.collator import Collator
from zoo.model.model import Model
from zoo.network.devices import autocast
from zoo.network.network import evaluating
from zoo.processes import Processes
from zoo.training.sampler import with_targets
from zoo.training.settings import Settings


class ValidationLoss:
    """Measures the training objective, without dropout, on the rows whose answers the model has room for."""

    def __init__(self, model: Model, collator: Collator, val: Dataset, settings: Settings) -> None:
        self.model, self.collator, self.settings = model, collator, settings
        found: list[tuple[int, Example, int]] = []
        for example, group in zip(model.pose(val), groups_of(val) if val else (), strict=True):
            with suppress(ZooError):  # an answer that is too long to learn can still be scored as text
                found += [(collator.length(row), row, group) for row in with_targets([example], settings)]
        found.sort(key=lambda each: each[0])
        self.rows, self.groups = [row for _, row, _ in found], np.array([group for *_, group in found])
        collator.cache_text(self.rows)

    def __call__(self, processes: Processes) -> dict[str, Any]:
        """Return the `validation_loss` and its `loss_interval`. Both are None where there is no finite loss."""
        size = math.ceil(self.settings.batch_size / processes.count)
        own = []
        for start in range(0, len(self.rows), size)[processes.rank :: processes.count]:
            batch = self.collator(self.rows[start : start + size])
            with evaluating(self.model), autocast(self.model.device, self.settings.precision, self.model):
                loss = self.model(batch)
            own.append((start, loss.totals.tolist(), loss.counts.tolist()))
        batches = sorted(processes.gather(own))
        totals, counts = (np.array([value for each in batches for value in each[column]]) for column in (1, 2))
        if not counts.sum() or not math.isfinite(mean := float(totals.sum() / counts.sum())):
            return {"validation_loss": None, "loss_interval": None}
        # The mean is over tokens, and so is a ratio of two sums. These values of the rows vary as it does.
        ends = interval(mean + (totals - mean * counts) / counts.mean(), self.groups)
        return {"validation_loss": mean, "loss_interval": ends and list(ends)}
