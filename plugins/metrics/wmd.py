"""Word mover's distance (Kusner et al. 2015): the least cost of moving one text's words onto another's."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import ot
from pydantic import Field
from scipy.spatial.distance import cdist

import zoo
from zoo_plugins.metrics.vectors import open_vectors
from zoo_plugins.metrics.words import Words, words


class WordMovers(zoo.Metric):
    """Gives the word mover's distance to the nearest reference, between unit vectors, as gensim's `wmdistance` does.

    Lower is better. Unknown words are left out. Where either side has no known word, the question is left out of the
    mean and counted in wmd-undefined.

    With a model's hub id or folder as `vectors`, a word's vector is the mean of its pieces in the embedding table. The
    default is a 90 MB download. Distances compare only under the same vectors, which the report names.
    """

    lower_is_better = True

    class Spec(zoo.Metric.Spec):
        vectors: str = Field(
            default="sentence-transformers/all-MiniLM-L6-v2",
            description="A GloVe or word2vec text file, or a pretrained model whose embedding table to use.",
        )

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._source = open_vectors(spec.vectors)
        self._looked_up: set[str] = set()
        self._vectors: dict[str, np.ndarray] = {}
        self._distances: dict[tuple[Words, Words], float] = {}

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, int | list[float]]:
        texts = {*predictions, *(answer for answers in references for answer in answers)}
        self._look_up({word for text in texts for word in words(text)})
        known = {text: tuple(word for word in words(text) if word in self._vectors) for text in texts}
        nearest = [
            self._nearest(known[prediction], {known[answer] for answer in answers} - {()})
            for prediction, answers in zip(predictions, references, strict=True)
        ]
        return {"wmd": nearest, "wmd-undefined": sum(map(math.isnan, nearest))}

    def describe(self, references: Sequence[Sequence[str]]) -> str:
        return (
            f"WMD is the distance to the nearest reference, with vectors from {self._source.name}. "
            "It is undefined, and left out of the mean, where either side has no known word."
        )

    def _look_up(self, needed: set[str]) -> None:
        if new := needed - self._looked_up:
            self._looked_up |= new
            for word, vector in self._source.of(new).items():
                if 0 < (norm := np.linalg.norm(vector)) < math.inf:
                    self._vectors[word] = vector / norm

    def _nearest(self, prediction: Words, answers: set[Words]) -> float:
        if not prediction or not answers:
            return math.nan
        return 0.0 if prediction in answers else min(self._distance(prediction, answer) for answer in answers)

    def _distance(self, a: Words, b: Words) -> float:
        if (a, b) not in self._distances:
            (here, supply), (there, demand) = self._bag(a), self._bag(b)
            costs = cdist(here, there)
            # To or from a single word there is only one way to move.
            cost = supply @ costs @ demand if 1 in costs.shape else ot.emd2(supply, demand, costs)
            self._distances[a, b] = float(cost)
        return self._distances[a, b]

    def _bag(self, text: Words) -> tuple[np.ndarray, np.ndarray]:
        counts = Counter(text)
        return np.array([self._vectors[word] for word in counts]), np.array([*counts.values()]) / len(text)
