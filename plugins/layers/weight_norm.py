"""Weight normalisation (Salimans and Kingma 2016), with one gain for a whole layer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo


class NormalisedLinear(nn.Linear):
    """y = g (W / ‖W‖) x + b, with g starting at ‖W‖. Unlike torch's own parametrisation, it can grow."""

    counted: Tensor
    """[outputs,1]: 1 for the rows that ‖W‖ is taken over."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.gain = nn.Parameter(self.weight.detach().norm())
        self.register_buffer("counted", torch.ones(outputs, 1))

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.normalised(), self.bias)

    def normalised(self) -> Tensor:
        weight: Tensor = self.weight * (self.gain / (self.weight * self.counted).norm())
        return weight

    @torch.no_grad()
    def grow(self, size: int) -> None:
        """Give it `size` outputs. Rows added to a layer that has some stay out of ‖W‖, or they would shrink those."""
        known = self.out_features
        zoo.grow(self, size)
        self.counted = F.pad(self.counted, (0, 0, 0, self.out_features - known), value=0 if known else 1)
        if not known:
            self.gain.copy_(self.weight.norm())
