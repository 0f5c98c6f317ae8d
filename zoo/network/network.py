"""The path of a batch through the four parts."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.network.batch import Batch
from zoo.network.blueprint import Blueprint
from zoo.network.fusion_terms import FusionTerms
from zoo.parts.fusion import Fusion
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.image import ImageEncoder
from zoo.parts.part import Part
from zoo.parts.records import Context, Loss, Text, Wants
from zoo.parts.regions import Regions
from zoo.parts.text import Continuation, TextModel


class Network(nn.Module):
    _anchor: Tensor
    image: ImageEncoder
    text: TextModel
    fusion: Fusion
    head: ScoringHead | GenerativeHead

    def __init__(self, blueprint: Blueprint, parts: list[Any]) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.image, self.text, self.fusion, self.head = parts
        self.register_buffer("_anchor", torch.empty(0), persistent=False)
        self.eval()

    @property
    def name(self) -> str:
        """The canonical name. Building it gives the same architecture."""
        return self.blueprint.name

    @property
    def parts(self) -> dict[str, Part]:
        return {"image": self.image, "text": self.text, "fusion": self.fusion, "head": self.head}

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    def forward(self, batch: Batch) -> Loss:
        if isinstance(self.head, ScoringHead) and not len(self.head.answers):
            raise ZooError("The head has no answers yet. Call model.prepare(data) first.")
        batch = batch.to(self.device)
        if batch.targets is None:
            raise ZooError("A loss needs an answer for every question of the batch.")
        wants = Wants(layers=self.head.wiring.layers)
        states: Tensor | None
        if self.text.wiring.continued and batch.text is None:
            assert isinstance(self.text, Continuation) and batch.targets.tokens is not None
            text, states = self.text.teach(batch.question, batch.targets.tokens, self._regions(batch), wants)
        else:
            text, states = self._text(batch, wants), None if batch.text is None else batch.text.answer
        fusion = FusionTerms(self.fusion, torch.arange(len(text.mask), device=self.device), [])
        context = Context(question=batch.question, text=text, fusion=fusion)
        return fusion.added_to(self.head.loss(context, replace(batch.targets, states=states)))

    def context(self, batch: Batch, *, attention: bool = False) -> Context:
        """Everything that the head answers from."""
        batch = batch.to(self.device)
        wants = Wants(layers=self.head.wiring.layers, attention=attention, cache=self.text.wiring.continued)
        return Context(question=batch.question, text=self._text(batch, wants), fusion=self.fusion)

    def _regions(self, batch: Batch) -> Regions:
        if isinstance(batch.photos, Regions):
            regions = replace(batch.photos, features=batch.photos.features.to(self._anchor.dtype))
        else:
            regions = self.image(batch.photos)
        return regions.select_rows(batch.photo_of_row)

    def _text(self, batch: Batch, wants: Wants) -> Text:
        regions, cached = self._regions(batch), batch.text
        if cached is not None:
            return Text(states=cached.states, mask=batch.question.mask, pooled=cached.pooled, regions=regions)
        text: Text = self.text(batch.question, regions, wants)
        return text
