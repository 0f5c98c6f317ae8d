"""Ensembles: several fusions, each under a scoring head of its own, on one image encoder and one text model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, cast

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.network.fusion_terms import FusionTerms
from zoo.parts.answer_list import AnswerList
from zoo.parts.fusion import Fusion
from zoo.parts.head import ScoringHead
from zoo.parts.part import Corpus, Part, Wiring
from zoo.parts.records import Context, Fused, Loss, Targets, Text
from zoo.parts.regions import Regions
from zoo.parts.spec import Spec
from zoo.parts.towers import Towers, save_each


class Membership(BaseModel):
    """The two options that make any fusion a member of an ensemble."""

    copies: int = Field(
        default=1, ge=1, le=64, description="How many such members there are, each with its own weights."
    )
    tower: int | None = Field(default=None, ge=0, description="The one joined tower that they see, from 1; 0 for none.")


class Members(Fusion):
    """Holds an ensemble's fusions. Each sees its own channels of the regions, or is blind where it has None."""

    firsts: Sequence[int]
    """For each term of the name, the place of its first copy."""

    def __init__(self, spec: Spec, wiring: Wiring, members: Sequence[Fusion], channels: Sequence[slice | None]) -> None:
        super().__init__(spec, wiring)
        self.members, self.channels = cast(list[Fusion], nn.ModuleList(members)), channels
        self.width = sum(member.width for member in members)

    def encode(self, text: Text) -> list[tuple[Fusion, Text]]:
        """Return each member with the text that it would have been given alone."""
        texts = (replace(text, regions=_seen(text.regions, channels)) for channels in self.channels)
        return [(one, replace(own, encoded=one.encode(own))) for one, own in zip(self.members, texts, strict=True)]

    def prepare(self, corpus: Corpus) -> None:
        for member in self.members:
            member.prepare(corpus)

    def save(self, folder: Path) -> None:
        save_each(self.members, folder)

    def forward(self, queries: Tensor, text: Text) -> Fused:
        """Return the members' states side by side, and the mean attention of those that see."""
        fused = [member(queries, own) for member, own in text.encoded]
        maps = [
            each.attention.mean(2, keepdim=True)
            for each, channels in zip(fused, self.channels, strict=True)
            if channels and each.attention is not None
        ]
        states = torch.cat([each.states for each in fused], dim=-1)
        return Fused(states=states, attention=torch.stack(maps).mean(0) if maps else None)


class Average(ScoringHead):
    """Gives the mean of its members' probabilities. Each member learns from its own loss."""

    firsts: Sequence[int]

    def __init__(self, spec: Spec, wiring: Wiring, members: Sequence[ScoringHead]) -> None:
        super().__init__(spec, wiring)
        self.members = cast(list[ScoringHead], nn.ModuleList(members))

    @property
    def answers(self) -> AnswerList:  # type: ignore[override]
        return self.members[0].answers

    def prepare(self, corpus: Corpus) -> None:
        for member in self.members:
            member.prepare(corpus)
        if any(list(member.answers) != list(self.answers) for member in self.members):
            raise ZooError("The heads of an ensemble must pick from one list of answers. Give them the same `answers`.")

    def scores(self, context: Context) -> Tensor:
        scores = [head.scores(replace(context, text=text, fusion=fusion)) for head, fusion, text in self._each(context)]
        return torch.stack(scores).logsumexp(0) - math.log(len(scores))

    def loss(self, context: Context, targets: Targets) -> Loss:
        rows, losses = torch.arange(len(context.text.mask), device=context.text.mask.device), []
        for head, fusion, text in self._each(context):
            terms = FusionTerms(fusion, rows, [])
            losses.append(terms.added_to(head.loss(replace(context, text=text, fusion=terms), targets)))
        return reduce(add, losses)

    def save(self, folder: Path) -> None:
        save_each(self.members, folder)

    def _each(self, context: Context) -> Iterator[tuple[ScoringHead, Any, Text]]:
        return ((head, fusion, text) for head, (fusion, text) in zip(self.members, context.text.encoded, strict=True))


def parts_of_terms(part: Part) -> list[Any]:
    """List the part that each term of a slot stands for. Of a member's copies, that is the first."""
    if isinstance(part, Members | Average):
        return [part.members[place] for place in part.firsts]
    return list(part.towers) if isinstance(part, Towers) else [part]


def _seen(regions: Regions, channels: slice | None) -> Regions:
    if channels is not None:
        return replace(regions, features=regions.features[..., channels])
    ones = torch.ones_like(regions.features[:, :1, :1])  # what a blind encoder gives
    return Regions(features=ones, mask=ones[..., 0] > 0, boxes=torch.cat([0 * ones, 0 * ones, ones, ones], dim=2))
