"""What an evaluation found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import starmap
from typing import Any

from zoo.data.examples import Example
from zoo.docstrings import documented
from zoo.evaluation.intervals import Interval
from zoo.evaluation.measuring import ACCURACIES
from zoo.evaluation.spelling import BASELINE_TITLES, calibration_note, counted, digits, number, span
from zoo.sheets import Sheet, notebook_html


@dataclass(kw_only=True, slots=True, unsafe_hash=True)  # a frozen one takes three times as long to make
class Prediction:
    """The answer given to one question. Its fields are as in `Answer`."""

    example: Example
    text: str
    confidence: float | None = None
    calibrated: float | None = None
    abstained: bool = False
    cut: bool = False
    question_cut: bool = False
    rotations: "tuple[Prediction, ...]" = ()
    """The answers with the choices in other orders."""
    read_as: str | None = None
    """What scoring read in `text`, where that differs: a final answer, a choice's text, or "" for no answer."""

    @property
    def answer(self) -> str:
        """Return what is scored. `text` is the whole reply."""
        return self.text if self.read_as is None else self.read_as

    @property
    def calibrated_or_raw(self) -> float | None:
        """Return the confidence that `min_confidence` is compared with."""
        return self.confidence if self.calibrated is None else self.calibrated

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


@documented
@dataclass(frozen=True, kw_only=True)
class Report:
    """Holds the predictions and scores that `zoo.evaluate` and `zoo.score` return.

    Accuracies are in percent. For a split without answers there are predictions and no figures.
    """

    model: str
    data: str
    predictions: list[Prediction] = field(repr=False)
    """One for each question. Its `text` is the whole reply, and its `answer` is what was scored."""
    metrics: dict[str, float] = field(default_factory=dict)
    """Each figure, by its name."""
    intervals: dict[str, Interval] = field(default_factory=dict, repr=False)
    """95%, from the standard error clustered by group: Wilson's form for percentages, and otherwise Student's. Each
    figure that is a mean over questions has one. So does a headline that is no mean, such as POPE's F1, by a jackknife
    over groups."""
    by_type: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    """For each answer type: its figures, its `count`, and their `intervals`. Where the data names none, the types are
    yes/no, number and other."""
    by_question_type: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    """The same for each question type, which by default is the question's first two words."""
    baselines: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    """Of `chance`, `prior`, `shuffled` and `ceiling`, those that are known, each in the form of a type."""
    training: dict[str, float] = field(default_factory=dict, repr=False)
    """Where the training data is known: `shared_photos`, `unseen_predictions` and `unseen_references`. A saved model
    keeps only its photos' hashes, so the first can include pages that merely look alike."""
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
    """Where answers have confidences: the calibration `error`, its `bins`, and the `coverage` at each threshold. The
    error is the mean gap between confidence and accuracy over ten bins of equal width, from 0 to 1, and noise inflates
    it on a few hundred questions. It uses `Answer.calibrated` where there is one, and `raw_error` does not."""

    metric_of: dict[str, str] = field(default_factory=dict, repr=False)
    """For each figure, the metric that gives it."""
    unanswered: int = 0
    """How many replies are blank, stop before they answer, or name no single choice. They count as wrong."""

    @property
    def count(self) -> int:
        """Return the number of questions."""
        return len(self.predictions)

    @property
    def threshold_column(self) -> str:
        """Return the column of predictions.csv that the thresholds in `calibration` apply to."""
        calibrated = sum(each.calibrated is not None for each in self.predictions)
        return "calibrated" if calibrated == self.count else "calibrated_or_raw" if calibrated else "confidence"

    def to_dict(self) -> dict[str, Any]:
        """Return all but the predictions and their scores, ready for JSON. An undefined figure is None."""
        names = [each.name for each in fields(self) if each.name not in ("predictions", "scores")]
        return {"count": self.count} | {name: plain(getattr(self, name)) for name in names}

    def to_pandas(self) -> Any:
        """Return a data frame with a row for each question, and the columns of predictions.csv."""
        return self.questions_sheet().to_pandas()

    def questions_sheet(self) -> Sheet:
        """Return each question with its prediction and its scores."""
        header = ["id", "photo", "question", "prediction", "confidence", "calibrated", "references", *self.scores]
        read = any(each.read_as is not None for each in self.predictions)
        mixed = self.threshold_column not in header
        rows = (
            [
                p.id,
                p.example.photo_id,
                p.example.question,
                p.text,
                p.confidence,
                p.calibrated,
                " | ".join(p.example.references),
                *scores,
                *[p.answer] * read,
                *[p.calibrated_or_raw] * mixed,
            ]
            for p, *scores in zip(self.predictions, *self.scores.values(), strict=True)
        )
        return Sheet(header + ["read_as"] * read + [self.threshold_column] * mixed, list(map(plain, rows)))

    def figures_sheet(self) -> Sheet:
        """Return each figure with its interval, the headline first, and the baselines under the accuracy."""
        rows = []
        for name in dict.fromkeys([self.headline, *self.metrics]):
            rows.append([name, *_with_interval({**self.metrics, "intervals": self.intervals}, name)])
            for baseline, figures in self.baselines.items() if name == "accuracy" else ():
                rows.append([f"  {BASELINE_TITLES[baseline]}", *_with_interval(figures, name)])
        return Sheet(["figure", "value", "95% interval"], rows)

    def breakdown_sheet(self, heading: str, groups: Mapping[str, Mapping[str, Any]]) -> Sheet:
        """Return the main figures for `by_type`, `by_question_type` or a column of `by_column`."""
        first, *others = (n for n in dict.fromkeys([self.headline, *ACCURACIES]) if n in next(iter(groups.values())))
        rows = [
            [label, number(group["count"]), *_with_interval(group, first), *(number(group[name]) for name in others)]
            for label, group in groups.items()
        ]
        return Sheet([heading, "questions", first, "95% interval", *others], rows)

    def thresholds_sheet(self) -> Sheet:
        """Return, for each threshold on confidence, how many questions pass it and how they score."""
        rows = [
            [
                repr(e["min_confidence"]),
                number(e["accuracy"], 1),
                span(e["interval"], 1),
                number(e["count"]),
                number(e["answered"], 1),
            ]
            for e in self.calibration["coverage"]
        ]
        caption = (
            f"Each row covers the questions whose value in the column '{self.threshold_column}' of predictions.csv "
            "is at least the threshold. With that --min-confidence, the model answers only those. "
            "A threshold that you pick here for its high accuracy will usually do worse on new questions."
        )
        return Sheet(["threshold", "accuracy", "95% interval", "questions", "% answered"], rows, caption=caption)

    def blocks(self) -> list[Sheet | str]:
        """Return what a terminal or a notebook shows."""
        title = f"{self.model}{f' ({self.run})' if self.run else ''} on {self.data}: {counted(self.count, 'question')}"
        title += f", {self.unanswered:,} unanswered" if self.unanswered else ""
        groups = {"answer type": self.by_type, **self.by_column}
        sheets = [self.figures_sheet(), *starmap(self.breakdown_sheet, groups.items())] if self.metrics else []
        return [title, *sheets, *([calibration_note(self.calibration)] if self.calibration else ()), *self.notes]

    def _repr_html_(self) -> str:
        return notebook_html(*self.blocks())


def _with_interval(figures: Mapping[str, Any], name: str) -> tuple[str, str]:
    return number(figures[name], digits(name)), span(figures["intervals"].get(name), digits(name))


def plain(value: Any) -> Any:
    """Copy a value for JSON, with None in place of NaN and infinity."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
