"""Attention in transformers' language models: what tokens may see, and which regions they look at."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

import zoo


@contextmanager
def showing_attention(decoder: Any) -> Iterator[None]:
    """The fused kernels keep no weights."""
    decoder.set_attn_implementation("eager")
    try:
        yield
    finally:
        decoder.set_attn_implementation(decoder.get_correct_attn_implementation(None))


def additive(sees: Tensor, dtype: torch.dtype) -> Tensor:
    """Return a mask to add to scores. Eager attention would add a boolean one too, and so hide nothing."""
    return torch.zeros_like(sees, dtype=dtype).masked_fill(~sees, torch.finfo(dtype).min)


def over_regions(layers: Sequence[Tensor | None] | None, queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor | None:
    """[B,T,R], from layers of [B,heads,Q,K]: their mean from the places `queries` to the regions' places `keys`."""
    means = [layer.float().mean(1) for layer in layers or () if layer is not None]
    if not means:
        return None
    weights = sum(means[1:], means[0]).take_along_dim(queries[..., None], dim=1).take_along_dim(keys[:, None], dim=2)
    # A token that comes before the regions has seen none, and gets them all alike.
    return zoo.masked_softmax(weights.clamp(min=1e-30).log(), mask)
