"""Multiple choice in a report: which choice a prediction names, the chance level, and rotation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from zoo.data.examples import Example
from zoo.data.replies import by_letter, by_text, choice_named, final_answer
from zoo.evaluation.measuring import figures_of, metrics_named
from zoo.evaluation.metric import Metric
from zoo.evaluation.report import Prediction


def as_answers(replies: Sequence[str], examples: Sequence[Example]) -> tuple[list[str], list[str]]:
    """Return each reply, as a choice's text where it names one; and a note if some could name two.

    `A` is both a letter and a text where the choices are labels in a diagram. The other replies settle which.
    """
    texts = list(replies)
    readings: dict[int, list[str | None]] = {}
    for place, (reply, example) in enumerate(zip(replies, examples, strict=True)):
        if example.choices:
            readings[place] = [choice_named(reply, example.choices, letters_first=first) for first in (False, True)]
    said = ((final_answer(replies[place]), examples[place].choices) for place in readings)
    letters_lead = sum(bool(by_letter(*each)) - bool(by_text(*each)) for each in said) > 0
    for place, both in readings.items():
        texts[place] = both[letters_lead] or replies[place]
    twofold = sum(first != second for first, second in readings.values())
    taken = "letters, as most others are" if letters_lead else "texts"
    note = f"{twofold:,} predictions are one choice's letter and another's text. They were read as {taken}."
    return texts, [note] if twofold else []


def choice_notes(texts: Sequence[str], examples: Sequence[Example]) -> list[str]:
    asked = [(text, example) for text, example in zip(texts, examples, strict=True) if example.choices]
    if not asked:
        return []
    notes = [f"{len(asked):,} questions are multiple choice. A prediction stands for the choice that it names."]
    if strays := [(text, example) for text, example in asked if text not in example.choices]:
        text, example = strays[0]
        notes.append(
            f"{len(strays):,} predictions name no choice, by text or by letter. The first is {text[:40]!r}, "
            f"for question {example.id}. To score open-ended answers, add --columns choices=."
        )
    return notes


def chance_level(examples: Sequence[Example]) -> dict[str, Any]:
    """Return the expected accuracy of a choice made at random, as a baseline. An open-ended question earns nothing."""
    [accuracy] = metrics_named("accuracy").values()

    def expected(example: Example) -> float:
        if len(references := example.references) == 1:
            return 100 * example.choices.count(references[0]) / len(example.choices)
        return figures_of(accuracy, example.choices, [example] * len(example.choices))["accuracy"].value

    level = fmean(expected(example) if example.choices else 0 for example in examples)
    return {"accuracy": level, "count": len(examples), "intervals": {}}


def with_rotations(example: Example) -> Example:
    """Give a question each rotation of its choices, as MMBench's protocol asks, unless its file has listed them."""
    example, choices = replace(example, lettered=True), example.choices
    turned = (
        replace(example, id=f"{example.id}/{n}", choices=choices[n:] + choices[:n]) for n in range(1, len(choices))
    )
    return replace(example, rotations=example.rotations or tuple(turned))


class Circular(Metric):
    """MMBench's circular evaluation (Liu et al. 2023): a question earns its worst score over all rotations."""

    percent = True

    def __init__(self, predictions: Sequence[Prediction]) -> None:
        super().__init__(self.Spec())
        [accuracy] = metrics_named("accuracy").values()
        self._worst = {}
        for each in predictions:
            texts, examples = zip(*((one.text, one.example) for one in (each, *each.rotations)), strict=True)
            self._worst[each.id] = float(np.min(accuracy.score_examples(texts, examples)["accuracy"]))

    def score_examples(self, predictions: Sequence[str], examples: Sequence[Example]) -> dict[str, list[float]]:
        return {"circular": [self._worst[example.id] if example.choices else math.nan for example in examples]}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return (
            "Circular accuracy counts a multiple-choice question only if it is right under every rotation of its "
            "choices. The other figures, the baselines and the stored predictions are of the file's own order."
        )
