"""Ways for an answer to match one of its accepted spellings. Each question earns its best match."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

from pydantic import Field
from rapidfuzz.distance import Levenshtein

import zoo

Figures = dict[str, list[float]]


class Strict(zoo.Metric):
    """Gives 100 for the very text of any reference. Only the spaces around it and its Unicode form are ignored."""

    percent = True

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Figures:
        pairs = zip(predictions, references, strict=True)
        return {"strict": [100.0 * (_typed(text) in map(_typed, answers)) for text, answers in pairs]}


class Anls(zoo.Metric):
    """Scores 1 - NL in percent, where NL is the normalised Levenshtein distance to the nearest reference.

    Letter case and extra spaces are ignored (Biten et al. 2019, equation 1). Past the threshold an answer earns 0, as
    in the challenge's script. The `anls` package gives 0 at exactly the threshold too.
    """

    percent = True

    class Spec(zoo.Metric.Spec):
        threshold: float = Field(default=0.5, gt=0, le=1, description="The distance past which an answer earns 0.")

    spec: Spec

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Figures:
        return {"anls": list(map(self._similarity, predictions, references))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return f"ANLS is in percent, ignores letter case, and gives 0 past a distance of {self.spec.threshold:g}."

    def _similarity(self, prediction: str, answers: Sequence[str]) -> float:
        text, *spellings = (" ".join(_typed(each).lower().split()) for each in (prediction, *answers))
        distance = min(Levenshtein.normalized_distance(text, spelling) for spelling in spellings)
        return 100 * (1 - distance) if distance <= self.spec.threshold else 0.0


class Relaxed(zoo.Metric):
    """Gives 100 for a number within the tolerance of any reference, or for another answer that matches but for case.

    It follows Masry et al. 2022, section 5.1, as Pix2Struct's code and lmms-eval compute it. So `25%` is 0.25, a
    reference of 0 is matched as text, and a word's final full stop is not forgiven.
    """

    percent = True

    class Spec(zoo.Metric.Spec):
        tolerance: float = Field(default=0.05, ge=0, description="The relative error allowed in a number.")

    spec: Spec

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Figures:
        pairs = zip(predictions, references, strict=True)
        return {"relaxed": [100.0 * any(self._matches(text, each) for each in answers) for text, answers in pairs]}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return (
            f"Relaxed accuracy allows a number to be {100 * self.spec.tolerance:g}% off, and reads 5% as 0.05. "
            "Any other answer, and 0, must match but for letter case."
        )

    def remarks(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> list[str]:
        references = [example.references for example in examples]
        stripped = [text.strip().removesuffix(".") for text in predictions]
        lost = sum(map(float.__lt__, *(self.score(texts, references)["relaxed"] for texts in (predictions, stripped))))
        note = f"{lost:,} answers are wrong only for their final full stop, which the official rule does not forgive."
        return [self.describe(references), *[note] * bool(lost)]

    def _matches(self, prediction: str, answer: str) -> bool:
        given, wanted = _number(prediction), _number(answer)
        if given is None or not wanted:
            return _typed(prediction).lower() == _typed(answer).lower()
        return abs(given - wanted) / abs(wanted) <= self.spec.tolerance


class TokenOverlap(zoo.Metric):
    """Gives token-f1, token-recall and token-precision, in percent: SQuAD's overlap of normalised words.

    Repeated words count each time. Of several references, the one with the best F1 is used for all three.
    """

    percent = True

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Figures:
        pairs = zip(predictions, references, strict=True)
        best = [max(_overlap(text, answer) for answer in answers) for text, answers in pairs]
        names = ("token-f1", "token-recall", "token-precision")
        return {name: [100 * each[place] for each in best] for place, name in enumerate(names)}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return "Token F1, recall and precision count normalised words. Recall alone rewards long answers."


def _overlap(prediction: str, answer: str) -> tuple[float, float, float]:
    given, wanted = (Counter(zoo.normalise_answer(text, official=False).split()) for text in (prediction, answer))
    if not (shared := (given & wanted).total()):
        return 0, 0, 0
    return 2 * shared / (given.total() + wanted.total()), shared / wanted.total(), shared / given.total()


def _number(text: str) -> float | None:
    try:
        return float(text.rstrip("%")) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def _typed(text: str) -> str:
    return normalize("NFC", text).strip()
