"""The meshed decoder (Cornia et al. 2020), at the sizes with which Guan and Chen put it on VL-BERT."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.heads.decoder import Decoder
from zoo_plugins.layers.transformer import DecoderLayer


class MeshedDecoder(Decoder):
    """A transformer decoder whose every layer reads the text model's last K layers E¹…Eᴷ, and gates what it finds.

        c_j = Att(s, Eʲ)                    one set of weights for every j
        α_j = σ(Lin_j([s; c_j]))
        m = Σ_j α_j ⊙ c_j / √K

    Each Eʲ is followed by the question's states fused with the photo. A text model with fewer than K layers gives
    those that it has; with none, the fused states are the one memory.
    """

    class Spec(Decoder.Spec):
        dim: int = Field(default=768, ge=1, description="The width of a token's state.")
        heads: int = Field(default=12, ge=1, description="Attention heads; they must divide the width.")
        layers: int = Field(default=3, ge=1, description="Decoder layers.")
        feedforward: int = Field(default=3072, ge=1, description="The inner width of the feed-forward networks.")
        memories: int = Field(default=3, ge=1, description="How many of the text model's last layers are read.")

    @classmethod
    def traits_of(cls, spec: Any) -> zoo.Traits:
        return zoo.Traits(queries="states", layers=spec.memories)

    def make_layer(self) -> DecoderLayer:
        return _MeshedLayer(self.spec, max(1, self.wiring.layers))


class _MeshedLayer(DecoderLayer):
    def __init__(self, spec: MeshedDecoder.Spec, memories: int) -> None:
        super().__init__(spec.dim, spec.heads, spec.feedforward, spec.dropout)
        self.gates = nn.ModuleList(nn.Linear(2 * spec.dim, spec.dim) for _ in range(memories))

    def merge(self, states: Tensor, found: Tensor) -> Tensor:
        gated = [
            gate(torch.cat([states, each], dim=-1)).sigmoid() * each
            for gate, each in zip(self.gates, found.unbind(1), strict=True)
        ]
        merged: Tensor = torch.stack(gated).sum(0) / len(gated) ** 0.5
        return merged
