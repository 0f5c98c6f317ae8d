"""The bilinear attention network (Kim et al. 2018), without its counting module."""

from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.weight_norm import NormalisedLinear
from zoo_plugins.layers.widths import adapter


@dataclass(frozen=True, kw_only=True)
class _Encoded:
    joint: Tensor
    """[B,dim]"""
    attention: Tensor
    """[B,G,R]: each map, summed over the words."""


class BilinearAttention(zoo.Fusion):
    """Each glimpse j has a map over all pairs of a word x_t and a region v_k. F is ReLU(Lin(drop(·))), and every
    Lin but the query's is weight-normalised.

        A_j = softmax_{t,k} p_j · (F(x_t) ⊙ F(v_k))                 through 3·dim, from the words as they came
        x_t ← x_t + Lin_j(drop(Σ_{t,k} A_jtk F_j(x_t) ⊙ F_j(v_k)))      for each glimpse in turn
        out = Σ_t x_t + Lin(query)

    The paper has no query. All else is done once for a question, whatever the number of its queries.
    So every token of an answer shares one attention map.
    """

    traits = zoo.Traits(reads_regions=True, reads_question=True)
    tiny = {"dim": 24, "glimpses": 2, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=1024, ge=1, description="The width of the words, and of the result.")
        glimpses: int = Field(default=4, ge=1, description="Bilinear attention maps.")
        dropout: float = Field(default=0.2, ge=0, lt=1, description="Dropout before each layer.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = dim = spec.dim

        def rectified(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Dropout(spec.dropout), NormalisedLinear(inputs, outputs), nn.ReLU())

        self.word = adapter(wiring.text_width, dim)
        self.word_key, self.region_key = rectified(dim, 3 * dim), rectified(wiring.region_width, 3 * dim)
        self.score = NormalisedLinear(3 * dim, spec.glimpses)
        self.word_values = nn.ModuleList(rectified(dim, dim) for _ in range(spec.glimpses))
        self.region_values = nn.ModuleList(rectified(wiring.region_width, dim) for _ in range(spec.glimpses))
        self.outputs = nn.ModuleList(NormalisedLinear(dim, dim) for _ in range(spec.glimpses))
        self.drop = nn.Dropout(spec.dropout)
        self.query = nn.Linear(wiring.query_width, dim)
        self.score.bias.requires_grad_(False)  # it would cancel in the softmax

    def encode(self, text: zoo.Text) -> _Encoded:
        words, regions = self.word(text.states), text.regions
        weighted = self.word_key(words)[:, None] * self.score.normalised()[:, None]  # [B,G,T,3·dim]
        scores = weighted.flatten(1, 2) @ regions.project(self.region_key).mT
        pairs = text.mask[:, :, None] & regions.mask[:, None]  # [B,T,R]
        maps = zoo.masked_softmax(scores.view(pairs.shape[0], self.spec.glimpses, -1), pairs.flatten(1))
        maps = maps.unflatten(2, pairs.shape[1:])  # [B,G,T,R]
        layers = zip(maps.unbind(1), self.word_values, self.region_values, self.outputs, strict=True)
        for pair_map, word_value, region_value, output in layers:
            pooled = (word_value(words) * (pair_map @ regions.project(region_value))).sum(1)
            words = words + output(self.drop(pooled))[:, None]
        return _Encoded(joint=torch.where(text.mask[..., None], words, 0).sum(1), attention=maps.sum(2))

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        attention = text.encoded.attention[:, None].expand(-1, queries.shape[1], -1, -1)
        return zoo.Fused(states=text.encoded.joint[:, None] + self.query(queries), attention=attention)
