"""Multiple choice in a report: which choice a prediction names, the chance level, and rotation."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from statistics import fmean
from typing import Any, Self

import numpy as np

from zoo.data.examples import Example, references_of
from zoo.data.letters import by_letter, by_text
from zoo.evaluation.measuring import figures_of, metrics_named
from zoo.evaluation.metric import Metric
from zoo.evaluation.report import Prediction


def as_choices(texts: Sequence[str], examples: Sequence[Example]) -> tuple[list[str], list[str]]:
    """Each prediction that names a choice, as that choice's text; and a note if some could name two.

    `A` is both a letter and a text where the choices are labels in a diagram. The other predictions settle which.
    """
    readings = {
        place: (by_text(text, example.choices), by_letter(text, example.choices))
        for place, (text, example) in enumerate(zip(texts, examples, strict=True))
        if example.choices
    }
    letters_lead = sum(bool(letter) - bool(spelled) for spelled, letter in readings.values()) > 0
    chosen = list(texts)
    for place, (spelled, letter) in readings.items():
        chosen[place] = (letter or spelled if letters_lead else spelled or letter) or texts[place]
    twofold = sum(bool(spelled and letter and spelled != letter) for spelled, letter in readings.values())
    taken = "letters, as most others are" if letters_lead else "texts"
    note = f"{twofold:,} predictions are one choice's letter and another's text. They were read as {taken}."
    return chosen, [note] if twofold else []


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
    """The expected accuracy of a choice made at random, as a baseline. An open-ended question earns nothing."""
    [accuracy] = metrics_named("accuracy").values()

    def expected(example: Example) -> float:
        if len(references := references_of(example)) == 1:
            return 100 * example.choices.count(references[0]) / len(example.choices)
        return figures_of(accuracy, example.choices, [example] * len(example.choices))["accuracy"].value

    level = fmean(expected(example) if example.choices else 0 for example in examples)
    return {"accuracy": level, "count": len(examples), "intervals": {}}


class Circular(Metric):
    """MMBench's circular evaluation (Liu et al. 2023): a question earns its worst score over all rotations."""

    percent = True

    def __init__(self, worst: Mapping[str | int, float]) -> None:
        super().__init__(self.Spec())
        self._worst = worst

    @classmethod
    def of(cls, predictions: Sequence[Prediction], ask: Callable[[Sequence[Example], str], list[Prediction]]) -> Self:
        [accuracy] = metrics_named("accuracy").values()
        worst: dict[str | int, float] = {}
        examples = [prediction.example for prediction in predictions]
        for turns in count(1):
            credits = accuracy.score_examples(
                [each.text for each in predictions], [each.example for each in predictions]
            )
            for each, credit in zip(predictions, np.asarray(credits["accuracy"]).tolist(), strict=True):
                worst[each.id] = min(credit, worst.get(each.id, credit))
            # One that has failed need not be asked again.
            examples = [example for example in examples if worst[example.id] and turns < len(example.choices)]
            if not examples:
                break
            rotated = [replace(each, choices=each.choices[turns:] + each.choices[:turns]) for each in examples]
            predictions = ask(rotated, f"Rotation {turns}")
        return cls(worst)

    def score_examples(self, predictions: Sequence[str], examples: Sequence[Example]) -> dict[str, list[float]]:
        return {"circular": [self._worst[example.id] if example.choices else math.nan for example in examples]}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return (
            "Circular accuracy counts a multiple-choice question only if it is right under every rotation of its "
            "choices. The other figures, the baselines and the stored predictions are of the file's own order."
        )
