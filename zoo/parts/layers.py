"""The few operations that most parts need, and that are easy to get subtly wrong."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from zoo.parts.records import Loss
from zoo.parts.tokens import Tokens

MAX_LOGITS = 2**27
"""Above this many, logits are made in chunks, and made again for the gradient instead of being kept."""


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Take the softmax over the last dimension of scores [B,...,S], with zero weight where mask [B,S] is false."""
    mask = mask.view(mask.shape[0], *[1] * (scores.dim() - 2), -1)
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return the mean [B,D] of values [B,S,D] over the positions where mask [B,S] is true."""
    return values.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)


def grow(layer: nn.Embedding | nn.Linear, size: int) -> None:
    """Give an embedding or an output layer `size` rows. Those that it has keep their values."""
    (known, width), like = layer.weight.shape, layer.weight
    if size <= known:
        return
    # Drawn on the CPU, so that a seed gives the same rows on every device.
    if isinstance(layer, nn.Embedding):
        fresh: nn.Module = nn.Embedding(size - known, width)
        layer.num_embeddings = size
    else:
        fresh = nn.Linear(width, size - known, bias=layer.bias is not None)
        layer.out_features = size
    for name, rows in fresh.named_parameters():
        old = getattr(layer, name)
        joined = torch.cat([old.detach(), rows.detach().to(like)])
        setattr(layer, name, nn.Parameter(joined, requires_grad=old.requires_grad))


def token_loss(
    states: Tensor, layer: nn.Linear, tokens: Tokens, final: Callable[[Tensor], Tensor] = Tensor.float
) -> Loss:
    """Return the cross-entropy of `final(layer(states))` against `tokens`, without their padding.

    `states` [M,H] has a row for each real token, as `tokens.real(...)` gives them.
    """
    labels = tokens.real(tokens.ids)
    chunk = max(1, MAX_LOGITS // len(layer.weight))

    def cross_entropy(states: Tensor, labels: Tensor) -> Tensor:
        logits = F.linear(states.to(layer.weight.dtype), layer.weight, layer.bias)
        return F.cross_entropy(final(logits.float()), labels, reduction="none")

    if len(labels) <= chunk:
        losses = cross_entropy(states, labels)
    else:
        pieces = zip(states.split(chunk), labels.split(chunk), strict=True)
        losses = torch.cat([checkpoint(cross_entropy, *piece, use_reentrant=False) for piece in pieces])
    if tokens.static:
        losses = losses.masked_fill(~tokens.real(tokens.mask), 0)
    totals = losses.new_zeros(len(tokens.ids)).index_add(0, tokens.rows, losses)
    return Loss(totals=totals, counts=tokens.mask.sum(1))
