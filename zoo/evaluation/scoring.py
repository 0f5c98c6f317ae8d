"""`zoo.score`, and the choices of questions and metrics that it shares with `zoo.evaluate`."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from zoo.data.checks import has_answers, usable
from zoo.data.examples import Dataset
from zoo.data.identity import describe_data, json_digest
from zoo.data.parsing import collector_paused
from zoo.data.reading import read
from zoo.data.splits import longest_answers, one_split, training_splits
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError, ZooWarning, noted
from zoo.evaluation.choosing import with_answers
from zoo.evaluation.measuring import ACCURACIES, MetricNames, metrics_named
from zoo.evaluation.metric import Metric
from zoo.evaluation.report import Prediction, Report, nested
from zoo.evaluation.reporting import answer_notes, report_on
from zoo.evaluation.results import read_results
from zoo.evaluation.scoresheet import Groups, column_groups
from zoo.evaluation.storing import evaluation_job, store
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
    prediction: str | None = None,
    pair_by: str | None = None,
    by: str | Iterable[str] = (),
) -> Report:
    """Score anyone's predictions. No photo is needed.

    `results` is a leaderboard's file, its records, a mapping from question id to answer, or the answers in
    order. `prediction` names their column, by name, number or dotted path. `pair_by` names the column of ids, or is
    "order" for rows in the data's order. A free reply is scored by its final answer or its choice.
    `train`, the training split, adds the question-prior baseline. The other options are `evaluate`'s.

    The ids must be exactly the split's. A prediction may be a list of tokens. Rows without matching ids are paired by
    order if a copied question or answer confirms it. Many programs copy the truth into their results, so a column that
    is right nearly everywhere is scored only if no other could hold the predictions.
    """
    job = evaluation_job(out)
    chosen = choose_metrics(metrics, plotted=out is not None)
    with collector_paused():
        whole = one_split(read(data))
        data = choose_questions(usable(whole, check_photo=None, need_answers=True, skip_bad=skip_bad), longest)
        with noted() as notes:
            given = read_results(results, data, whole, prediction, pair_by)
        asked = data.with_rotations()
        texts = [given[str(example.id)] for example in asked]
        replies = [Prediction(example=each, text=text) for each, text in zip(asked, texts, strict=True)]
        predictions, doubts = with_answers(nested(replies, len(data)))
        report = report_on(
            predictions,
            data,
            chosen,
            model=Path(results).name if isinstance(results, str | os.PathLike) else "predictions",
            seen=None if train is None else TrainingSummary.of(training_splits(read(train))[0]),
            out_of=len(whole),
            columns=choose_columns(data, by),
            notes=[*notes, *doubts, *answer_notes(predictions)],
        )
    if job:
        with job.claim({"model": report.model, "predictions": json_digest([texts]), "data": describe_data(data, {})}):
            store(report, data, job)
    return report


def choose_metrics(names: MetricNames | None, *, plotted: bool) -> dict[str, Metric]:
    """Return the three accuracies and the metrics named. With none named, a `plotted` report gets those it draws."""
    metrics = metrics_named(ACCURACIES) | metrics_named(names or ())
    for name in _PLOTTED if plotted and names is None else ():
        try:
            metrics |= metrics_named(name)
        except ZooError as error:  # not asked for by name, so not worth failing for
            warnings.warn(f"The report leaves out {name}. {error}", ZooWarning, stacklevel=3)
    return metrics


def choose_columns(data: Dataset, by: str | Iterable[str]) -> dict[str, Groups]:
    return {column: column_groups(data, column) for column in ([by] if isinstance(by, str) else by)}


def choose_questions(data: Dataset, longest: int | None, limit: int | None = None) -> Dataset:
    for name, count in (("longest", longest), ("limit", limit)):
        if count is not None and count < 1:
            raise ZooError(f"{name} must be at least 1, not {count}.")
    if longest and not has_answers(data):
        raise ZooError("The questions with the longest answers cannot be chosen in a split without answers.")
    return (longest_answers(data, longest) if longest else data)[:limit]
