"""What each reply is scored as; and for multiple choice, the chance level and rotation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from zoo.data.examples import Example
from zoo.data.naming import by_letter, by_text, choice_named
from zoo.data.replies import after_thinking, final_answer
from zoo.evaluation.measuring import figures_of, metrics_named
from zoo.evaluation.metric import Metric
from zoo.evaluation.report import Prediction, nested

_LONGEST_ANSWER = 20
"""In words. A longer reference is prose."""


def with_answers(predictions: Sequence[Prediction]) -> tuple[list[Prediction], list[str]]:
    """Return the predictions with what each reply is read as, and a note if some could name two choices.

    `A` is both a letter and a text where the choices are labels in a diagram. The other replies settle which.
    """
    asked = [*predictions, *(rotation for each in predictions if each.rotations for rotation in each.rotations)]
    chosen = {place: (each.text, each.example.choices) for place, each in enumerate(asked) if each.example.choices}
    # A large split repeats a few plain answers, so each distinct reply is looked at once.
    stated = {text: answer for text in {each.text for each in asked} if (answer := final_answer(text)) != text}
    answers = {
        place: _open_answer(each, stated[each.text])
        for place, each in enumerate(asked if stated else ())
        if each.text in stated and place not in chosen
    }
    texts = {place: choice_named(*each) or "" for place, each in chosen.items()}
    letters = {
        place: choice_named(reply, choices, letters_first=True) or ""
        for place, (reply, choices) in chosen.items()
        if any(by_letter(choice, choices) for choice in choices)
    }
    notes = []
    if twofold := sum(texts[place] != choice for place, choice in letters.items()):
        said = ((stated.get(reply, reply), choices) for reply, choices in chosen.values())
        letters_lead = sum(bool(by_letter(*each)) - bool(by_text(*each)) for each in said) > 0
        texts |= letters if letters_lead else {}
        taken = "letters, as most others are" if letters_lead else "texts"
        notes = [f"{twofold:,} predictions are one choice's letter and another's text. They were read as {taken}."]
    for place, answer in (answers | texts).items():
        if answer != asked[place].text:
            asked[place] = replace(asked[place], read_as=answer)
    return nested(asked, len(predictions)), notes


def _open_answer(prediction: Prediction, stated: str) -> str:
    """Keep a reply whole where the reference is a whole reply too, such as a description or a worked solution."""
    if any(len(each.split()) > _LONGEST_ANSWER or final_answer(each) != each for each in prediction.example.answers):
        return prediction.text if prediction.text in prediction.example.answers else after_thinking(prediction.text)
    # What would be dropped as LaTeX or as a remark stays where it is a part of the reference.
    spelt = (each for each in prediction.example.answers if each in prediction.text)
    whole = (each for each in spelt if stated and final_answer(f"Answer: {each}") == stated)
    return stated if stated in prediction.example.answers else next(whole, stated)


def reading_notes(predictions: Sequence[Prediction], unanswered: Sequence[Prediction]) -> Iterator[str]:
    """Yield notes on how the replies were read, and on those that give no answer."""
    if chosen := sum(1 for each in predictions if each.example.choices):
        share = f"{chosen:,} of {len(predictions):,}"
        yield f"{share} questions are multiple choice. A reply counts as the choice it names."
    if cut := sum(not each.example.choices for each in predictions if each.read_as):
        yield f"{cut:,} of {len(predictions):,} replies hold more than a final answer. Only that answer was scored."
    if unanswered:
        first = unanswered[0]
        yield (
            f"{len(unanswered):,} of {len(predictions):,} replies give no answer, and count as wrong. "
            f"The first is {first.text[:40]!r}, for question {first.id}."
        )
    if strays := sum(bool(each.example.choices) for each in unanswered):
        yield (
            f"{strays:,} of {chosen:,} multiple-choice replies name no choice, by text or by letter. "
            "To score them as open answers, add --columns choices=."
        )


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
            texts, examples = zip(*((one.answer, one.example) for one in (each, *each.rotations)), strict=True)
            self._worst[each.id] = float(np.min(accuracy.score_examples(texts, examples)["accuracy"]))

    def score_examples(self, predictions: Sequence[str], examples: Sequence[Example]) -> dict[str, list[float]]:
        return {"circular": [self._worst[example.id] if example.choices else math.nan for example in examples]}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return (
            "Circular accuracy counts a multiple-choice question only if it is right under every rotation of its "
            "choices. It leaves out open questions. The other figures and the baselines use the file's own order."
        )
