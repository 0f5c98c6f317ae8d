"""Padding batches to a few shapes, so that each is compiled once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.network.batch import Batch, ResidentRows, TextStates
from zoo.parts.regions import Regions

MOST_BUCKETS = 6
_RARE = 0.01
"""The share of steps, those with the longest texts, that get no bucket."""


class Shape(NamedTuple):
    """What a batch needs, or a bucket holds, in tokens."""

    longest: int
    """One row's question and answer together."""
    question: int
    answer: int
    answers: int
    """All the rows' answers together."""

    @classmethod
    def of(cls, questions: Sequence[int], answers: Sequence[int]) -> "Shape":
        return cls(max(map(sum, zip(questions, answers, strict=True))), max(questions), max(answers), sum(answers))

    def covering(self, other: "Shape") -> "Shape":
        return Shape(*map(max, self, other))


def choose_buckets(shapes: Sequence[Shape]) -> list[Shape]:
    """The few that pad these batches least, smallest first: a partition by length, by dynamic programming."""
    shapes = sorted(shapes)[: len(shapes) - int(_RARE * len(shapes))]
    lengths = sorted({shape.longest for shape in shapes})
    groups = [[shape for shape in shapes if shape.longest == length] for length in lengths]
    before = [0, *accumulate(map(len, groups))]
    best: list[tuple[float, list[int]]] = [(0, [0])] + [(float("inf"), [])] * len(groups)  # tokens, and the cuts
    for _ in range(MOST_BUCKETS):
        best[1:] = [
            min(
                (best[start][0] + (before[end] - before[start]) * length, [*best[start][1], end])
                for start in range(end)
            )
            for end, length in enumerate(lengths, 1)
        ]
    cuts = best[-1][1]
    members = (shapes[before[start] : before[end]] for start, end in pairwise(cuts))
    return [Shape(*map(max, zip(*each, strict=True))) for each in members]


class Buckets:
    """For batches of `rows` rows of cached features."""

    def __init__(self, shapes: Sequence[Shape], rows: int) -> None:
        self.shapes, self.rows = choose_buckets(shapes), rows
        self.layout: object = None

    def pad(self, batch: Batch) -> Batch:
        """In the smallest bucket that holds it, with a photo for each row. One that fits none is left as it is."""
        assert batch.targets is not None
        question, answer, photos = batch.question, batch.targets.tokens, batch.photos
        shape = Shape.of(question.lengths, answer.lengths if answer else [0] * len(question.ids))
        bucket = next((each for each in self.shapes if each.covering(shape) == each), None)
        if bucket is None or len(question.ids) != self.rows or isinstance(photos, list) or batch.choices is not None:
            return batch
        if batch.photo_of_row.dim() > 1:
            return batch
        regions = photos if isinstance(photos, Regions) else photos.regions
        self.layout = self.layout or (regions.mask.shape[1], regions.grid)
        if self.layout != (regions.mask.shape[1], regions.grid) or regions.extras:
            return batch
        if isinstance(photos, Regions):
            photos = replace(photos.select_rows(batch.photo_of_row))
        else:
            photos = ResidentRows(regions, photos.rows[batch.photo_of_row])
        return Batch(
            question=question.bucketed(bucket.question, self.rows * bucket.question, bucket.longest),
            photos=photos,
            photo_of_row=torch.arange(self.rows),
            targets=replace(
                batch.targets, tokens=answer and answer.bucketed(bucket.answer, bucket.answers, bucket.longest)
            ),
            text=batch.text and _padded_states(batch.text, bucket),
        )


def _padded_states(text: TextStates, bucket: Shape) -> TextStates:
    def padded(states: Tensor, length: int) -> Tensor:
        return F.pad(states, (0, 0, 0, length - states.shape[1]))

    answer = None if text.answer is None else padded(text.answer, bucket.answer)
    return TextStates(states=padded(text.states, bucket.question), pooled=text.pooled, answer=answer)
