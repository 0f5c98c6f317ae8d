"""`torch.compile`, on a model's repeated layers alone.

They hold nearly all of its work and share one graph, whatever the batch's shape. The code around them reads lists
of lengths, for each of which a whole model would be compiled again.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from zoo.errors import ZooWarning


class CompiledLayers:
    def __init__(self, model: nn.Module) -> None:
        self.forwards = {layer: torch.compile(layer.forward, dynamic=True) for layer in _repeated(model)}
        if not self.forwards:
            warnings.warn("compile does nothing here: the model trains no stack of layers.", ZooWarning, stacklevel=2)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For a training step only, so that answering and saving meet the plain model."""
        for layer, forward in self.forwards.items():
            vars(layer)["forward"] = forward
        try:
            yield
        finally:
            for layer in self.forwards:
                del vars(layer)["forward"]


def _repeated(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        if isinstance(child, nn.ModuleList) and len(child) > 1 and len(set(map(type, child))) == 1:
            yield from (layer for layer in child if any(weight.requires_grad for weight in layer.parameters()))
        else:
            yield from _repeated(child)
