"""The model's loss as one graph for each bucket. On a GPU, torch.compile makes each a CUDA graph."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import nn

from zoo.inputs.fingerprint import is_fixed
from zoo.network.batch import Batch
from zoo.network.network import Network
from zoo.parts.records import Loss


def why_eager(network: Network) -> str | None:
    """What keeps a network's shapes from being static, if anything does."""
    image, *others = network.blueprint
    if not (is_fixed(network.image) and image.traits.needs_pixels):
        return f"the features of {image} do not come from the cache"
    return next((f"{choice} does not declare static shapes" for choice in others if not choice.traits.static), None)


def compiled(function: Callable[..., Any], device: torch.device, *, fullgraph: bool) -> Callable[..., Any]:
    mode = "reduce-overhead" if device.type == "cuda" else None
    # torch keeps graphs with a function's code, and limits their number. With a copy, each run has a limit of its own.
    own = FunctionType(function.__code__.replace(), function.__globals__, closure=function.__closure__)
    return torch.compile(own, fullgraph=fullgraph, dynamic=False, mode=mode)


class Compiled(nn.Module):
    """Shares the network's weights. A batch that fits no bucket runs eagerly."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.graphs = network, compiled(Network.forward, network.device, fullgraph=True)

    def forward(self, batch: Batch) -> Loss:
        run = self.graphs if batch.question.static else Network.forward
        loss: Loss = run(self.network, batch.to(self.network.device))
        return loss
