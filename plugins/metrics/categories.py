"""Scores in which each category counts alike, whatever its size: macro accuracy, and MME's sum."""

import math
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import TypeVar

from pydantic import Field

import zoo
from zoo_plugins.metrics.accuracy import Accuracy

Value = TypeVar("Value")
_COGNITION = ("commonsense_reasoning", "numerical_calculation", "text_translation", "code_reasoning")


class Macro(zoo.Metric):
    """Takes the `accuracy` within each value of a column, and gives the mean of those, in percent."""

    percent = True

    class Spec(zoo.Metric.Spec):
        by: str = Field(default="category", description="The data's column of categories.")

    spec: Spec

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, float]:
        marks = Accuracy(Accuracy.Spec()).score_examples(predictions, examples)["accuracy"]
        return {"macro": fmean(map(fmean, _grouped(_column(examples, self.spec.by), marks).values()))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return f"Macro accuracy is the mean of the accuracies within each {self.spec.by}."


class Mme(zoo.Metric):
    """Gives each category its accuracy plus the share of its photos with both answers right, and sums them.

    A category can earn 200, and the whole benchmark 2,800. `mme` is `mme-perception` plus `mme-cognition`. A reply is
    read as yes or no by its first four characters, as MME's script does.
    """

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, float]:
        marks = (_yes_or_no(text) == each.answer.lower() for text, each in zip(predictions, examples, strict=True))
        rows = zip(_column(examples, "pair"), marks, strict=True)
        points = {}
        for category, own in _grouped(_column(examples, "category"), rows).items():
            pairs = _grouped(*zip(*own, strict=True)).values()
            both = [all(pair) for pair in pairs if pair[1:]]
            points[category] = 100 * (fmean(mark for _, mark in own) + fmean(both or [0]))
        return {
            "mme": math.fsum(points.values()),
            "mme-perception": math.fsum(each for name, each in points.items() if name not in _COGNITION),
            "mme-cognition": math.fsum(each for name, each in points.items() if name in _COGNITION),
        }

    def remarks(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> list[str]:
        categories = _column(examples, "category")
        pairs = _grouped(zip(categories, _column(examples, "pair"), strict=True), examples).values()
        alone = sum(len(pair) == 1 for pair in pairs)
        return [
            "MME adds each category's accuracy to the share of its photos with both answers right. "
            f"The categories here can earn {200 * len(set(categories)):,}, and the whole benchmark's 2,800.",
            *[f"{alone:,} questions lack the other of their pair, and count only towards the accuracy."] * bool(alone),
        ]


def _yes_or_no(reply: str) -> str:
    """Read a reply by its first four characters, as MME's script does."""
    opening = reply.strip().lower().replace(".", "")[:4]
    return next((word for word in ("yes", "no") if word in opening or opening == word[0]), "")


def _column(examples: Sequence[zoo.Example], name: str) -> list[str]:
    if not all(name in example.fields for example in examples):
        raise zoo.ZooError(f"This metric needs the column {name!r} for every question, and the data lacks it.")
    return [str(example.fields[name]) for example in examples]


def _grouped(keys: Iterable[Hashable], values: Iterable[Value]) -> dict[Hashable, list[Value]]:
    groups: dict[Hashable, list[Value]] = {}
    for key, value in zip(keys, values, strict=True):
        groups.setdefault(key, []).append(value)
    return groups
