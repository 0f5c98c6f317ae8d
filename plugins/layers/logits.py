"""What a language model does to its output layer's logits: Granite and Cohere scale them, and Gemma 2 caps them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

_SMALL, _LARGE = 2.0**-10, 2.0**20


class LogitRule(NamedTuple):
    """cap · tanh(scale · logits / cap)"""

    scale: float = 1.0
    cap: float | None = None

    @classmethod
    def of(cls, network: Any) -> "LogitRule":
        """From two known logits sent through the network's own `forward`, since configurations name it every way."""

        def known(layer: Any, inputs: Any, logits: Tensor) -> Tensor:
            values = torch.full_like(logits, _SMALL, dtype=torch.float32)
            values[..., 1] = _LARGE
            return values

        with torch.no_grad(), torch.random.fork_rng([]), network.get_output_embeddings().register_forward_hook(known):
            ids = torch.zeros(1, 1, dtype=torch.long, device=network.device)
            small, large = network(input_ids=ids, use_cache=False).logits[0, 0, :2].tolist()
        scale = small / _SMALL
        return cls(scale, large if large < 0.5 * scale * _LARGE else None)

    def __call__(self, logits: Tensor) -> Tensor:
        logits = logits if self.scale == 1 else logits * self.scale
        return logits if self.cap is None else self.cap * torch.tanh(logits / self.cap)
