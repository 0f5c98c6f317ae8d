"""The modular co-attention network (Yu et al. 2019), in its encoder-decoder form."""

from dataclasses import dataclass
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.widths import adapter


@dataclass(frozen=True, kw_only=True)
class _Encoded:
    joint: Tensor
    """[B,2·dim]: x̃ + ỹ"""
    attention: Tensor
    """[B,G,R]"""


class ModularCoAttention(zoo.Fusion):
    """The words Y pass through L layers of self-attention. Then the regions X pass through L layers that attend to
    themselves and to that last Y. Each step is LN(x + drop(f(x))).

        Y ← FFN(MHA(Y, Y))        X ← FFN(MHA(MHA(X, X), Y))
        x̃ = Lin([Σ_k softmax_k(MLP_j(X_k)) X_k]_j), and ỹ likewise
        out = LN(x̃ + ỹ + Lin(query))

    The paper has no query. All else is done once for a question, whatever the number of its queries.
    So every token of an answer shares one attention map.
    """

    traits = zoo.Traits(reads_regions=True, reads_question=True, static=True)
    tiny = {"dim": 24, "heads": 2, "layers": 1, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=512, ge=1, description="The width of every layer. The result is twice as wide.")
        heads: int = Field(default=8, ge=1, description="Attention heads; they must divide the width.")
        layers: int = Field(default=6, ge=1, description="Layers for the words, and as many for the regions.")
        glimpses: int = Field(default=1, ge=1, description="Attention maps that pool the words, and the regions.")
        dropout: float = Field(default=0.1, ge=0, lt=1, description="Dropout throughout.")

        @model_validator(mode="after")
        def _heads_divide(self) -> Self:
            if self.dim % self.heads:
                raise ValueError(f"heads={self.heads} does not divide dim={self.dim}")
            return self

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = 2 * spec.dim
        self.word, self.region = adapter(wiring.text_width, spec.dim), nn.Linear(wiring.region_width, spec.dim)
        sizes = spec.dim, spec.heads, 4 * spec.dim, spec.dropout
        self.encoder = nn.ModuleList(nn.TransformerEncoderLayer(*sizes, batch_first=True) for _ in range(spec.layers))
        self.decoder = nn.ModuleList(nn.TransformerDecoderLayer(*sizes, batch_first=True) for _ in range(spec.layers))
        self.pool_words, self.pool_regions = _AttentionalReduction(spec), _AttentionalReduction(spec)
        self.query = nn.Linear(wiring.query_width, self.width)
        self.norm = nn.LayerNorm(self.width)

    def encode(self, text: zoo.Text) -> _Encoded:
        words, regions = self.word(text.states), text.regions.project(self.region)
        for layer in self.encoder:
            words = layer(words, src_key_padding_mask=~text.mask)
        for layer in self.decoder:
            regions = layer(regions, words, tgt_key_padding_mask=~text.regions.mask, memory_key_padding_mask=~text.mask)
        seen, attention = self.pool_regions(regions, text.regions.mask)
        return _Encoded(joint=seen + self.pool_words(words, text.mask)[0], attention=attention)

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        attention = text.encoded.attention[:, None].expand(-1, queries.shape[1], -1, -1)
        return zoo.Fused(states=self.norm(text.encoded.joint[:, None] + self.query(queries)), attention=attention)


class _AttentionalReduction(nn.Module):
    def __init__(self, spec: ModularCoAttention.Spec) -> None:
        super().__init__()
        dim = spec.dim
        self.score = nn.Sequential(
            nn.Linear(dim, dim), nn.ReLU(), nn.Dropout(spec.dropout), nn.Linear(dim, spec.glimpses)
        )
        self.merge = nn.Linear(spec.glimpses * dim, 2 * dim)

    def forward(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        attention = zoo.masked_softmax(self.score(values).mT, mask)  # [B,G,S]
        return self.merge(torch.flatten(attention @ values, 1)), attention
