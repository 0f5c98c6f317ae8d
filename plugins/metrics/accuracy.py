"""VQA accuracy (Antol et al. 2015) in its two common forms, and the exact match."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from unicodedata import normalize

import zoo
from zoo import normalise_answer

# With fewer references, leaving one out cannot leave the three matches that full credit takes.
_FEWEST_TO_LEAVE_OUT = 4
_VQA_VOTES = 10
_faithful = partial(normalise_answer, official=False)


class Accuracy(zoo.Metric):
    percent = True

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, list[float]]:
        return {"accuracy": list(map(_accuracy_credit, predictions, references))}

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, list[float]]:
        return {"accuracy": _with_choices(_accuracy_credit, predictions, examples)}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        few = sum(len(answers) < _FEWEST_TO_LEAVE_OUT for answers in references)
        match = "a normalised match with any reference"
        leave_one_out = "VQA's leave-one-out rule, with both sides always normalised"
        if few == len(references):
            return f"Accuracy is {match}, since no question has the four that VQA's leave-one-out rule needs."
        rule = f"Accuracy follows {leave_one_out}"
        rule += f"; with under four references ({few:,} questions), {match}." if few else "."
        if all(len(set(answers)) == len(answers) for answers in references):
            return f"{rule} It takes references for votes, and none here repeats: for accepted spellings, use anls."
        return rule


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

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, list[float]]:
        return {"exact": _with_choices(_exact_credit, predictions, examples)}


def _with_choices(
    credit: Callable[[str, Sequence[str]], float], predictions: Sequence[str], examples: Sequence[zoo.Example]
) -> list[float]:
    """Choices may differ by no more than a capital or a comma, so only the right one's very text counts."""
    credits = []
    for prediction, example in zip(predictions, examples, strict=True):
        answers = (example.right_choice,) if example.right_choice else example.answers
        by_choice = example.choices and len(answers) < _FEWEST_TO_LEAVE_OUT
        credits.append(100.0 * (prediction in answers) if by_choice else credit(prediction, answers))
    return credits


def _accuracy_credit(prediction: str, answers: Sequence[str]) -> float:
    """Published scores over VQA's ten votes rest on the official normaliser's quirks. No others do."""
    if len(answers) >= _VQA_VOTES:
        return _votes(prediction, answers, normalise_answer if prediction.isascii() else _composed)
    return _votes(prediction, answers, _faithful) if prediction.strip() else 0.0


def _official_credit(prediction: str, answers: Sequence[str]) -> float:
    if len(answers) >= _FEWEST_TO_LEAVE_OUT and _unanimous(answers):
        return 100.0 * (_trimmed(prediction) == _trimmed(answers[0]))
    return _votes(prediction, answers, normalise_answer)


def _exact_credit(prediction: str, answers: Sequence[str]) -> float:
    if not prediction.strip():
        return 0.0
    if 2 * answers.count(answers[0]) > len(answers):
        return 100.0 * (prediction == answers[0] or _faithful(prediction) == _faithful(answers[0]))
    votes: dict[str, int] = {}
    for answer in dict.fromkeys(answers):
        normal = _faithful(answer)
        votes[normal] = votes.get(normal, 0) + answers.count(answer)
    return 100.0 * (_faithful(prediction) == max(votes, key=votes.__getitem__))


def _votes(prediction: str, answers: Sequence[str], normal_form: Callable[[str], str]) -> float:
    if answers.count(prediction) >= _FEWEST_TO_LEAVE_OUT:  # full credit, whatever the others say
        return 100.0
    normal = normal_form(prediction)
    matches = 0
    for answer in set(answers):  # annotators mostly agree, so this is a third of the work
        if normal_form(answer) == normal:
            matches += answers.count(answer)
    return _credit(matches, len(answers))


def _composed(answer: str) -> str:
    return normalise_answer(normalize("NFC", answer))


def _unanimous(answers: Sequence[str]) -> bool:
    """Spaces around an answer do not count: the official script trims before it compares."""
    spellings = set(answers)
    return len(spellings) == 1 or len(set(map(_trimmed, spellings))) == 1


@cache
def _credit(matches: int, references: int) -> float:
    """The mean, over each annotator left out in turn, of min(1, matches among the others / 3)."""
    if references < _FEWEST_TO_LEAVE_OUT:
        return 100.0 * (matches > 0)
    thirds = matches * min(3, matches - 1) + (references - matches) * min(3, matches)
    return 100 * thirds / (3 * references)


def _trimmed(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ").strip()
