"""From a model's confidence to its probability of being right: beta calibration (Kull et al. 2017)."""

import math
from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

_EDGE = 1e-6
_IDENTITY = np.array([1.0, 1.0, 0.0])
_PULL = 0.5
"""Towards the identity, in questions' worth, so that a handful of answers cannot make it certain."""


class Calibration(BaseModel):
    """Maps a confidence c to a probability p by logit p = a · ln c − b · ln(1 − c) + offset, keeping their order."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    a: float
    b: float
    offset: float
    choices: bool = False
    """Whether it was fitted on shares among choices, which are another quantity than open answers' confidences."""
    prompt: str = "{question}"
    """The prompt that it was fitted under. Confidence under another is another quantity too."""
    fitted_on: str | None = None
    """One digest of all the questions that it was fitted on, so that a report can tell when it scores the same."""

    @classmethod
    def fit(cls, confidences: np.ndarray, scores: np.ndarray) -> Self:
        """Fit by maximum likelihood, from each answer's score in 0..1."""
        from scipy.optimize import minimize
        from scipy.special import expit

        sure, right = np.clip(np.nan_to_num(confidences), _EDGE, 1 - _EDGE), np.asarray(scores, dtype=float)
        features = np.stack([np.log(sure), -np.log1p(-sure), np.ones_like(sure)], axis=1)

        def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, away = features @ weights, weights - _IDENTITY
            loss = np.sum(np.logaddexp(0, logits) - right * logits) + _PULL * away @ away / 2
            return loss, features.T @ (expit(logits) - right) + _PULL * away

        a, b, offset = minimize(cost, _IDENTITY, jac=True, bounds=[(0, None), (0, None), (None, None)]).x
        return cls(a=a, b=b, offset=offset)

    def __call__(self, confidence: float) -> float:
        sure = min(max(confidence, _EDGE), 1 - _EDGE)
        return (1 + math.tanh((self.a * math.log(sure) - self.b * math.log1p(-sure) + self.offset) / 2)) / 2


def calibration_for(calibrations: Iterable[Calibration], choices: bool, prompt: str | None) -> Calibration | None:
    """Return the calibration for this kind of question under this prompt, if there is one."""
    return next(
        (each for each in calibrations if (each.choices, each.prompt) == (choices, prompt or "{question}")), None
    )
