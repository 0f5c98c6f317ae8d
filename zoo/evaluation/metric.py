"""The interface of a metric."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Metric(ABC):
    """Scores predictions against their references. Options are written as a part's are: `bleu(smoothing=2)`."""

    kind: ClassVar[str] = "metric"

    class Spec(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @abstractmethod
    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Mapping[str, float]:
        """One or more named figures for these questions."""
