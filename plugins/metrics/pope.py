"""POPE's figures for yes/no questions (Li et al. 2023), with yes as the positive class."""

import math
from collections.abc import Sequence

import zoo

_DENIALS = {"No", "no", "not"}


class Pope(zoo.Metric):
    percent = True

    def score(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, float | Sequence[float]]:
        labels = [zoo.normalise_answer(max(answers, key=answers.count)) for answers in references]
        said = ["yes" if _says_yes(prediction) else "no" for prediction in predictions]
        pairs = [pair if pair[1] in ("yes", "no") else None for pair in zip(said, labels, strict=True)]
        hits, false_alarms, misses = map(pairs.count, [("yes", "yes"), ("yes", "no"), ("no", "yes")])
        return {
            "pope-f1": _percent(2 * hits, 2 * hits + false_alarms + misses),
            "pope-precision": _percent(hits, hits + false_alarms),
            "pope-recall": _percent(hits, hits + misses),
            "pope-accuracy": [100.0 * (pair[0] == pair[1]) if pair else math.nan for pair in pairs],
            "pope-yes": [100.0 * (pair[0] == "yes") if pair else math.nan for pair in pairs],
        }

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return (
            "POPE's figures cover the yes/no questions. As in its script, a prediction means no if its first "
            "sentence has the word No, no or not, and any other, even an empty one, means yes."
        )


def _says_yes(prediction: str) -> bool:
    return _DENIALS.isdisjoint(prediction.partition(".")[0].replace(",", "").split(" "))


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else math.nan
