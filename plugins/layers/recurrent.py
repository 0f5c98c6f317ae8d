"""Running an LSTM or a GRU under mixed precision, when frozen, and in a compiled graph."""

from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def run_rnn(network: nn.RNNBase, inputs: Any, state: Any = None) -> Any:
    """`network(inputs, state)`, without a CPU's autocast: not every CPU has half-precision kernels for these."""
    refused = torch.is_grad_enabled() and not network.training  # by cuDNN, which would keep nothing for the gradient
    with torch.autocast("cpu", enabled=False), torch.backends.cudnn.flags(enabled=False) if refused else nullcontext():
        return network(inputs, state)


class Unrolled:
    """A batch-first network's own weights, applied step by step. torch.compile refuses even to look at the module."""

    def __init__(self, network: nn.RNNBase) -> None:
        self.weights, self.lstm = network.all_weights, isinstance(network, nn.LSTM)
        self.directions, self.dropout = 1 + network.bidirectional, network.dropout * network.training

    def __call__(self, inputs: Tensor, state: Any = None, mask: Tensor | None = None) -> tuple[Tensor, Any]:
        """Where `mask` [B,T] is false, the state stands still."""
        zeros = inputs.new_zeros(len(self.weights), len(inputs), self.weights[0][1].shape[1])
        starts, ends = (zeros, zeros) if state is None else state if self.lstm else (state, state), []
        for first in range(0, len(self.weights), self.directions):
            inputs, outputs = F.dropout(inputs, self.dropout if first else 0.0), []
            for back in range(self.directions):
                from_input, from_state, input_bias, state_bias = self.weights[first + back]
                given, now = F.linear(inputs, from_input, input_bias), [each[first + back] for each in starts]
                states = []
                for place in range(inputs.shape[1])[:: -1 if back else 1]:
                    new = (_lstm if self.lstm else _gru)(
                        given[:, place], F.linear(now[0], from_state, state_bias), *now
                    )
                    now = (
                        new
                        if mask is None
                        else [torch.where(mask[:, place, None], *pair) for pair in zip(new, now, strict=True)]
                    )
                    states.append(now[0])
                outputs.append(torch.stack(states[:: -1 if back else 1], dim=1))
                ends.append(now)
            inputs = torch.cat(outputs, dim=-1)
        hidden, cells = (torch.stack([end[kind] for end in ends]) for kind in range(2))
        return inputs if mask is None else inputs * mask[..., None], (hidden, cells) if self.lstm else hidden


def _lstm(given: Tensor, recalled: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
    write, keep, new, show = (given + recalled).chunk(4, dim=-1)
    cell = keep.sigmoid() * cell + write.sigmoid() * new.tanh()
    return [show.sigmoid() * cell.tanh(), cell]


def _gru(given: Tensor, recalled: Tensor, hidden: Tensor, unused: Tensor) -> list[Tensor]:
    width = 2 * hidden.shape[1]
    reset, keep = (given[:, :width] + recalled[:, :width]).sigmoid().chunk(2, dim=-1)
    new = (given[:, width:] + reset * recalled[:, width:]).tanh()
    return [new + keep * (hidden - new), unused]
