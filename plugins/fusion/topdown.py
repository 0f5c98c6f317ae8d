"""Top-down attention (Anderson et al. 2018), in the form of hengyuan-hu/bottom-up-attention-vqa."""

from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.weight_norm import NormalisedLinear


class TopDown(zoo.Fusion):
    """Every layer is weight-normalised, and F is a layer followed by ReLU:

    α = softmax_k Lin(drop(F(v_k) ⊙ F(q)))
    z = F(q) ⊙ F(Σ_k α_k v_k)
    """

    tiny = {"dim": 48, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=1024, ge=1, description="The width of both products.")
        dropout: float = Field(default=0.2, ge=0, lt=1, description="Dropout before the attention's scores.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = spec.dim
        self.region = _rectified(wiring.region_width, spec.dim)
        self.query = _rectified(wiring.query_width, spec.dim)
        self.drop = nn.Dropout(spec.dropout)
        self.score = NormalisedLinear(spec.dim, 1)
        self.asked = _rectified(wiring.query_width, spec.dim)
        self.found = _rectified(wiring.region_width, spec.dim)

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        regions = text.regions
        joint = regions.project(self.region)[:, None] * self.query(queries)[:, :, None]  # [B,Q,R,dim]
        attention = zoo.masked_softmax(self.score(self.drop(joint)).mT, regions.mask)  # [B,Q,1,R]
        found = self.found(regions.attend(attention[:, :, 0]))
        return zoo.Fused(states=self.asked(queries) * found, attention=attention)


def _rectified(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(NormalisedLinear(inputs, outputs), nn.ReLU())
