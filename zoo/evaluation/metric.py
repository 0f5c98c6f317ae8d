"""The interface of a metric."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Metric(ABC):
    """Scores predictions against their references. Options are written as a part's: `bleu(smoothing=2)`."""

    kind: ClassVar[str] = "metric"
    percent: ClassVar[bool] = False
    """Whether its figures run from 0 to 100, which their intervals then respect."""

    class Spec(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @abstractmethod
    def score(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Mapping[str, float | Sequence[float]]:
        """Named figures: each one number for all the questions, or a list with a number for each question.

        A list is reported as its mean, with an interval. NaN marks a question where it is undefined.
        """

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        """A sentence for the report, on whatever a reader needs to know to reproduce the figures."""
        return ""
