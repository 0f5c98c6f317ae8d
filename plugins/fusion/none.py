"""No fusion: for text models that have already read the photo, and for blind models."""

from torch import Tensor

import zoo


class PassThrough(zoo.Fusion):
    """Gives the queries back."""

    traits = zoo.Traits(static=True)

    def __init__(self, spec: zoo.Fusion.Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = wiring.query_width

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        return zoo.Fused(states=queries)
