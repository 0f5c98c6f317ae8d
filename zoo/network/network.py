"""The path of a batch through the four parts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.network.batch import Batch
from zoo.network.blueprint import Blueprint
from zoo.network.fusion_terms import FusionTerms
from zoo.network.joining import blank, joined, told_apart
from zoo.network.standardising import RegionStandardiser, Standardiser
from zoo.parts.connector import Connector
from zoo.parts.fusion import Fusion
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.image import ImageEncoder
from zoo.parts.part import Part
from zoo.parts.records import Context, Fused, Loss, Text, Wants
from zoo.parts.regions import Regions
from zoo.parts.text import Continuation, TextModel
from zoo.parts.tokens import Tokens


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
        self.region_standardiser = RegionStandardiser(self.image.width) if blueprint.image.standardises else None
        self.pooled_standardiser = (
            Standardiser(self.fusion.wiring.pooled_width) if blueprint.text.standardises else None
        )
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

    @property
    def chat(self) -> bool:
        """Whether an instruction-tuned language model writes the answers."""
        return self.text.wiring.continued and self.text.tokenizer.chat

    @property
    def places_photos(self) -> bool:
        """Whether the text model reads each photo's tokens at that photo's place in a conversation."""
        return self.text.tokenizer.takes_turns and self.blueprint.text_reads_photo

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
        context = self.context_of(batch.question, text, fusion)
        loss = self.head.loss(context, replace(batch.targets, states=states))
        if batch.choices is not None and isinstance(self.head, ScoringHead):
            scores = self.head.scores(context).gather(1, batch.choices.clamp(min=0))
            loss = loss.plus("choices", -scores.masked_fill(batch.choices < 0, -torch.inf).log_softmax(1)[:, 0])
        return fusion.added_to(loss)

    def context(self, batch: Batch, *, attention: bool = False) -> Context:
        """Everything that the head answers from."""
        batch = batch.to(self.device)
        wants = Wants(layers=self.head.wiring.layers, attention=attention, cache=self.text.wiring.continued)
        return self.context_of(batch.question, self._text(batch, wants), self.fusion)

    def context_of(self, question: Tokens, text: Text, fusion: Callable[[Tensor, Text], Fused]) -> Context:
        if self.pooled_standardiser is not None:
            text = replace(text, pooled=self.pooled_standardiser(text.pooled))
        return Context(question=question, text=replace(text, encoded=self.fusion.encode(text)), fusion=fusion)

    def connected(self, regions: Regions) -> Regions:
        """Return what the text model is handed: a connector's tokens, or else the regions."""
        if not isinstance(self.fusion, Connector):
            return regions
        tokens, width = self.fusion.connect(regions), self.text.token_width
        if not isinstance(tokens, Regions) or (tokens.features.shape, tokens.boxes.shape) != (
            (*tokens.mask.shape, width),
            (*tokens.mask.shape, 4),
        ):
            raise ZooError(
                f"The connector {self.blueprint.fusion} must return zoo.Regions with features [B,N,{width}], and a "
                "mask [B,N] and boxes [B,N,4] for the same N tokens. `zoo check` tests a part."
            )
        return tokens

    def fit_standardisers(self, batches: Callable[[], Iterable[Batch]]) -> None:
        """Those that are not fitted yet. The regions' comes first, since the text model may read them."""
        with evaluating(self):
            if self.region_standardiser is not None and not self.region_standardiser.cells.fitted:
                self.region_standardiser.fit(
                    [self._photos(batch.to(self.device)) for batch in batches() if batch.photos]
                )
            if self.pooled_standardiser is not None and not self.pooled_standardiser.fitted:
                self.pooled_standardiser.fit(self._text(batch.to(self.device), Wants()).pooled for batch in batches())

    def _photos(self, batch: Batch) -> Regions:
        if isinstance(batch.photos, list) and not batch.photos:
            return blank(self.image.width, self._anchor)
        regions = batch.photos if isinstance(batch.photos, Regions) else self.image(batch.photos)
        return replace(regions, features=regions.features.to(self._anchor.dtype))

    def _regions(self, batch: Batch) -> Regions:
        regions = self._photos(batch)
        if self.region_standardiser is not None:
            regions = self.region_standardiser(regions)
        regions = self.connected(regions)
        if batch.photo_of_row.dim() == 1:
            return regions.select_rows(batch.photo_of_row)
        regions = joined(regions, batch.photo_of_row)
        return regions if self.places_photos else told_apart(regions)

    def _text(self, batch: Batch, wants: Wants) -> Text:
        regions, cached = self._regions(batch), batch.text
        if cached is not None:
            return Text(states=cached.states, mask=batch.question.mask, pooled=cached.pooled, regions=regions)
        text: Text = self.text(batch.question, regions, wants)
        return text


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    was_training = model.training
    if was_training:
        model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            model.train()
