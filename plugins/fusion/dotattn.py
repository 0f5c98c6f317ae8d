"""Dot-product attention and a gate: a fusion that is quick to train on frozen features."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

import zoo


class DotAttention(zoo.Fusion):
    """With g the encoder's global token, or else the mean of the regions v, and q the query after dropout:

    α_j = softmax_k W v_k · Lin_j(q) / √key
    seen = act(Lin([Σ_k α_jk v_k + g]_j))        asked = act(Lin(q))
    out = LN([asked ⊙ seen; asked])
    """

    traits = zoo.Traits(reads_regions=True, static=True)
    tiny = {"dim": 48, "key": 8, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=512, ge=1, description="The width of the product. The result is twice as wide.")
        key: int = Field(default=64, ge=1, description="The width in which queries and regions are compared.")
        glimpses: int = Field(default=1, ge=1, description="Attention maps for each query.")
        dropout: float = Field(default=0.1, ge=0, lt=1, description="Dropout on the query.")
        activation: Literal["gelu", "none"] = Field(default="gelu", description="With none, the product is bilinear.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = 2 * spec.dim
        self.drop = nn.Dropout(spec.dropout)
        self.query = nn.Linear(wiring.query_width, spec.glimpses * spec.key)
        self.key = nn.Linear(spec.key, wiring.region_width, bias=False)
        self.seen = nn.Linear(spec.glimpses * wiring.region_width, spec.dim)
        self.asked = nn.Linear(wiring.query_width, spec.dim)
        self.activation = nn.GELU() if spec.activation == "gelu" else nn.Identity()
        self.norm = nn.LayerNorm(self.width)
        nn.init.kaiming_uniform_(self.key.weight, a=5**0.5, mode="fan_out")

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        regions, queries = text.regions, self.drop(queries)
        # The keys' matrix is applied to the one query rather than to the many regions: q·(W v) = (Wᵀq)·v.
        sought = self.key(self.query(queries).unflatten(-1, (self.spec.glimpses, -1)))  # [B,Q,G,D]
        scores = torch.einsum("bqgd,brd->bqgr", sought, regions.features) / self.spec.key**0.5
        attention = zoo.masked_softmax(scores, regions.mask)
        whole = regions.whole()
        seen = self.activation(self.seen((regions.attend(attention) + whole[:, None, None]).flatten(2)))
        asked = self.activation(self.asked(queries))
        return zoo.Fused(states=self.norm(torch.cat([asked * seen, asked], dim=-1)), attention=attention)
