"""The interface of a metric."""

from abc import ABC
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from zoo.data.examples import Example
from zoo.docstrings import documented
from zoo.errors import ZooError


@documented
class Metric(ABC):  # noqa: B024 (either method will do)
    """Scores predictions against their references. Options are written as a part's: `bleu(smoothing=2)`.

    Write `score`, or `score_examples` to see each question's choices and fields too.
    """

    kind: ClassVar[str] = "metric"
    percent: ClassVar[bool] = False
    """Whether its figures run from 0 to 100, which their intervals then respect."""
    lower_is_better: ClassVar[bool] = False
    """Whether training and sweeps should rank by the lowest value, as for a distance."""

    class Spec(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def score(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Mapping[str, float | Sequence[float]]:
        """Return figures by name: each one number for all the questions, or a list with a number for each question.

        A list is reported as its mean, with an interval. NaN marks a question where it is undefined.
        """
        raise ZooError(f"The metric {type(self).__name__} cannot score references alone: it has no `score`.")

    def score_examples(
        self, predictions: Sequence[str], examples: Sequence[Example]
    ) -> Mapping[str, float | Sequence[float]]:
        """Score against whole examples. A free reply arrives as its final answer, or as the text of its choice."""
        return self.score(predictions, [example.references for example in examples])

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        """Return a sentence for the report, with whatever a reader needs in order to reproduce the figures."""
        return ""

    def remarks(self, predictions: Sequence[str], examples: Sequence[Example]) -> list[str]:
        """Return the report's sentences on these figures. Override it in place of `describe` to see the predictions."""
        return list(filter(None, [self.describe([example.references for example in examples])]))
