"""Running an LSTM or a GRU under mixed precision."""

from typing import Any

import torch
from torch import nn


def run_rnn(network: nn.RNNBase, inputs: Any, state: Any = None) -> Any:
    """`network(inputs, state)`, without a CPU's autocast: not every CPU has half-precision kernels for these."""
    with torch.autocast("cpu", enabled=False):
        return network(inputs, state)
