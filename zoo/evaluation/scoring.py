"""`zoo.score`, and the cheaper figures that training and sweeps ask for."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.data.checks import has_answers, usable
from zoo.data.examples import Dataset
from zoo.data.parsing import collector_paused
from zoo.data.reading import read
from zoo.data.splits import longest_answers
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError, ZooWarning
from zoo.evaluation.measuring import ACCURACIES, MetricNames, figures_of, metrics_named
from zoo.evaluation.metric import Metric
from zoo.evaluation.report import Prediction, Report
from zoo.evaluation.results import read_results
from zoo.evaluation.scoresheet import (
    Scoresheet,
    accuracy_of,
    answer_types,
    best_choices,
    question_types,
    unseen_shares,
)
from zoo.evaluation.storing import check_folder, store
from zoo.files import PathLike

_PLOTTED = ("length", "bleu", "wmd")


def score(
    results: Any,
    data: Any,
    *,
    metrics: MetricNames | None = None,
    train: Any = None,
    longest: int | None = None,
    skip_bad: bool = False,
    out: PathLike | None = None,
) -> Report:
    """Score anyone's predictions. No photo is needed.

    `results` is a leaderboard's file, its records, a mapping from question id to answer, or the answers in
    order. `train`, the training split, adds the question-prior baseline. The other options are `evaluate`'s.
    """
    check_folder(out)
    chosen = choose_metrics(metrics, plotted=out is not None)
    with collector_paused():
        whole = read(data)
        data = choose_questions(usable(whole, check_photo=None, need_answers=True, skip_bad=skip_bad), longest)
        texts = read_results(results, data, whole)
        report = report_on(
            [Prediction(example=example, text=texts[str(example.id)]) for example in data],
            data,
            chosen,
            model=Path(results).name if isinstance(results, str | os.PathLike) else "predictions",
            seen=None if train is None else TrainingSummary.of(read(train)),
            out_of=len(whole),
        )
    if out is not None:
        store(report, data, Path(out))
    return report


def measure(texts: Sequence[str], data: Dataset, metrics: MetricNames = ACCURACIES) -> dict[str, float]:
    """The overall figures alone, for answers in the order of `data`."""
    references = [example.answers for example in data]
    found = (figures_of(metric, texts, references) for metric in metrics_named(metrics).values())
    return {name: figure.value for figures in found for name, figure in figures.items()}


def question_scores(texts: Sequence[str], data: Dataset, metric: str = "accuracy") -> list[float]:
    """Each question's own score."""
    for scores in Scoresheet(texts, data, metrics_named(metric)).scores().values():
        return scores
    raise ZooError(f"The metric {metric!r} has no score for a single question.")


def choose_metrics(names: MetricNames | None, *, plotted: bool) -> dict[str, Metric]:
    """The three accuracies, and those named. With none named, a `plotted` report gets what it draws."""
    metrics = metrics_named(ACCURACIES) | metrics_named(names or ())
    for name in _PLOTTED if plotted and names is None else ():
        try:
            metrics |= metrics_named(name)
        except ZooError as error:  # not asked for by name, so not worth failing for
            warnings.warn(f"The report goes without {name}. {error}", ZooWarning, stacklevel=3)
    return metrics


def choose_questions(data: Dataset, longest: int | None, limit: int | None = None) -> Dataset:
    for name, count in (("longest", longest), ("limit", limit)):
        if count is not None and count < 1:
            raise ZooError(f"{name} must be at least 1, not {count}.")
    if longest and not has_answers(data):
        raise ZooError("The questions with the longest answers cannot be chosen in a split without answers.")
    return (longest_answers(data, longest) if longest else data)[:limit]


def report_on(
    predictions: list[Prediction],
    data: Dataset,
    metrics: Mapping[str, Metric],
    *,
    model: str,
    out_of: int,
    seen: TrainingSummary | None = None,
    closed_list: Collection[str] | None = None,
    shuffled: Sequence[str] | None = None,
) -> Report:
    """`shuffled` holds the model's answers about the wrong photos; `out_of` is the whole split's size."""
    notes = [f"This covers {len(data):,} of the split's {out_of:,} questions."] if len(data) < out_of else []
    name = Path(data.source).name or "data"
    if not has_answers(data):
        notes.append("The split has no answers, so there are predictions and no scores.")
        return Report(model=model, data=name, predictions=predictions, notes=notes)

    texts = [prediction.text for prediction in predictions]
    sheet = Scoresheet(texts, data, metrics)
    overall = sheet.summary()
    others = {
        "prior": [seen.guess(example.question) for example in data] if seen else None,
        "shuffled": shuffled,
        "ceiling": best_choices(closed_list, data) if closed_list else None,
    }
    training = {"shared_photos": seen.shared_photos(data), **unseen_shares(seen, texts, data)} if seen else {}
    if training.get("shared_photos"):
        notes.append(
            f"{training['shared_photos']:,} of the {len(data.photos()):,} photos here were also "
            "in the training data, so these scores may overstate how the model does on new photos."
        )
    if training:
        notes.append(
            f"Never seen in training: {training['unseen_references']:.1f}% of the expected answers, "
            f"and {training['unseen_predictions']:.1f}% of the predictions."
        )
    return Report(
        model=model,
        data=name,
        predictions=predictions,
        metrics={name: value for name, value in overall.items() if name not in ("count", "intervals")},
        intervals=overall["intervals"],
        by_type={label: sheet.summary(part) for label, part in answer_types(data).items()},
        by_question_type={label: sheet.summary(part, recount=False) for label, part in question_types(data).items()},
        baselines={name: accuracy_of(answers, data) for name, answers in others.items() if answers},
        training=training,
        scores=sheet.scores(),
        notes=notes + sheet.notes(),
    )
