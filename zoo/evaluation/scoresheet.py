"""Summing figures up, overall and by type, and the answers that the baselines give."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from statistics import mode
from typing import Any

import numpy as np

from zoo.data.answers import answer_type, normalise_answer, opening
from zoo.data.examples import Example
from zoo.data.groups import groups_of
from zoo.data.source import Source
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError, suggest
from zoo.evaluation.intervals import Interval, interval, pseudo_values
from zoo.evaluation.measuring import ACCURACIES, Figure, defined_mean, figures_of, metrics_named
from zoo.evaluation.metric import Metric

_MOST_TYPES = 100
Groups = dict[str, list[int]]  # for each label, the positions of its questions
_OWN_COLUMNS: dict[str, Callable[[Example], Any]] = {
    "question": lambda example: example.question,
    "answer": lambda example: example.answer,
    "image": lambda example: [photo.id for photo in example.photos],
    "group": lambda example: example.group,
    "answer_type": lambda example: example.answer_type or answer_type(example.answer),
    "question_type": lambda example: example.question_type or opening(example.question),
}
"""The columns that a format reads into an example itself, which are therefore not among its `fields`."""


class Scoresheet:
    """Some metrics' figures for one list of predictions, to be summed up over all of it or over a part."""

    def __init__(self, texts: Sequence[str], examples: Sequence[Example], metrics: Mapping[str, Metric]) -> None:
        self._texts, self._examples = texts, list(examples)
        self.groups = groups_of(self._examples)
        self._metrics = metrics
        self._found = {name: figures_of(metric, texts, self._examples) for name, metric in metrics.items()}
        # Where two metrics give one name, as bleu(smoothing=1) and bleu(smoothing=2) do, the later is marked.
        self._labels: dict[tuple[str, str], str] = {}
        for metric, figures in self._found.items():
            for name in figures:
                self._labels[metric, name] = f"{name} ({metric})" if name in self._labels.values() else name
        self.metric_of = {label: metric for (metric, _), label in self._labels.items()}
        """For each figure, the metric that gives it."""

    def scores(self) -> dict[str, list[float]]:
        each = {label: self._found[metric][name].each for (metric, name), label in self._labels.items()}
        return {label: values.tolist() for label, values in each.items() if values is not None}

    def notes(self) -> list[str]:
        """Return the metrics' notes. The accuracies' are left out if every question has just one right choice."""
        matched = any(not each.choices or len(each.references) > 1 for each in self._examples)
        described = [metric for name, metric in self._metrics.items() if matched or name not in ACCURACIES]
        return [note for metric in described for note in metric.remarks(self._texts, self._examples)]

    def first_figure(self, metric: str) -> str:
        return self._labels[metric, next(iter(self._found[metric]))]

    def values(self, label: str) -> np.ndarray:
        """Return each question's share in a figure: its own score, or a pseudo-value where the figure is no mean."""
        metric, name = next(key for key, each in self._labels.items() if each == label)
        if (each := self._found[metric][name].each) is not None:
            return each
        return pseudo_values(lambda rows: self._recounted(metric, rows)[name].value, self.groups)

    def overall(self, lead: str) -> dict[str, Any]:
        """Return the summary of all the questions, in which the first figure of the metric `lead` has an interval."""
        summary, label = self.summary(), self.first_figure(lead)
        if label not in summary["intervals"]:
            ends = interval(self.values(label), self.groups, percent=self._metrics[lead].percent)
            summary["intervals"] |= {label: ends} if ends else {}
        return summary

    def summary(self, chosen: Sequence[int] | None = None, *, recount: bool = True) -> dict[str, Any]:
        """Return the figures, `count` and `intervals` of the `chosen` questions, by default all.

        Without `recount`, a subset gets only the figures that are means over questions.
        """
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
                if figure.each is not None and (ends := interval(figure.each, self.groups[part], percent=percent)):
                    intervals[label] = ends
        return {**values, "count": len(self.groups[part]), "intervals": intervals}

    def summaries(self, groups: Groups, *, recount: bool = True) -> dict[str, dict[str, Any]]:
        return {label: self.summary(part, recount=recount) for label, part in groups.items()}

    def _recounted(self, metric: str, chosen: Iterable[int]) -> dict[str, Figure]:
        texts, examples = [self._texts[i] for i in chosen], [self._examples[i] for i in chosen]
        return figures_of(self._metrics[metric], texts, examples)


def answer_types(examples: Iterable[Example]) -> Groups:
    return _groups(enumerate(map(_OWN_COLUMNS["answer_type"], examples)))


def question_types(examples: Iterable[Example]) -> Groups:
    return _groups(enumerate(map(_OWN_COLUMNS["question_type"], examples)))


def column_groups(examples: Sequence[Example], column: str) -> Groups:
    """Group the questions by a column of the data. One whose cell is a list counts under each of its values."""
    names = dict.fromkeys(name for example in examples for name in example.fields)
    alike = [name for name in names if str(name).lower() == column.lower()]
    if alike:
        cells = [example.fields.get(column if column in names else alike[0]) for example in examples]
    else:
        cells = list(map(_OWN_COLUMNS[column.lower()], examples)) if column.lower() in _OWN_COLUMNS else []
    if not alike and not any(cells):
        known = [*map(str, names), *(name for name, cell in _OWN_COLUMNS.items() if any(map(cell, examples)))]
        raise ZooError(f"The data has no column {column!r} to break scores down by. {suggest(column, known)}")
    values = ((cell or [None]) if isinstance(cell, list | tuple) else [cell] for cell in cells)
    try:
        return _groups(
            (place, label or "(blank)")
            for place, cell in enumerate(values)
            for label in dict.fromkeys(map(Source.as_text, cell))
        )
    except ZooError as error:
        raise ZooError(f"Scores cannot be broken down by {column!r}. {error}") from error


def accuracy_of(texts: Sequence[str], examples: Sequence[Example]) -> dict[str, Any]:
    """Summarise the accuracy of a baseline's answers for the report."""
    return Scoresheet(texts, examples, metrics_named("accuracy")).summary()


def ceiling_of(answers: Collection[str], sheet: Scoresheet, examples: Sequence[Example]) -> dict[str, Any]:
    """Summarise the best accuracy that a fixed list of answers allows. `sheet` holds the model's own scores."""
    allowed = {normalise_answer(answer, official=False) for answer in answers}

    def best(example: Example) -> str:
        if example.choices:  # the model picks one of these, whatever its list holds
            return mode([each for each in example.references if each in example.choices] or [""])
        normal = [normalise_answer(answer, official=False) for answer in example.references]
        possible = [answer for answer in normal if answer in allowed]
        return example.references[normal.index(mode(possible))] if possible else ""

    listed = Scoresheet(list(map(best, examples)), examples, metrics_named("accuracy")).values("accuracy")
    # A benchmark's own normalisation may accept an answer that the plain one above does not.
    values = np.maximum(listed, sheet.values("accuracy"))
    ends = interval(values, sheet.groups, percent=True)
    return {"accuracy": defined_mean(values), "count": len(values), "intervals": {"accuracy": ends} if ends else {}}


def unseen_shares(seen: TrainingSummary, texts: Sequence[str], examples: Iterable[Example]) -> dict[str, float]:
    """Return the percentages of the predictions, and of the commonest references, that training never showed."""
    known = set(seen.answers)
    groups = {"unseen_predictions": texts, "unseen_references": [example.answer for example in examples]}
    return {
        name: 100 * sum(normalise_answer(answer) not in known for answer in answers) / len(answers)
        for name, answers in groups.items()
    }


def _groups(labels: Iterable[tuple[int, str]]) -> Groups:
    """Return the positions of each label, commonest first. Spellings that differ by letter case are one label."""
    members: dict[str, list[int]] = {}
    spelling: dict[str, str] = {}
    group_of = cache(lambda label: members.setdefault(spelling.setdefault(label.lower(), label), []))
    for position, label in labels:
        group_of(label).append(position)
    ranked = sorted(members, key=lambda label: -len(members[label]))
    groups = {label: members[label] for label in ranked[:_MOST_TYPES]}
    if rest := {position for label in ranked[_MOST_TYPES:] for position in members[label]}:
        groups["(all others)"] = sorted(rest)
    return groups
