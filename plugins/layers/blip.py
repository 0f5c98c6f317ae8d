"""The layers of BLIP's question encoder and answer decoder (Li et al. 2022).

The modules and their weights are transformers'. Only their attention is run from here, because theirs
ignores the mask of what it reads, and projects a photo anew for each question.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import zoo


@dataclass(frozen=True, kw_only=True)
class Keys:
    """What one attention block can look at."""

    keys: Tensor
    """[B,heads,S,d]"""
    values: Tensor
    """[B,heads,S,d]"""
    mask: Tensor
    """[B,S], or [B,N,S] where it differs by query."""

    @classmethod
    def of(cls, block: Any, states: Tensor, mask: Tensor) -> "Keys":
        heads = block.self.num_attention_heads
        return cls(
            keys=_split(block.self.key(states), heads), values=_split(block.self.value(states), heads), mask=mask
        )

    def mix(self, queries: Tensor, dropout: float) -> Tensor:
        """[B,N,H]: the values that queries [B,N,H] find."""
        mask = self.mask[:, None] if self.mask.dim() == 3 else self.mask[:, None, None]
        found = F.scaled_dot_product_attention(
            _split(queries, self.keys.shape[1]), self.keys, self.values, mask, dropout
        )
        return found.transpose(1, 2).flatten(2)

    def weights(self, queries: Tensor) -> Tensor:
        """[B,N,S]: how much each place gives to what queries [B,N,H] find, summed over the heads."""
        scores = _split(queries, self.keys.shape[1]) @ self.keys.mT * self.keys.shape[-1] ** -0.5
        # Attention parks on places whose values are near zero, so weights alone mislead (Kobayashi et al. 2020).
        sizes = torch.linalg.vector_norm(self.values.float(), dim=-1)[:, :, None]
        return (zoo.masked_softmax(scores.float(), self.mask) * sizes).sum(1)


def run_layer(layer: Any, states: Tensor, own: Keys, look: Callable[[Tensor, float], Tensor]) -> Tensor:
    """Attend over the text's `own` keys, then over whatever `look` mixes, then feed forward."""
    for block, mix in ((layer.attention, own.mix), (layer.crossattention, look)):
        states = block.output(mix(block.self.query(states), block.self.dropout.p * block.training), states)
    result: Tensor = layer.output(layer.intermediate(states), states)
    return result


def _split(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)
