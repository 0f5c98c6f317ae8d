"""Weight normalisation (Salimans and Kingma 2016), with one gain for a whole layer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo


class NormalisedLinear(nn.Linear):
    """y = g (W / ‖W‖) x + b, with g starting at ‖W‖. Unlike torch's own parametrisation, it can grow."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.gain = nn.Parameter(self.weight.detach().norm())

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self._scaled(), self.bias)

    @torch.no_grad()
    def grow(self, size: int) -> None:
        """Give it `size` outputs. Those that it has keep their values."""
        if size > self.out_features:
            self.weight.copy_(self._scaled())
            zoo.grow(self, size)
            self.gain.copy_(self.weight.norm())

    def _scaled(self) -> Tensor:
        scaled: Tensor = self.weight * (self.gain / self.weight.norm())
        return scaled
