"""The layers of a transformer decoder (Vaswani et al. 2017), which can read an answer whole or a token at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo_plugins.layers.key_values import KeyValues


class Attention(nn.Module):
    """The weights of Att(x, memory) = LN(x + drop(Lin(multi-head attention)))."""

    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(dim, dim)
        self.key_value = nn.Linear(dim, 2 * dim)
        self.output = nn.Linear(dim, dim)
        self.drop = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(dim)

    def add(self, states: Tensor, found: Tensor) -> Tensor:
        result: Tensor = self.norm(states + self.drop(self.output(found)))
        return result


class SelfAttention(Attention):
    """Att(y, y), causal. Padding is on the right, where no real token can see it."""

    def forward(self, states: Tensor, cache: KeyValues | None, depth: int) -> Tensor:
        """Read a whole answer [B,N,dim], or with a cache its next token."""
        queries = self.query(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        keys, values = self.key_value(states).unflatten(-1, (2 * self.heads, -1)).transpose(1, 2).chunk(2, dim=1)
        if cache is not None:
            keys, values = cache.append(depth, keys, values)
        found = F.scaled_dot_product_attention(queries, keys, values, is_causal=cache is None)
        return self.add(states, found.transpose(1, 2).flatten(2))


class CrossAttention(Attention):
    """Att(x, E), over each of K memories with one set of weights.

    An answer is far shorter than its memories, so they are never projected. The keys' matrix is applied to the
    queries, as q·(W e) = (Wᵀq)·e, and the values' to the weighted sums. The keys' bias cancels in the softmax.
    """

    def forward(self, states: Tensor, memories: Tensor, mask: Tensor) -> Tensor:
        """[B,K,N,dim], for states [B,N,dim], memories [B,K,S,dim] and their mask [B,K,S]."""
        _, count, size, dim = memories.shape
        to_keys, to_values = self.key_value.weight.view(2, self.heads, -1, dim)
        queries = self.query(states).unflatten(-1, (self.heads, -1)) * (dim // self.heads) ** -0.5
        sought = torch.einsum("bnhw,hwd->bnhd", queries, to_keys).flatten(1, 2)  # [B,N·heads,dim]
        scores = (sought @ memories.flatten(1, 2).mT).unflatten(-1, (count, size)).transpose(1, 2)  # [B,K,N·heads,S]
        shares = scores.masked_fill(~mask[:, :, None], torch.finfo(scores.dtype).min).softmax(-1)
        sums = (shares @ memories).unflatten(2, (-1, self.heads))  # [B,K,N,heads,dim]
        found = torch.einsum("bknhd,hwd->bknhw", sums, to_values).flatten(3) + self.key_value.bias[dim:]
        return self.add(states[:, None], found)


class DecoderLayer(nn.Module):
    """s = Att(y, y), causal;  m = Att(s, memory);  out = LN(m + drop(Lin(drop(ReLU(Lin(m))))))."""

    def __init__(self, dim: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        self.own = SelfAttention(dim, heads, dropout)
        self.cross = CrossAttention(dim, heads, dropout)
        self.expand = nn.Linear(dim, feedforward)
        self.contract = nn.Linear(feedforward, dim)
        self.drop = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(dim)

    def forward(self, states: Tensor, memories: Tensor, mask: Tensor, cache: KeyValues | None, depth: int) -> Tensor:
        states = self.own(states, cache, depth)
        states = self.merge(states, self.cross(states, memories, mask))
        change = self.contract(self.drop(self.expand(states).relu()))
        result: Tensor = self.norm(states + self.drop(change))
        return result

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
