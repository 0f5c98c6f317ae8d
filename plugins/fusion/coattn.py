"""The co-attention of VGGPT-2 (Bellini, Towards Open-Ended VQA Models using Transformers)."""

from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.rescaling import Rescale, unit_scale


class CoAttention(zoo.Fusion):
    """Each query T attends over the regions M, and is gated by what it finds.

        α = softmax_k Lin(ReLU(Lin(M_k) + Lin(T)))
        A = Lin(Σ_k α_k M_k) ⊙ T

    With several heads there is one α for each, and their sums are joined before the last layer.
    """

    traits = zoo.Traits(reads_regions=True, static=True)
    tiny = {"dim": 24}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=512, ge=1, description="The width in which queries and regions are compared.")
        heads: int = Field(default=1, ge=1, description="Attention maps for each query.")
        rescale: Rescale = True

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = wiring.query_width
        self.region = nn.Linear(wiring.region_width, spec.dim)
        self.query = nn.Linear(wiring.query_width, spec.dim)
        self.score = nn.Linear(spec.dim, spec.heads)
        self.gate = nn.Linear(spec.heads * wiring.region_width, self.width)

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        regions = text.regions
        joint = regions.project(self._keys)[:, None] + self.query(queries)[:, :, None]  # [B,Q,R,dim]
        attention = zoo.masked_softmax(self.score(joint.relu()).mT, regions.mask)  # [B,Q,G,R]
        values = regions.project(unit_scale) if self.spec.rescale else None
        found = regions.attend(attention, values).flatten(2)  # [B,Q,G·D]
        return zoo.Fused(states=self.gate(found) * queries, attention=attention)

    def _keys(self, features: Tensor) -> Tensor:
        keys: Tensor = self.region(unit_scale(features) if self.spec.rescale else features)
        return keys
