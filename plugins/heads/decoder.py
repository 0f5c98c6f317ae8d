"""A plain transformer decoder (Vaswani et al. 2017)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

import zoo
from zoo_plugins.bases.word_head import WordHead, preceding, starts
from zoo_plugins.layers.key_values import KeyValues
from zoo_plugins.layers.transformer import DecoderLayer, sinusoids
from zoo_plugins.layers.widths import adapter


@dataclass(frozen=True, kw_only=True)
class _State:
    memories: Tensor
    """[B,K,S,dim], which all layers share."""
    mask: Tensor
    """[B,K,S]"""
    cache: KeyValues | None = None
    """Of the answer so far, while decoding."""


class Decoder(WordHead):
    """y = Emb(token) + sinusoid(position), through layers of causal attention, cross-attention and a feed-forward
    network, to logits = W y.

    Its memory is the text model's last layer, where it has layers, and the question's states fused with the photo.

    It learns its words from the training answers. The memory is never projected: an answer is far shorter, so the key
    and value matrices are applied on the answer's side, which gives the same result.
    """

    traits = zoo.Traits(queries="states", layers=1)
    tiny = {"dim": 48, "heads": 2, "layers": 2, "feedforward": 48, "dropout": 0.0}

    class Spec(WordHead.Spec):
        dim: int = Field(default=512, ge=1, description="The width of a token's state.")
        heads: int = Field(default=8, ge=1, description="Attention heads; they must divide the width.")
        layers: int = Field(default=6, ge=1, description="Decoder layers.")
        feedforward: int = Field(default=2048, ge=1, description="The inner width of the feed-forward networks.")
        dropout: float = Field(default=0.1, ge=0, lt=1, description="Dropout within the layers.")

        @model_validator(mode="after")
        def _heads_divide(self) -> Self:
            if self.dim % self.heads:
                raise ValueError(f"heads={self.heads} does not divide dim={self.dim}")
            return self

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring, embedding=spec.dim, dim=spec.dim, bias=False)
        # Where the fusion adds nothing, its states are of the text model's kind, and take the same way in.
        self.from_text = adapter(wiring.text_width, spec.dim) if wiring.layers or not wiring.fuses else nn.Identity()
        self.from_fusion = adapter(wiring.fused_width, spec.dim) if wiring.fuses else None
        self.layers: Any = nn.ModuleList(self.make_layer() for _ in range(spec.layers))
        for layer in self.layers.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def make_layer(self) -> DecoderLayer:
        return DecoderLayer(self.spec.dim, self.spec.heads, self.spec.feedforward, self.spec.dropout)

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.tokens is not None
        states = self._read(preceding(targets.tokens), self._first_state(context))
        return zoo.token_loss(targets.tokens.real(states), self.output, targets.tokens)

    def start(self, context: zoo.Context) -> zoo.Step:
        state = replace(self._first_state(context), cache=KeyValues.empty(context.text.mask))
        return self.step(state, starts(context))

    def step(self, state: _State, ids: Tensor) -> zoo.Step:
        return zoo.Step(logits=self.output(self._read(ids[:, None], state)[:, 0]), state=state)

    def _first_state(self, context: zoo.Context) -> _State:
        memories = self._memories(context)
        longest = max(each.mask.shape[1] for each in memories)
        states = torch.stack([F.pad(each.states, (0, 0, 0, longest - each.mask.shape[1])) for each in memories], dim=1)
        mask = torch.stack([F.pad(each.mask, (0, longest - each.mask.shape[1])) for each in memories], dim=1)
        return _State(memories=states, mask=mask)

    def _memories(self, context: zoo.Context) -> list[zoo.Memory]:
        """Each of the text model's layers with the fused question after it, or the fused question alone."""
        text, fused = context.text, context.fuse(context.text.states).states
        layers = [replace(layer, states=self.from_text(layer.states)) for layer in text.layers]
        if layers and fused is text.states:  # nothing was fused, and the last layer holds the question already
            return layers
        question = zoo.Memory(states=(self.from_fusion or self.from_text)(fused), mask=text.mask)
        return [_joined(layer, question) for layer in layers] or [question]

    def _read(self, ids: Tensor, state: _State) -> Tensor:
        """The states [B,N,dim] after ids [B,N], which are added to any cache. Positions count from 1."""
        first = 1
        if state.cache is not None:
            first += state.cache.mask.shape[1]
            state.cache.grow(ids.shape[1])
        states: Tensor = self.embedding(ids)
        states = states + sinusoids(first, like=states)
        for depth, layer in enumerate(self.layers):
            states = layer(states, state.memories, state.mask, state.cache, depth)
        return states


def _joined(first: zoo.Memory, second: zoo.Memory) -> zoo.Memory:
    return zoo.Memory(states=torch.cat([first.states, second.states], 1), mask=torch.cat([first.mask, second.mask], 1))
