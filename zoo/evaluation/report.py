"""What an evaluation found."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from zoo.data.examples import Example
from zoo.evaluation.intervals import Interval


@dataclass(frozen=True, kw_only=True, slots=True)
class Prediction:
    """The answer given to one question. Its fields are as in `Answer`."""

    example: Example
    text: str
    confidence: float | None = None
    calibrated: float | None = None
    cut: bool = False
    question_cut: bool = False
    rotations: "tuple[Prediction, ...]" = ()
    """The answers with the choices in other orders."""

    @property
    def id(self) -> str | int:
        return self.example.id


def nested(predictions: list[Prediction], count: int) -> list[Prediction]:
    """Put the answers to rotations, which follow the first `count`, under those to their questions."""
    if not (turned := {each.id: each for each in predictions[count:]}):
        return predictions
    return [
        replace(each, rotations=tuple(turned[one.id] for one in each.example.rotations if one.id in turned))
        for each in predictions[:count]
    ]


@dataclass(frozen=True, kw_only=True)
class Report:
    """Accuracies are in percent. For a split without answers there are predictions and no figures."""

    model: str
    data: str
    predictions: list[Prediction] = field(repr=False)
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict, repr=False)
    """95%, clustered by photo, for each figure that is a mean over questions."""
    by_type: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    """For each answer type: its figures, its `count`, and their `intervals`."""
    by_question_type: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    baselines: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    """Of `chance`, `prior`, `shuffled` and `ceiling`, those that are known, each in the form of a type."""
    training: dict[str, float] = field(default_factory=dict, repr=False)
    """Where the training data is known: `shared_photos`, `unseen_predictions` and `unseen_references`."""
    scores: dict[str, list[float]] = field(default_factory=dict, repr=False)
    """The figures that each question has, in the order of `predictions`."""
    notes: list[str] = field(default_factory=list, repr=False)
    headline: str = "accuracy"
    """The figure by which this benchmark is reported."""
    by_column: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict, repr=False)
    """For each column named in `by`, its values in the form of types."""
    run: str = ""
    """The folder or hub id that the model was loaded from, if it is known."""
    prompt: str | None = None
    """The template that the questions were put in, if any."""
    calibration: dict[str, Any] = field(default_factory=dict, repr=False)
    """Where answers have confidences: the calibration `error`, its `bins`, and the `coverage` at each threshold."""

    @property
    def count(self) -> int:
        return len(self.predictions)

    def to_dict(self) -> dict[str, Any]:
        """All but the predictions and their scores, ready for JSON. An undefined figure is None."""
        names = [each.name for each in fields(self) if each.name not in ("predictions", "scores")]
        return {"count": self.count} | {name: plain(getattr(self, name)) for name in names}


def plain(value: Any) -> Any:
    """As JSON can hold it, which has no NaN."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
