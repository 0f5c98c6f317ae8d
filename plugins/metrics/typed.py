"""Benchmarks with a rule of their own for when an open answer is right: MMMU, MathVista and OCRBench."""

import math
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import zoo

_CUES = ("could be ", "so ", "is ", "thus ", "therefore ", "final ", "answer ", "result ")
_NUMBERS = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[+-]?\d+)?")
_FULL_WIDTH = {0x3000: " ", **{code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~") + 1)}}


class _RightOrWrong(zoo.Metric):
    percent = True
    figure: ClassVar[str]
    rule: ClassVar[str]

    def score_examples(
        self, predictions: Sequence[str], examples: Sequence[zoo.Example]
    ) -> Mapping[str, float | Sequence[float]]:
        return {self.figure: self.marks(predictions, examples)}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return self.rule

    def marks(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> list[float]:
        """Return 100 or 0 for each question."""
        return [
            100.0 * any(text == right if each.choices else self.matches(text, right, each) for right in each.references)
            for text, each in zip(predictions, examples, strict=True)
        ]

    @abstractmethod
    def matches(self, reply: str, reference: str, example: zoo.Example) -> bool:
        """Say whether a reply to an open question gives this reference."""


class Mmmu(_RightOrWrong):
    """Gives 100 for the right choice, or for an open answer that holds the reference after any cue such as "is".

    Numbers match to two decimals, and texts in any letter case. As in the official rule, a text may match inside a
    word: "I cannot see the image." is right for "no". The official script picks a choice at random where it can read
    none, and here that reply is wrong.
    """

    figure = "mmmu"
    rule = (
        "For MMMU, an open answer is right if what follows a cue such as 'is' holds the reference: "
        "a number to two decimals, or a text in any letter case."
    )

    def matches(self, reply: str, reference: str, example: zoo.Example) -> bool:
        tails, wanted = _tails(reply.strip().strip(".").lower()), _number(reference.replace(",", ""))
        if wanted is not None:
            numbers = (_number(found.replace(",", "")) for tail in tails for found in _NUMBERS.findall(tail))
            return any(number is not None and round(number, 2) == round(wanted, 2) for number in numbers)
        text = reference.lower()
        return any(text in (tail if text[1:] else re.findall(r"\w+|\S", tail)) for tail in tails)


class MathVista(_RightOrWrong):
    """Gives 100 for the right choice, number or list.

    An integer is cut to its whole part, a decimal is rounded to the question's `precision`, and spaces in a list are
    ignored. The official script has a language model read any other reply, such as "3 cm", and here that reply is
    wrong.
    """

    figure = "mathvista"
    rule = (
        "For MathVista, an integer is cut to its whole part, and a decimal is rounded to the question's precision. "
        "A final answer that is more than the number is wrong, since no judge reads it."
    )

    def matches(self, reply: str, reference: str, example: zoo.Example) -> bool:
        reply = reply.strip().removesuffix(".")
        given, wanted = _number(reply), _number(reference)
        if given is None or wanted is None:
            return "".join(reply.split()) == "".join(reference.split())
        if example.answer_type == "integer":
            return int(given) == wanted
        precision = _number(str(example.fields.get("precision")))
        return (given if precision is None else round(given, int(precision))) == wanted


class OcrBench(_RightOrWrong):
    """Gives 100 for a reply that contains a reference, in any letter case.

    In HME100k's formulas, case counts and spaces do not. ocrbench-points is the number of such replies, of 1,000 in the
    whole benchmark.
    """

    figure = "ocrbench"
    rule = (
        "For OCRBench, a reply is right if it contains a reference, in any letter case. "
        "In HME100k's formulas case counts, and spaces do not."
    )

    def score_examples(
        self, predictions: Sequence[str], examples: Sequence[zoo.Example]
    ) -> Mapping[str, float | Sequence[float]]:
        marks = self.marks(predictions, examples)
        return {self.figure: marks, "ocrbench-points": marks.count(100)}

    def matches(self, reply: str, reference: str, example: zoo.Example) -> bool:
        if "HME100k" in (example.fields.get("dataset"), example.fields.get("dataset_name")):
            return "".join(reference.split()) in "".join(reply.split())
        wanted, given = (text.translate(_FULL_WIDTH).lower().strip().replace("\n", " ") for text in (reference, reply))
        return bool(wanted) and wanted in given


def _tails(reply: str) -> list[str]:
    """Return the shortest ending of each line that follows a cue, or else the whole reply."""
    lines, tails = reply.split("\n"), []
    for number, line in enumerate(lines, 1):
        cues = (*_CUES, "=") if number == len(lines) else _CUES
        tails.append(min((line.rpartition(cue)[2].strip() for cue in cues if cue in line), key=len, default=""))
    return [tail for tail in tails if tail.strip(":,.!?;'")] or [reply]


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
