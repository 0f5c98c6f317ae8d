"""Summing figures up, overall and by type, and the answers that the baselines give."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import mode
from typing import Any

import numpy as np

from zoo.data.answers import answer_type, normalise_answer, opening
from zoo.data.examples import Example
from zoo.data.summary import TrainingSummary
from zoo.evaluation.intervals import Interval, clusters_of, interval
from zoo.evaluation.measuring import Figure, defined_mean, figures_of, metrics_named
from zoo.evaluation.metric import Metric

_MOST_TYPES = 100


class Scoresheet:
    """Some metrics' figures for one list of predictions, to be summed up over all of it or over a part."""

    def __init__(self, texts: Sequence[str], examples: Sequence[Example], metrics: Mapping[str, Metric]) -> None:
        self._texts, self._references = texts, [example.answers for example in examples]
        self._clusters = clusters_of(example.photo.key for example in examples)
        self._metrics = metrics
        self._found = {name: figures_of(metric, texts, self._references) for name, metric in metrics.items()}
        # Where two metrics give one name, as bleu(smoothing=1) and bleu(smoothing=2) do, the later is marked.
        self._labels: dict[tuple[str, str], str] = {}
        for metric, figures in self._found.items():
            for name in figures:
                self._labels[metric, name] = f"{name} ({metric})" if name in self._labels.values() else name

    def scores(self) -> dict[str, list[float]]:
        each = {label: self._found[metric][name].each for (metric, name), label in self._labels.items()}
        return {label: values.tolist() for label, values in each.items() if values is not None}

    def notes(self) -> list[str]:
        return [note for metric in self._metrics.values() if (note := metric.describe(self._references))]

    def summary(self, chosen: Sequence[int] | None = None, *, recount: bool = True) -> dict[str, Any]:
        """The figures, `count` and `intervals`. Without `recount`, only the means over questions."""
        part = slice(None) if chosen is None else np.array(chosen)
        values: dict[str, float] = {}
        intervals: dict[str, Interval] = {}
        for metric, figures in self._found.items():
            if chosen is not None and recount and any(figure.each is None for figure in figures.values()):
                figures = self._recounted(metric, chosen)
            elif chosen is not None:
                parts = {name: figure.each[part] for name, figure in figures.items() if figure.each is not None}
                figures = {name: Figure(value=defined_mean(each), each=each) for name, each in parts.items()}
            for name, figure in figures.items():
                label = self._labels.get((metric, name), name)
                values[label] = figure.value
                percent = self._metrics[metric].percent
                if figure.each is not None and (ends := interval(figure.each, self._clusters[part], percent=percent)):
                    intervals[label] = ends
        return {**values, "count": len(self._clusters[part]), "intervals": intervals}

    def _recounted(self, metric: str, chosen: Sequence[int]) -> dict[str, Figure]:
        texts, references = [self._texts[i] for i in chosen], [self._references[i] for i in chosen]
        return figures_of(self._metrics[metric], texts, references)


def answer_types(examples: Iterable[Example]) -> dict[str, list[int]]:
    return _groups(example.answer_type or answer_type(example.answer) for example in examples)


def question_types(examples: Iterable[Example]) -> dict[str, list[int]]:
    return _groups(example.question_type or opening(example.question) for example in examples)


def accuracy_of(texts: Sequence[str], examples: Sequence[Example]) -> dict[str, Any]:
    """A baseline's line in the report."""
    return Scoresheet(texts, examples, metrics_named("accuracy")).summary()


def best_choices(answers: Collection[str], examples: Iterable[Example]) -> list[str]:
    """For each question, the best that a model could say if it had only these answers to choose from."""
    allowed = {normalise_answer(answer): answer for answer in answers}
    fallback = next(iter(answers))
    choices = []
    for example in examples:
        possible = [normal for normal in map(normalise_answer, example.answers) if normal in allowed]
        choices.append(allowed[mode(possible)] if possible else fallback)
    return choices


def unseen_shares(seen: TrainingSummary, texts: Sequence[str], examples: Iterable[Example]) -> dict[str, float]:
    """The percentages of the predictions, and of the commonest references, that training never showed."""
    known = set(seen.answers)
    groups = {"unseen_predictions": texts, "unseen_references": [example.answer for example in examples]}
    return {
        name: 100 * sum(normalise_answer(answer) not in known for answer in answers) / len(answers)
        for name, answers in groups.items()
    }


def _groups(labels: Iterable[str]) -> dict[str, list[int]]:
    """The positions of each label, commonest first. Spellings that differ by letter case are one label."""
    members: dict[str, list[int]] = {}
    spelling: dict[str, str] = {}
    for position, label in enumerate(labels):
        members.setdefault(spelling.setdefault(label.lower(), label), []).append(position)
    ranked = sorted(members, key=lambda label: -len(members[label]))
    groups = {label: members[label] for label in ranked[:_MOST_TYPES]}
    if rest := [position for label in ranked[_MOST_TYPES:] for position in members[label]]:
        groups["(all others)"] = rest
    return groups
