"""A row's outputs depend on that row alone."""

from dataclasses import replace

import torch
import torch.nn.functional as F

from zoo.parts.regions import Regions
from zoo.parts.tokens import Tokens
from zoo.testing.checks.base import check, require_same
from zoo.testing.probe import ROWS, Probe, probes
from zoo.testing.subject import Subject


@check(
    "text",
    "fusion",
    "head",
    cause="pooling or attending without text.mask, or taking the last column as the last word.",
)
def word_padding(subject: Subject) -> None:
    """More padding after the question, with other ids in it, changes nothing."""
    for probe in probes(subject):
        mask = F.pad(probe.question.mask, (0, 3))
        ids = F.pad(probe.question.ids, (0, 3)).masked_fill(~mask, int(probe.question.ids.max()))
        padded = replace(probe, question=Tokens(ids=ids, mask=mask))
        require_same(probe.outputs(), padded.outputs(), "with padded questions")


@check("text", "fusion", "head", cause="a mean or softmax over regions without regions.mask; see zoo.masked_mean.")
def region_padding(subject: Subject) -> None:
    """More padding after the regions, with other values in it, changes nothing."""
    for probe in (each for each in probes(subject) if each.regions.grid is None):  # a grid has no padding
        mask = F.pad(probe.regions.mask, (0, 2))
        features, boxes = (F.pad(each, (0, 0, 0, 2)) for each in (probe.regions.features, probe.regions.boxes))
        regions = Regions(
            features=torch.where(mask[..., None], features, 5 * torch.randn_like(features)),
            boxes=torch.where(mask[..., None], boxes, torch.rand_like(boxes)),
            mask=mask,
        )
        require_same(probe.outputs(), replace(probe, regions=regions).outputs(), "with padded regions")


@check(
    cause="padding that is not masked, a statistic over dimension 0, a `view` that mixes rows, or dropout in eval mode."
)
def batch_mates(subject: Subject) -> None:
    """A row gives the same outputs whichever rows share its batch."""
    for probe in probes(subject):
        outputs = probe.outputs()
        for places in ((0, 2), (3, 1)):
            pair = Probe.of(subject, probe.model, tuple(ROWS[place] for place in places))
            expected = {name: [rows[place] for place in places] for name, rows in outputs.items()}
            require_same(expected, pair.outputs(), "among other rows")


@check(cause="`squeeze()` without a dimension, or batch normalisation over one value.")
def batch_of_one(subject: Subject) -> None:
    """A single row works, in training mode too, and gives what it gives in a batch."""
    for probe in probes(subject):
        alone = Probe.of(subject, probe.model, ROWS[:1])
        require_same({name: rows[:1] for name, rows in probe.outputs().items()}, alone.outputs(), "alone")
        probe.model.train()
        alone.outputs()


@check(
    "fusion",
    when=lambda subject: not subject.traits.connects,
    cause="attending, pooling or normalising across the Q dimension. A later answer token would leak.",
)
def query_independence(subject: Subject) -> None:
    """A query fused alone gives what it gives among others."""
    for probe in probes(subject):
        together = probe.outputs()
        for place in range(probe.queries.shape[1]):
            alone = replace(probe, queries=probe.queries[:, place : place + 1])
            expected = {name: [row[place : place + 1] for row in rows] for name, rows in together.items()}
            require_same(expected, alone.outputs(), f"with query {place} alone")
