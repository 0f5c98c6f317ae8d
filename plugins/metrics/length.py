"""How long the answers are."""

from collections.abc import Sequence

import zoo


class Length(zoo.Metric):
    """Counts the mean words, between spaces, of the predictions as `length` and of the references as
    `reference-length`.
    """

    def score(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, list[float]]:
        return {
            "length": [len(prediction.split()) for prediction in predictions],
            "reference-length": [len(" ".join(answers).split()) / len(answers) for answers in references],
        }
