"""A-OKVQA's two accuracies (Schwenk et al. 2022). Neither normalises anything."""

import math
from collections.abc import Sequence

import zoo


class MultipleChoice(zoo.Metric):
    """Gives 100 for the right choice, and otherwise 0. Questions without choices are left out."""

    percent = True

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, list[float]]:
        pairs = zip(predictions, examples, strict=True)
        return {
            "multiple-choice": [100.0 * (text == each.answer) if each.choices else math.nan for text, each in pairs]
        }


class DirectAnswer(zoo.Metric):
    """Scores min(1, matches / 3) in percent, with no annotator left out and nothing normalised.

    Questions that the column `difficult_direct_answer` marks are left out.
    """

    percent = True

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, list[float]]:
        return {"direct-answer": list(map(_credit, predictions, examples))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return "Direct-answer accuracy counts exact matches, and leaves out the questions marked as difficult."


def _credit(prediction: str, example: zoo.Example) -> float:
    if str(example.fields.get("difficult_direct_answer")).lower() in ("true", "1"):
        return math.nan
    return 100 * min(1, example.answers.count(prediction) / 3)
