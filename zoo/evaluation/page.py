"""An evaluation's HTML report: its tables and its plots."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from zoo.data.examples import photos_of
from zoo.evaluation import spelling
from zoo.evaluation.gallery import gallery
from zoo.evaluation.markup import render
from zoo.evaluation.plotting import ACCENT, MUTED, bars, label, plot
from zoo.evaluation.report import Prediction, Report

_BARS = 12
_MOST_WORDS = 8


def report_page(report: Report) -> str:
    cards, mistakes = gallery(report)
    confident = any(card.shown.confidence is not None for card in cards)
    return render(
        Path(__file__).with_name("report.jinja"),
        report=report,
        photos=len(photos_of(prediction.example for prediction in report.predictions)),
        plots=_plots(report),
        gallery=cards,
        gallery_title=("Confident " if confident else "Some ") + ("mistakes" if report.metrics else "answers"),
        gallery_from=mistakes,
        titles=spelling.BASELINE_TITLES,
        meanings=spelling.BASELINE_MEANINGS,
        calibration_note=spelling.calibration_note,
        counted=spelling.counted,
        number=spelling.number,
        span=spelling.span,
    )


def _plots(report: Report) -> dict[str, str]:
    drawings = {}
    if report.metrics:
        drawings["Accuracy by answer type"] = partial(_accuracies, report.by_type)
        drawings["Accuracy by question type, commonest first"] = partial(_accuracies, report.by_question_type)
    if report.calibration:
        drawings["Reliability"] = partial(_reliability, report.calibration)
        drawings["Accuracy against the share answered"] = partial(_coverage, report.calibration["coverage"])
    drawings["Commonest predictions"] = partial(_commonest, report.predictions)
    drawings["Answer lengths"] = partial(_lengths, report.predictions)
    if "bleu-1" in report.metrics:
        drawings["BLEU"] = partial(_bleu, report.metrics)
    if "wmd" in report.scores:
        drawings["Word mover's distance"] = partial(_distances, np.array(report.scores["wmd"]))
    return {title: plot(draw) for title, draw in drawings.items()}


def _accuracies(groups: Mapping[str, Mapping[str, Any]], axes: Axes) -> None:
    shown = dict(islice(groups.items(), _BARS))
    bars(
        axes,
        [f"{label(name)} ({group['count']:,})" for name, group in shown.items()],
        [group["accuracy"] for group in shown.values()],
        [group["intervals"].get("accuracy") for group in shown.values()],
    )
    axes.set(xlim=(0, 100), xlabel="accuracy, %")


def _reliability(calibration: Mapping[str, Any], axes: Axes) -> None:
    sure, right, counts = (
        np.array([each[key] for each in calibration["bins"]]) for key in ("confidence", "accuracy", "count")
    )
    axes.plot([0, 100], [0, 100], color=MUTED, linestyle="--", label="perfectly calibrated")
    axes.plot(100 * sure, right, color=ACCENT, linewidth=1)
    sizes = 10 + 150 * counts / counts.max()
    axes.scatter(
        100 * sure, right, sizes, color=ACCENT, clip_on=False, zorder=3, label="answers; dot size shows how many"
    )
    name = "calibrated confidence" if calibration["calibrated"] else "confidence"
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel=f"{name}, %", ylabel="accuracy, %")
    axes.grid()
    axes.legend(markerscale=0.5, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _coverage(points: list[Mapping[str, float]], axes: Axes) -> None:
    answered, right = ([point[key] for point in points] for key in ("answered", "accuracy"))
    low, high = zip(*(point["interval"] or (0, 100) for point in points), strict=True)
    axes.fill_between(answered, low, high, color=ACCENT, alpha=0.15, linewidth=0, label="95% interval")
    axes.plot(answered, right, color=ACCENT, marker=".", clip_on=False)
    axes.legend()
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel="questions answered, most confident first, %", ylabel="accuracy, %")
    axes.grid()


def _commonest(predictions: list[Prediction], axes: Axes) -> None:
    top = Counter(prediction.answer.lower() for prediction in predictions).most_common(_BARS)
    shares = [100 * count / len(predictions) for _, count in top]
    bars(axes, [label(text) or "(nothing)" for text, _ in top], shares, [])
    axes.set(xlabel="% of predictions")


def _lengths(predictions: list[Prediction], axes: Axes) -> None:
    words = np.arange(_MOST_WORDS + 1)
    axes.bar(words - 0.2, _length_shares(p.answer for p in predictions), 0.4, color=ACCENT, label="predictions")
    if references := [answer for prediction in predictions for answer in prediction.example.answers]:
        axes.bar(words + 0.2, _length_shares(references), 0.4, color=MUTED, label="references")
    axes.set_xticks(words, [*map(str, words[:-1]), f"{_MOST_WORDS}+"])
    axes.set(xlabel="words", ylabel="% of answers")
    axes.grid(axis="y")
    axes.legend()


def _length_shares(texts: Iterable[str]) -> np.ndarray:
    counts = np.bincount([min(len(text.split()), _MOST_WORDS) for text in texts], minlength=_MOST_WORDS + 1)
    return 100 * counts / counts.sum()


def _bleu(metrics: Mapping[str, float], axes: Axes) -> None:
    names = [f"bleu-{order}" for order in (1, 2, 3, 4) if f"bleu-{order}" in metrics]
    drawn = axes.bar([name.upper() for name in names], [metrics[name] for name in names], 0.6, color=ACCENT)
    axes.bar_label(drawn, fmt="%.3f", padding=2)
    axes.set(ylim=(0, 1.05))
    axes.grid(axis="y")


def _distances(distances: np.ndarray, axes: Axes) -> None:
    defined = distances[np.isfinite(distances)]
    # Unit vectors are at most 2 apart.
    axes.hist(defined, bins=20, range=(0, 2), color=ACCENT, edgecolor="white")
    undefined = len(distances) - len(defined)
    axes.set(xlabel=f"distance to the nearest reference ({undefined:,} undefined)", ylabel="questions")
    axes.grid(axis="y")
