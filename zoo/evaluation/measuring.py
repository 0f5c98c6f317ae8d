"""Running metrics, chosen by name, over predictions."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from zoo.catalog.grammar import QUOTED, parse
from zoo.catalog.lookup import as_meant, find
from zoo.data.examples import Example
from zoo.errors import ZooError, explain
from zoo.evaluation.metric import Metric

ACCURACIES = ("accuracy", "vqa-official", "exact")
MetricNames = str | Iterable[str]
_NAME = re.compile(rf"(?:\((?:{QUOTED}|[^)])*+\)|[^,])+")


@dataclass(frozen=True, kw_only=True)
class Figure:
    """One named result of a metric."""

    value: float
    each: np.ndarray | None
    """Its value for each question, if it has one."""


def metrics_named(names: MetricNames, *, built_in: bool = False) -> dict[str, Metric]:
    """Build metrics from names such as `bleu(smoothing=2)`, in a list or joined by commas.

    With `built_in`, and for the accuracies, a plugin's metric of the same name does not displace the zoo's.
    """
    metrics = {}
    for name in _NAME.findall(names if isinstance(names, str) else ",".join(names)):
        for term in parse(name):
            entry = find("metric", as_meant("metric", term.word) if built_in or term.word in ACCURACIES else term.word)
            metric = entry.load()
            try:
                metrics[str(term)] = metric(metric.Spec.model_validate({**entry.options, **term.options}))
            except ValidationError as error:
                raise ZooError(f"In the metric {term}: {explain(error, metric.Spec)}") from error
    return metrics


def figures_of(metric: Metric, texts: Sequence[str], examples: Sequence[Example]) -> dict[str, Figure]:
    if len(texts) != len(examples):
        raise ZooError(f"There are {len(texts):,} predictions for {len(examples):,} questions.")
    return {name: _figure(name, found, len(texts)) for name, found in metric.score_examples(texts, examples).items()}


def defined_mean(values: np.ndarray) -> float:
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else math.nan


def _figure(name: str, found: Any, questions: int) -> Figure:
    values = np.asarray(found, dtype=float)
    if values.ndim == 0:
        return Figure(value=found if isinstance(found, int) else float(values), each=None)
    if values.shape != (questions,):
        raise ZooError(f"The metric {name!r} gave {values.size:,} values for {questions:,} questions.")
    return Figure(value=defined_mean(values), each=values)
