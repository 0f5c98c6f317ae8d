"""Paired differences between evaluations of the same questions."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.evaluation.intervals import clusters_of, interval, paired_interval
from zoo.evaluation.measuring import ACCURACIES, defined_mean, figures_of, metrics_named
from zoo.evaluation.ranking import pseudo_values
from zoo.evaluation.report import plain
from zoo.evaluation.storing import Stored, load_stored
from zoo.files import PathLike
from zoo.parts.photo import Photo


def compare(folders: Sequence[PathLike], metric: str | None = None) -> dict[str, Any]:
    """Each evaluation's score, and for each pair the later one's lead over the earlier, with its interval.

    Pairing takes out how hard each question is, so it tells apart models whose own intervals overlap.
    The default `metric` is the headline, if they share one, and otherwise accuracy.
    """
    if len(folders) < 2:
        raise ZooError("Name at least two evaluations' folders to compare.")
    stored = [load_stored(folder) for folder in folders]
    try:
        metric = metric or _shared_headline(stored)
        notes = [note for evaluation in stored if (note := _rescore(evaluation, metric))]
        for evaluation in stored:
            _resample(evaluation, metric)
        scores = [_aligned_scores(evaluation, stored[0], metric) for evaluation in stored]
        clusters = clusters_of(question["photo_number"] for question in stored[0].questions)
        evaluations = [
            {
                "folder": str(evaluation.folder),
                "model": evaluation.record["model"],
                "prompt": evaluation.record.get("prompt"),
                "score": evaluation.record["metrics"][metric],
                "interval": evaluation.record["intervals"].get(metric),
            }
            for evaluation in stored
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise ZooError(f"An evaluation's files were changed since it was written: {error!r}") from error
    largest = 100.0 if metric in ACCURACIES else float(np.nan_to_num(np.abs(scores)).max())
    differences = [
        {
            "a": str(stored[a].folder),
            "b": str(stored[b].folder),
            "difference": defined_mean(scores[b] - scores[a]),
            "interval": paired_interval(scores[b] - scores[a], clusters, largest=largest),
            "higher": int((scores[b] > scores[a]).sum()),
            "lower": int((scores[b] < scores[a]).sum()),
        }
        for a, b in combinations(range(len(stored)), 2)
    ]
    found = {"metric": metric, "count": len(clusters), "evaluations": evaluations, "differences": differences}
    return plain({**found, "notes": notes})


def _shared_headline(stored: Sequence[Stored]) -> str:
    headline, *others = {evaluation.record.get("headline", "accuracy") for evaluation in stored}
    return headline if not others else "accuracy"


def _resample(evaluation: Stored, figure: str) -> None:
    """Give each question a share in a figure that is no mean, such as POPE's F1."""
    questions = evaluation.questions
    if figure in questions[0]["scores"] or figure not in evaluation.record["metrics"]:
        return
    [metric] = metrics_named(figure.rpartition("-")[0], built_in=True).values()
    examples = [Example(id=q["id"], photo=Photo(), question="", answers=tuple(q["references"])) for q in questions]
    groups = clusters_of(q["photo_number"] for q in questions)
    values = pseudo_values(metric, figure, [q["prediction"] for q in questions], examples, groups)
    for question, value in zip(questions, values, strict=True):
        question["scores"][figure] = value


def _rescore(evaluation: Stored, metric: str) -> str | None:
    """Records without a headline were scored when `accuracy` and `exact` still dropped signs and letters."""
    record, questions = evaluation.record, evaluation.questions
    if "headline" in record or metric not in ACCURACIES or metric not in questions[0]["scores"]:
        return None
    examples = [Example(id=q["id"], photo=Photo(), question="", answers=tuple(q["references"])) for q in questions]
    figure = figures_of(metrics_named(metric)[metric], [q["prediction"] for q in questions], examples)[metric]
    scores = np.asarray(figure.each)
    if not (changed := np.count_nonzero(~np.isclose(scores, [q["scores"][metric] for q in questions]))):
        return None
    for question, score in zip(questions, scores, strict=True):
        question["scores"][metric] = score
    record["metrics"][metric] = figure.value
    record["intervals"][metric] = interval(scores, clusters_of(q["photo_number"] for q in questions), percent=True)
    return f"{evaluation.folder} was scored under an older rule. Rescoring it changed {changed:,} questions."


def _aligned_scores(evaluation: Stored, first: Stored, metric: str) -> np.ndarray:
    """Its scores in the order of the first evaluation's questions, which it must share."""
    available = evaluation.questions[0]["scores"]
    if metric not in available:
        offer = f"It has: {', '.join(available)}." if available else "Its split has no answers."
        raise ZooError(f"{evaluation.folder} has no {metric!r} for each question. {offer}")
    own = {_identity(question): question["scores"][metric] for question in evaluation.questions}
    wanted = list(map(_identity, first.questions))
    if own.keys() != set(wanted):
        raise ZooError(
            f"A paired comparison needs the same questions and references, "
            f"but {first.folder} has {len(wanted):,}, {evaluation.folder} has {len(own):,}, "
            f"and they share {len(own.keys() & wanted):,}."
        )
    return np.array([own[identity] for identity in wanted], dtype=float)


def _identity(question: dict[str, Any]) -> tuple[str, ...]:
    return str(question["id"]), question["question"], *sorted(question["references"])
