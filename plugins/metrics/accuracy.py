"""VQA accuracy (Antol et al. 2015) in its two common forms, and the exact match."""

from collections.abc import Sequence
from functools import cache

import zoo

# With fewer references, leaving one out cannot leave the three matches that full credit takes.
_FEWEST_TO_LEAVE_OUT = 4


class Accuracy(zoo.Metric):
    percent = True

    def score(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, list[float]]:
        return {"accuracy": list(map(_normalised_credit, predictions, references))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        few = sum(len(answers) < _FEWEST_TO_LEAVE_OUT for answers in references)
        match = "a normalised match with any reference"
        leave_one_out = "VQA's leave-one-out rule, with both sides always normalised"
        if few == len(references):
            return f"Accuracy is {match}, since no question has the four that VQA's leave-one-out rule needs."
        if few:
            return (
                f"Accuracy follows {leave_one_out}; with under four references ({few:,} questions), {match}."
            )
        return f"Accuracy follows {leave_one_out}."


class OfficialAccuracy(zoo.Metric):
    percent = True

    def score(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, list[float]]:
        return {"vqa-official": list(map(_official_credit, predictions, references))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        if all(len(answers) < _FEWEST_TO_LEAVE_OUT for answers in references):
            return ""
        return "vqa-official, like the official script, normalises nothing where all the references agree."


class Exact(zoo.Metric):
    percent = True

    def score(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, list[float]]:
        return {"exact": list(map(_exact_credit, predictions, references))}


def _normalised_credit(prediction: str, answers: Sequence[str]) -> float:
    matches = list(map(zoo.normalise_answer, answers)).count(zoo.normalise_answer(prediction))
    return _credit(matches, len(answers))


def _official_credit(prediction: str, answers: Sequence[str]) -> float:
    if len(answers) >= _FEWEST_TO_LEAVE_OUT and len(distinct := set(map(_trimmed, set(answers)))) == 1:
        return 100.0 * (_trimmed(prediction) in distinct)
    return _normalised_credit(prediction, answers)


def _exact_credit(prediction: str, answers: Sequence[str]) -> float:
    normal = list(map(zoo.normalise_answer, answers))
    return 100.0 * (zoo.normalise_answer(prediction) == max(dict.fromkeys(normal), key=normal.count))


@cache
def _credit(matches: int, references: int) -> float:
    """The mean, over each annotator left out in turn, of min(1, matches among the others / 3)."""
    if references < _FEWEST_TO_LEAVE_OUT:
        return 100.0 * (matches > 0)
    thirds = matches * min(3, matches - 1) + (references - matches) * min(3, matches)
    return 100 * thirds / (3 * references)


def _trimmed(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ").strip()
