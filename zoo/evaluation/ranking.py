"""The one rule by which epochs, trials, candidates and evaluations are ranked."""

from collections.abc import Sequence

import numpy as np

from zoo.catalog.lookup import as_meant
from zoo.data.examples import Dataset, Example
from zoo.errors import ZooError
from zoo.evaluation.measuring import ACCURACIES, figures_of, metrics_named
from zoo.evaluation.metric import Metric

_BLOCKS = 50


class Ranking:
    """One metric. Its first figure ranks the models."""

    def __init__(self, name: str) -> None:
        if len(metrics := metrics_named(name)) != 1:
            raise ZooError(f"Models are ranked by one metric, not by {name!r}.")
        ((self.name, self.metric),) = metrics.items()

    def figure(self, examples: Sequence[Example]) -> str:
        """Return the name under which a report holds the figure that ranks."""
        name = next(iter(figures_of(self.metric, [each.answer for each in examples[:2]], examples[:2])))
        # A scoresheet marks a figure whose name an accuracy has taken.
        return f"{name} ({self.name})" if name in ACCURACIES and name != self.name else name


def own_metric(data: Dataset) -> str:
    """Return the metric that ranks models on this data, unless the user names another."""
    return "accuracy" if data.metric == "circular" else as_meant("metric", data.metric)


def pseudo_values(
    metric: Metric, figure: str, texts: Sequence[str], examples: Sequence[Example], groups: np.ndarray
) -> np.ndarray:
    """Spread a figure that is no mean, such as F1, over the questions, so that it can be treated as one.

    The values average to the figure, and vary between groups as it does when groups are resampled. They come from
    the delete-m jackknife (Busing et al. 1999), which leaves out each of up to 50 blocks of groups in turn.
    """

    def over(rows: np.ndarray) -> float:
        return figures_of(metric, [texts[row] for row in rows], [examples[row] for row in rows])[figure].value

    count, blocks = len(texts), np.unique(groups, return_inverse=True)[1] % _BLOCKS
    whole, (numbers, first_rows) = over(np.arange(count)), np.unique(blocks, return_index=True)
    values = np.full(count, whole, dtype=float)
    if len(numbers) > 1:
        others = [np.flatnonzero(blocks != number) for number in numbers]
        influence = np.nan_to_num([len(rows) * (whole - over(rows)) for rows in others])
        values[first_rows] += influence - influence.mean()  # on one row, since a block's rows are not independent
    return values
