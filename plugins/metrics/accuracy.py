"""VQA accuracy (Antol et al. 2015) in its two common forms, and the exact match."""

from collections.abc import Sequence
from functools import cache
from statistics import mode

import zoo
from zoo import normalise_answer

# With fewer references, leaving one out cannot leave the three matches that full credit takes.
_FEWEST_TO_LEAVE_OUT = 4


class Accuracy(zoo.Metric):
    percent = True

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, list[float]]:
        return {"accuracy": list(map(_normalised_credit, predictions, references))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        few = sum(len(answers) < _FEWEST_TO_LEAVE_OUT for answers in references)
        match = "a normalised match with any reference"
        leave_one_out = "VQA's leave-one-out rule, with both sides always normalised"
        if few == len(references):
            return f"Accuracy is {match}, since no question has the four that VQA's leave-one-out rule needs."
        if few:
            return f"Accuracy follows {leave_one_out}; with under four references ({few:,} questions), {match}."
        return f"Accuracy follows {leave_one_out}."


class OfficialAccuracy(zoo.Metric):
    percent = True

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, list[float]]:
        return {"vqa-official": list(map(_official_credit, predictions, references))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        if all(len(answers) < _FEWEST_TO_LEAVE_OUT for answers in references):
            return ""
        return "vqa-official, like the official script, normalises nothing where all the references agree."


class Exact(zoo.Metric):
    percent = True

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, list[float]]:
        return {"exact": list(map(_exact_credit, predictions, references))}


def _normalised_credit(prediction: str, answers: Sequence[str]) -> float:
    normal = normalise_answer(prediction)
    matches = 0
    for answer in set(answers):  # annotators mostly agree, so this is a third of the work
        if normalise_answer(answer) == normal:
            matches += answers.count(answer)
    return _credit(matches, len(answers))


def _official_credit(prediction: str, answers: Sequence[str]) -> float:
    if len(answers) >= _FEWEST_TO_LEAVE_OUT and _unanimous(answers):
        return 100.0 * (_trimmed(prediction) == _trimmed(answers[0]))
    return _normalised_credit(prediction, answers)


def _exact_credit(prediction: str, answers: Sequence[str]) -> float:
    first_is_majority = 2 * answers.count(answers[0]) > len(answers)
    commonest = normalise_answer(answers[0]) if first_is_majority else mode(map(normalise_answer, answers))
    return 100.0 * (normalise_answer(prediction) == commonest)


def _unanimous(answers: Sequence[str]) -> bool:
    """Spaces around an answer do not count: the official script trims before it compares."""
    first = _trimmed(answers[0])
    return all(answer == first or _trimmed(answer) == first for answer in answers)


@cache
def _credit(matches: int, references: int) -> float:
    """The mean, over each annotator left out in turn, of min(1, matches among the others / 3)."""
    if references < _FEWEST_TO_LEAVE_OUT:
        return 100.0 * (matches > 0)
    thirds = matches * min(3, matches - 1) + (references - matches) * min(3, matches)
    return 100 * thirds / (3 * references)


def _trimmed(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ").strip()
