"""VQA accuracy (Antol et al. 2015) in its two common forms, and the exact match."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from unicodedata import normalize

import zoo
from zoo import normalise_answer

# With fewer references, leaving one out cannot leave the three matches that full credit takes.
_FEWEST_TO_LEAVE_OUT = 4
_VQA_VOTES = 10
# Cached here too, since even a call in Python counts, over millions of references.
_official, _plain = (lru_cache(2**19)(partial(normalise_answer, official=each)) for each in (True, False))


class Accuracy(zoo.Metric):
    """Scores a normalised match with the references, in percent.

    - References that all differ are accepted spellings, and a match with any earns 100.
    - References that repeat are votes. Four or more follow VQA's rule, which is the mean of min(1, matches / 3) with
      each annotator left out in turn: of ten, 1, 2, 3 and 4 matches earn 30, 60, 90 and 100. Of fewer, only the
      majority's answer counts.
    - With choices and under four references, the reply must name the right choice.

    Both sides go through `zoo.normalise_answer(text, official=False)`, which keeps every sign and bracket. Ten
    references in the formats vqa, vizwiz and textvqa get the official normaliser instead, as in lmms-eval, since
    published scores rest on it. The report says which rule applied.
    """

    percent = True

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, list[float]]:
        return {"accuracy": _with_choices(_accuracy_credit, predictions, examples)}

    def remarks(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> list[str]:
        open_ended = [each for each in examples if not each.choices or len(each.references) > 1]
        official = sum(map(_is_official, open_ended))
        own = [each.answers for each in open_ended if not _is_official(each)] if official < len(open_ended) else []
        votes = sum(len(set(answers)) < len(answers) for answers in own)
        spellings = sum(len(answers) > 1 for answers in own) - votes
        rules = {
            "Accuracy follows VQA's leave-one-out rule, with both sides normalised as by its script.": official,
            "Accuracy is a normalised match with the reference.": len(own) - votes - spellings,
            f"{spellings:,} questions have references that all differ. These are taken for accepted spellings, and a "
            "normalised match with any earns 100.": spellings,
            f"{votes:,} questions have references that repeat. These are taken for votes: four or more follow VQA's "
            "leave-one-out rule, and of fewer only the majority's answer counts.": votes,
        }
        return [rule for rule, count in rules.items() if count]


class OfficialAccuracy(zoo.Metric):
    """Scores by VQA's rule as the official script does (GT-Vision-Lab/VQA, March 2021), in percent.

    It differs from `accuracy` in three ways. Its normaliser equates `-5` with `5`, `B+` with `B-`, and `A` with
    nothing. It normalises nothing where four or more references all agree once trimmed, so `Yes.` scores 0 against ten
    times `yes`. And it takes any four references for votes, and any fewer for accepted spellings.
    """

    percent = True

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, list[float]]:
        return {"vqa-official": _with_choices(_official_credit, predictions, examples)}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        if all(len(answers) < _FEWEST_TO_LEAVE_OUT for answers in references):
            return ""
        return "vqa-official, like the official script, normalises nothing where all the references agree."


class Exact(zoo.Metric):
    """Gives 100 where the whole answer equals the commonest reference, and otherwise 0.

    Both go through `zoo.normalise_answer(text, official=False)`.
    """

    percent = True

    def score_examples(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> dict[str, list[float]]:
        return {"exact": _with_choices(_exact_credit, predictions, examples)}


def _with_choices(
    credit: Callable[[str, zoo.Example], float], predictions: Sequence[str], examples: Sequence[zoo.Example]
) -> list[float]:
    """Choices may differ by no more than a capital or a comma, so only the right one's very text counts."""
    return [
        100.0 * (prediction in example.references)
        if example.choices and len(example.references) < _FEWEST_TO_LEAVE_OUT
        else credit(prediction, example)
        for prediction, example in zip(predictions, examples, strict=True)
    ]


def _is_official(example: zoo.Example) -> bool:
    """Published scores over VQA's ten votes rest on the official normaliser's quirks. No others do."""
    return example.official and len(example.answers) >= _VQA_VOTES


def _accuracy_credit(prediction: str, example: zoo.Example) -> float:
    answers = example.answers
    if _is_official(example):
        return _credit(_matches(prediction, answers, _official if prediction.isascii() else _composed), len(answers))
    matches = _matches(prediction, answers, _plain) if prediction.strip() else 0
    if len(set(answers)) == len(answers):
        return 100.0 * (matches > 0)
    return 100.0 * (matches > 1) if len(answers) < _FEWEST_TO_LEAVE_OUT else _credit(matches, len(answers))


def _official_credit(prediction: str, example: zoo.Example) -> float:
    answers = example.references
    if len(answers) < _FEWEST_TO_LEAVE_OUT:
        return 100.0 * (_matches(prediction, answers, _official) > 0)
    matches = _matches(prediction, answers, _official)
    if matches == len(answers) and _unanimous(answers):
        return 100.0 * (_trimmed(prediction) == _trimmed(answers[0]))
    return _credit(matches, len(answers))


def _exact_credit(prediction: str, example: zoo.Example) -> float:
    answers = example.answers
    if not prediction.strip():
        return 0.0
    if 2 * answers.count(usual := sorted(answers)[len(answers) // 2]) > len(answers):  # a majority holds the middle
        return 100.0 * (prediction == usual or _plain(prediction) == _plain(usual))
    votes: dict[str, int] = {}
    for answer in dict.fromkeys(answers):
        normal = _plain(answer)
        votes[normal] = votes.get(normal, 0) + answers.count(answer)
    return 100.0 * (_plain(prediction) == max(votes, key=votes.__getitem__))


def _matches(prediction: str, answers: Sequence[str], normal_form: Callable[[str], str]) -> int:
    """Count the references that equal the prediction, at least as far as the four that earn full credit."""
    if (matches := answers.count(prediction)) >= _FEWEST_TO_LEAVE_OUT:
        return matches
    return list(map(normal_form, answers)).count(normal_form(prediction))


def _composed(answer: str) -> str:
    return normalise_answer(normalize("NFC", answer))


def _unanimous(answers: Sequence[str]) -> bool:
    """Spaces around an answer do not count: the official script trims before it compares."""
    return len(set(map(_trimmed, answers))) == 1


@cache
def _credit(matches: int, references: int) -> float:
    """Return the mean, over each annotator left out in turn, of min(1, matches among the others / 3)."""
    thirds = matches * min(3, matches - 1) + (references - matches) * min(3, matches)
    return 100 * thirds / (3 * references)


def _trimmed(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ").strip()
