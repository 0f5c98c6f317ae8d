"""Corpus BLEU (Papineni et al. 2002), with the smoothing methods of Chen and Cherry (2014)."""

import warnings
from collections.abc import Sequence

from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu
from pydantic import Field

import zoo
from zoo_plugins.metrics.words import words

_ORDERS = (1, 2, 3, 4)
_METHODS = ("none", "add-epsilon", "add-one", "NIST geometric", "Chen and Cherry")


class Bleu(zoo.Metric):
    """Gives bleu-1 to bleu-4, from 0 to 1: nltk's `corpus_bleu` over all references, on lower-cased word tokens."""

    class Spec(zoo.Metric.Spec):
        smoothing: int = Field(
            default=2,
            ge=0,
            le=4,
            description="0 none, 1 add-epsilon, 2 add-one, 3 NIST geometric, 4 Chen and Cherry.",
        )

    spec: Spec

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
        with warnings.catch_warnings():
            # Unsmoothed, nltk warns of each order without a match, which for short answers is most of them.
            warnings.simplefilter("ignore", UserWarning)
            scores = corpus_bleu(
                # A repeated reference changes neither the clipped counts nor the closest length.
                [list(set(map(words, answers))) for answers in references],
                list(map(words, predictions)),
                weights=[(1 / order,) * order for order in _ORDERS],
                smoothing_function=getattr(SmoothingFunction(), f"method{self.spec.smoothing}"),
            )
        return {f"bleu-{order}": float(score) for order, score in zip(_ORDERS, scores, strict=True)}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        method = self.spec.smoothing
        return (
            "BLEU is nltk's corpus BLEU over all references, from 0 to 1, on lower-cased word tokens, "
            f"with smoothing method {method} ({_METHODS[method]})."
        )
