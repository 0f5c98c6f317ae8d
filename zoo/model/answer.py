"""What asking returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from zoo.parts.photo import Photo


class Alternative(NamedTuple):
    text: str
    confidence: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Attention:
    """Where the model looked: one map over the regions for each label."""

    photo: Photo
    labels: tuple[str, ...]
    """The question's words and then the answer's, or glimpses where the model attends once for the whole."""
    roles: tuple[str, ...]
    """For each label: "question", "answer" or "glimpse"."""
    weights: np.ndarray
    """[labels, R]; each row sums to one."""
    boxes: np.ndarray
    """[R,4]: left, top, right and bottom, in 0..1 of the upright photo."""
    grid: tuple[int, int] | None
    """Rows and columns, if the last regions are the cells of a grid."""
    note: str = ""
    """What the fusion says of its work, such as the modules that it chose."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A model's answer to one question."""

    question: str
    text: str
    confidence: float
    """The probability that the model gives to this whole answer; among `choices`, its share of theirs."""
    alternatives: tuple[Alternative, ...] = ()
    """Other answers, likeliest first."""
    attention: Attention | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.text
