"""The one rule by which epochs, trials, candidates and evaluations are ranked."""

from collections.abc import Mapping, Sequence

from zoo.catalog.lookup import as_meant
from zoo.data.examples import Dataset
from zoo.errors import ZooError
from zoo.evaluation.choosing import Circular, with_answers
from zoo.evaluation.measuring import ACCURACIES, metrics_named
from zoo.evaluation.metric import Metric
from zoo.evaluation.report import Prediction
from zoo.evaluation.scoresheet import Scoresheet

CIRCULAR = "circular"


class Ranking:
    """One metric, whose first figure ranks the models."""

    def __init__(self, name: str) -> None:
        metrics: Mapping[str, Metric] = {name: Circular(())} if name == CIRCULAR else metrics_named(name)
        if len(metrics) != 1:
            raise ZooError(f"Models are ranked by one metric, not by {name!r}.")
        ((self.name, self._metric),) = metrics.items()
        self.percent, self.lower_is_better = self._metric.percent, self._metric.lower_is_better

    def scoresheet(self, predictions: Sequence[Prediction]) -> Scoresheet:
        """Read the replies, and score them by this metric and the accuracies."""
        return self.score_answers(with_answers(predictions)[0], metrics_named(ACCURACIES))

    def score_answers(self, predictions: Sequence[Prediction], others: Mapping[str, Metric]) -> Scoresheet:
        """Score predictions that `with_answers` has read, by this metric and `others`."""
        metric = Circular(predictions) if self.name == CIRCULAR else self._metric
        texts, examples = [each.answer for each in predictions], [each.example for each in predictions]
        return Scoresheet(texts, examples, {**others, self.name: metric})

    def figure(self, data: Dataset) -> str:
        """Return the name of the figure that ranks."""
        sample = [Prediction(example=example, text=example.answer) for example in data[:2]]
        return self.scoresheet(sample).first_figure(self.name)


def own_metric(data: Dataset) -> str:
    """Return the metric that ranks models on this data, unless the user names another."""
    return CIRCULAR if any(example.rotations for example in data) else as_meant("metric", data.metric)
