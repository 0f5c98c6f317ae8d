"""The two networks that go by the name of stacked attention."""

from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.rescaling import Rescale, unit_length, unit_scale


class Stacked(zoo.Fusion):
    """Sets glimpses of the regions v beside the query q, as Show, Ask, Attend and Answer does.

        α_j = softmax_k Lin_j(drop(ReLU(W drop(v_k) + Lin(drop(q)))))
        out = [Σ_k α_1k v_k; …; Σ_k α_Gk v_k; q]

    Each v_k has unit length, or with `rescale` length √D. With `hops` it is the stacked attention network instead,
    which refines the query u in turn. Then v_k = tanh(Lin(f_k)), and each hop has its own weights:

        p = softmax_k tanh(Lin(tanh(Lin(v_k)) + tanh(Lin(u))))
        u ← u + Σ_k p_k v_k
    """

    traits = zoo.Traits(reads_regions=True, static=True)
    tiny = {"dim": 24, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=512, ge=1, description="The width in which queries and regions are compared.")
        glimpses: int = Field(default=2, ge=1, description="Maps computed side by side (Kazemi and Elqursh 2017).")
        hops: int | None = Field(
            default=None,
            ge=1,
            description="Instead, refine the query this many times in turn (Yang et al. 2016).",
        )
        dropout: float = Field(default=0.2, ge=0, lt=1, description="Dropout before each layer of the glimpses.")
        rescale: Rescale = True

        @model_validator(mode="after")
        def _one_design(self) -> Self:
            if self.hops is not None and self.glimpses != 2:
                raise ValueError("Give glimpses or hops, not both: each hop has one map")
            return self

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.design = _Glimpses(spec, wiring) if spec.hops is None else _Hops(spec.hops, spec.dim, wiring)
        self.width = self.design.width

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        fused: zoo.Fused = self.design(queries, text.regions)
        return fused


class _Glimpses(nn.Module):
    """Computes the glimpses side by side."""

    def __init__(self, spec: Stacked.Spec, wiring: zoo.Wiring) -> None:
        super().__init__()
        self.width = spec.glimpses * wiring.region_width + wiring.query_width
        self.drop, self.normalise = nn.Dropout(spec.dropout), unit_scale if spec.rescale else unit_length
        self.region = nn.Linear(wiring.region_width, spec.dim, bias=False)
        self.query = nn.Linear(wiring.query_width, spec.dim)
        self.score = nn.Linear(spec.dim, spec.glimpses)
        for layer in (self.region, self.query, self.score):
            nn.init.xavier_uniform_(layer.weight)
        for layer in (self.query, self.score):
            nn.init.zeros_(layer.bias)

    def forward(self, queries: Tensor, regions: zoo.Regions) -> zoo.Fused:
        joint = regions.project(self._keys)[:, None] + self.query(self.drop(queries))[:, :, None]  # [B,Q,R,dim]
        attention = zoo.masked_softmax(self.score(self.drop(joint.relu())).mT, regions.mask)  # [B,Q,G,R]
        glimpses = regions.attend(attention, regions.project(self.normalise)).flatten(2)
        return zoo.Fused(states=torch.cat([glimpses, queries], dim=-1), attention=attention)

    def _keys(self, features: Tensor) -> Tensor:
        keys: Tensor = self.region(self.drop(self.normalise(features)))
        return keys


class _Hops(nn.Module):
    """Refines the query hop by hop."""

    def __init__(self, hops: int, dim: int, wiring: zoo.Wiring) -> None:
        super().__init__()
        self.width = width = wiring.query_width
        self.widths = [width] + [dim] * hops
        self.embed = nn.Sequential(nn.Linear(wiring.region_width, width), nn.Tanh())
        self.regions = nn.ModuleList(nn.Linear(width, dim) for _ in range(hops))
        self.queries = nn.ModuleList(nn.Linear(width, dim) for _ in range(hops))
        self.scores = nn.ModuleList(nn.Linear(dim, 1) for _ in range(hops))

    def forward(self, queries: Tensor, regions: zoo.Regions) -> zoo.Fused:
        values, *keys = regions.project(self._photo).split(self.widths, -1)
        maps = []
        for own, query, score in zip(keys, self.queries, self.scores, strict=True):
            joint = own[:, None] + query(queries).tanh()[:, :, None]  # [B,Q,R,dim]
            maps.append(zoo.masked_softmax(score(joint).tanh().squeeze(-1), regions.mask))
            queries = queries + regions.attend(maps[-1], values)
        return zoo.Fused(states=queries, attention=torch.stack(maps, dim=2))

    def _photo(self, features: Tensor) -> Tensor:
        """v, and beside it each hop's keys: all that depends on the photo alone."""
        values = self.embed(features)
        return torch.cat([values, *(layer(values).tanh() for layer in self.regions)], dim=-1)
