"""The layers of a transformer decoder (Vaswani et al. 2017), with keys and values that can be kept."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Attention(nn.Module):
    """Att(x, memory) = LN(x + drop(Lin(multi-head attention))), over each of K memories with one set of weights."""

    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(dim, dim)
        self.key_value = nn.Linear(dim, 2 * dim)
        self.output = nn.Linear(dim, dim)
        self.drop = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(dim)

    def remember(self, memories: Tensor) -> Tensor:
        """[B,K,S,dim] to keys and values [B,K,2,heads,S,dim/heads]."""
        pairs: Tensor = self.key_value(memories).unflatten(-1, (2, self.heads, -1))
        return pairs.movedim(2, 4).contiguous()

    def forward(self, states: Tensor, remembered: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
        """[B,K,N,dim], for states [B,N,dim] and the memories' mask [B,K,S]."""
        batch, count = remembered.shape[:2]
        queries = self.query(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)  # [B,heads,N,dim/heads]
        keys, values = remembered.flatten(0, 1).unbind(1)
        found = F.scaled_dot_product_attention(
            queries[:, None].expand(-1, count, -1, -1, -1).flatten(0, 1),
            keys,
            values,
            attn_mask=None if mask is None else mask.flatten(0, 1)[:, None, None],
            is_causal=causal,
        )
        found = found.transpose(1, 2).flatten(2).unflatten(0, (batch, count))
        result: Tensor = self.norm(states[:, None] + self.drop(self.output(found)))
        return result


class DecoderLayer(nn.Module):
    """s = Att(y, y), causal;  m = Att(s, memory);  out = LN(m + drop(Lin(drop(ReLU(Lin(m))))))."""

    def __init__(self, dim: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        self.own = Attention(dim, heads, dropout)
        self.cross = Attention(dim, heads, dropout)
        self.expand = nn.Linear(dim, feedforward)
        self.contract = nn.Linear(feedforward, dim)
        self.drop = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(dim)

    def forward(self, states: Tensor, past: Tensor | None, remembered: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Read a whole answer [B,N,dim], or one token after `past`. Gives the states, and the new past."""
        own = self.own.remember(states[:, None])
        if past is not None:
            own = torch.cat([past, own], dim=-2)
        # Padding is on the right, where no real token can see it.
        states = self.own(states, own, causal=past is None)[:, 0]
        states = self.merge(states, self.cross(states, remembered, mask))
        change = self.contract(self.drop(self.expand(states).relu()))
        return self.norm(states + self.drop(change)), own

    def merge(self, states: Tensor, found: Tensor) -> Tensor:
        """[B,N,dim], from what was found in each memory [B,K,N,dim]. A plain layer has one."""
        return found[:, 0]


def sinusoids(first: int, like: Tensor) -> Tensor:
    """[N,dim] for embeddings [B,N,dim] that start at position `first`: sines and cosines in turn, base 10,000."""
    (_, count, dim), precise = like.shape, torch.promote_types(like.dtype, torch.float32)
    positions = torch.arange(first, first + count, device=like.device, dtype=precise)
    angles = positions[:, None] / 10_000 ** (torch.arange(0, dim, 2, device=like.device, dtype=precise) / dim)
    waves: Tensor = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    return waves[:, :dim].to(like.dtype)
