"""An LSTM or a GRU as ONNX's own operator, which takes each row's length: torch cannot export a packed sequence."""

from typing import Any

import torch
from torch import Tensor, nn


def onnx_rnn(network: nn.RNNBase, inputs: Tensor, mask: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The outputs [B,T,directions·dim]; and the last hidden states, then any cells, each [B,layers·directions,dim]."""
    (batch, length), dim = mask.shape, network.hidden_size
    suffixes = ("", "_reverse") if network.bidirectional else ("",)
    # torch orders the gates i, f, g, o and r, z, n; ONNX, i, o, f, g and z, r, n.
    gates, kept = ((0, 3, 1, 2), 2) if network.mode == "LSTM" else ((1, 0, 2), 1)
    options: dict[str, Any] = {"hidden_size": dim, "direction": "bidirectional" if suffixes[1:] else "forward"}
    if network.mode == "GRU":
        options["linear_before_reset"] = 1

    def weights(name: str) -> Tensor:
        both = torch.stack([getattr(network, name + suffix) for suffix in suffixes])
        return torch.cat([both[:, gate * dim : (gate + 1) * dim] for gate in gates], dim=1)

    values, lasts = inputs.transpose(0, 1), []
    for layer in range(network.num_layers):
        biases = torch.cat([weights(f"bias_ih_l{layer}"), weights(f"bias_hh_l{layer}")], dim=1)
        outputs, *last = torch.onnx.ops.symbolic_multi_out(
            network.mode,
            [values, weights(f"weight_ih_l{layer}"), weights(f"weight_hh_l{layer}"), biases, mask.sum(1).int()],
            options,
            dtypes=[inputs.dtype] * (1 + kept),
            shapes=[(length, len(suffixes), batch, dim), *[(len(suffixes), batch, dim)] * kept],
        )
        values = outputs.transpose(1, 2).flatten(2)
        lasts.append(last)
    return values.transpose(0, 1), tuple(torch.cat(each).transpose(0, 1) for each in zip(*lasts, strict=True))
