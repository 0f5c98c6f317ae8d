"""The fusion of "deeper LSTM Q + norm I" (Antol et al. 2015, VQA: Visual Question Answering)."""

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo


class Product(zoo.Fusion):
    """With v the mean of the regions, scaled to unit length, and no attention:

    z = tanh(Lin(drop(q))) ⊙ tanh(Lin(drop(v)))
    """

    tiny = {"dim": 48, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=1024, ge=1, description="The width in which query and photo are multiplied.")
        dropout: float = Field(default=0.5, ge=0, lt=1, description="Dropout on the query and on the photo.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = spec.dim
        self.drop = nn.Dropout(spec.dropout)
        self.query = nn.Linear(wiring.query_width, spec.dim)
        self.photo = nn.Linear(wiring.region_width, spec.dim)

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        photo = F.normalize(zoo.masked_mean(text.regions.features, text.regions.mask), dim=-1, eps=1e-6)  # [B,D]
        seen = self.photo(self.drop(photo)).tanh()
        return zoo.Fused(states=self.query(self.drop(queries)).tanh() * seen[:, None])
