"""`zoo.compare`: paired differences between evaluations of the same questions."""

import os
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from zoo.catalog.lookup import claims
from zoo.data.groups import groups_of
from zoo.errors import ZooError
from zoo.evaluation.intervals import Interval, interval, paired_interval
from zoo.evaluation.measuring import defined_mean
from zoo.evaluation.ranking import Ranking
from zoo.evaluation.report import Prediction, plain
from zoo.evaluation.storing import Stored, load_stored
from zoo.files import PathLike


def compare(folders: Sequence[PathLike], metric: str | None = None) -> dict[str, Any]:
    """Score evaluations' folders from their predictions, and give each pair's difference with its 95% interval.

    Pairing takes out how hard each question is, so it tells apart models whose own intervals overlap.
    `metric` is a figure or a metric: by default the headline if they share one, and otherwise accuracy.
    Returns what `zoo compare --json` prints.

    The interval counts groups of questions, and is widened where under 20 of them differ. A prompt is no part of a
    question, so evaluations under two prompts can be compared.
    """
    if isinstance(folders, str | os.PathLike) or len(folders) < 2:
        raise ZooError("Name at least two evaluations' folders to compare.")
    stored = [load_stored(folder) for folder in folders]
    headline, *others = {evaluation.record["headline"] for evaluation in stored}
    figure, first = metric or ("accuracy" if others else headline), stored[0].predictions
    groups, found = groups_of([each.example for each in first]), [_scored(each, figure, stored[0]) for each in stored]
    scores, percent = [values for values, _ in found], all(percent for _, percent in found)
    largest = 100.0 if percent else float(np.nan_to_num(np.abs(scores)).max())
    evaluations = [
        {
            "folder": str(evaluation.folder),
            **{name: evaluation.record[name] for name in ("model", "prompt")},
            "score": defined_mean(values),
            "interval": interval(values, groups, percent=percent),
        }
        for evaluation, values in zip(stored, scores, strict=True)
    ]
    differences = [
        {
            "a": str(stored[a].folder),
            "b": str(stored[b].folder),
            "difference": defined_mean(scores[b] - scores[a]),
            "interval": _within(paired_interval(scores[b] - scores[a], groups, largest=largest), percent),
            **_counts(stored[a], stored[b], figure, scores[b] - scores[a]),
        }
        for a, b in combinations(range(len(stored)), 2)
    ]
    notes = [
        f"The scoring rules have changed. This is a new score for {each.folder}, which was {before:.2f}."
        for each, now in zip(stored, evaluations, strict=True)
        if (before := each.record["metrics"].get(figure)) is not None and not np.isclose(before, now["score"])
    ]
    found_all = {"metric": figure, "count": len(first), "evaluations": evaluations, "differences": differences}
    return plain(found_all | {"notes": notes})


def _within(ends: Interval | None, percent: bool) -> Interval | None:
    return (max(ends[0], -100.0), min(ends[1], 100.0)) if ends and percent else ends


def _scored(evaluation: Stored, figure: str, first: Stored) -> tuple[np.ndarray, bool]:
    """Return each question's share in the figure, in the order of `first`; and whether that is a percentage."""
    places = {_identity(prediction): place for place, prediction in enumerate(evaluation.predictions)}
    if places.keys() != set(wanted := list(map(_identity, first.predictions))):
        raise ZooError(
            f"A paired comparison needs the same questions and references, but {first.folder} has {len(wanted):,}, "
            f"{evaluation.folder} has {len(places):,}, and they share {len(places.keys() & wanted):,}."
        )
    order, known = [places[each] for each in wanted], evaluation.record["metric_of"]
    if not evaluation.record["metrics"]:
        raise ZooError(f"{evaluation.folder} has no scores, since its split has no answers.")
    if figure not in known and figure in evaluation.scores[0]:
        return np.array([evaluation.scores[place][figure] for place in order], dtype=float), False
    family = figure.rpartition("-")[0]
    ranking = Ranking(known.get(figure) or (family if claims("metric", family) else figure))
    sheet = ranking.scoresheet([evaluation.predictions[place] for place in order])
    label = figure if figure in sheet.metric_of else sheet.first_figure(ranking.name)
    if figure not in (label, ranking.name) and figure not in known:
        raise ZooError(f"{ranking.name} has no figure {figure!r}. It has: {', '.join(sheet.metric_of)}.")
    return sheet.values(label), ranking.percent


def _counts(a: Stored, b: Stored, figure: str, differences: np.ndarray) -> dict[str, int | None]:
    """Count the questions on which each leads, unless the figure has no value for a single question."""
    counts = {"higher": int((differences > 0).sum()), "lower": int((differences < 0).sum())}
    return dict(counts) if figure in a.scores[0] and figure in b.scores[0] else dict.fromkeys(counts)


def _identity(prediction: Prediction) -> tuple[str, ...]:
    return str(prediction.id), prediction.example.question, *sorted(prediction.example.references)
