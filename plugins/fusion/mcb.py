"""Multimodal compact bilinear pooling (Fukui et al. 2016)."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

import zoo
from zoo_plugins.fusion.photo_norm import photo_norm

MAX_VALUES = 2**25
"""Above this many pooled values, attention is scored in chunks, and scored again for the gradient."""


class CompactBilinear(zoo.Fusion):
    """Pools the query q with each region to attend, and then with the glimpses. The regions v together have length 1.

        MCB(x, y) = irfft(rfft(sketch(x)) ⊙ rfft(sketch(y)))       a count sketch of the outer product of x and y
        N(z) = y / ‖y‖,  y = sign(z) √|z|                          over all of one query's regions at once
        α_j = softmax_k Lin_j(ReLU(Lin(drop(N(MCB(q, v))_k))))
        out = N(MCB([Σ_k α_1k v_k; …; Σ_k α_Gk v_k], q))
    """

    tiny = {"dim": 96, "hidden": 24, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=16_000, ge=1, description="The width of a sketch, and of the result.")
        hidden: int = Field(default=512, ge=1, description="The width of the attention's hidden layer.")
        glimpses: int = Field(default=2, ge=1, description="Attention maps for each query.")
        dropout: float = Field(default=0.1, ge=0, lt=1, description="Dropout before the attention's layers.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = spec.dim
        self.region = Sketch(wiring.region_width, spec.dim)
        self.query = Sketch(wiring.query_width, spec.dim)
        self.drop = nn.Dropout(spec.dropout)
        self.hidden = nn.Linear(spec.dim, spec.hidden)
        self.score = nn.Linear(spec.hidden, spec.glimpses)
        self.found = Sketch(spec.glimpses * wiring.region_width, spec.dim)
        self.asked = Sketch(wiring.query_width, spec.dim)
        for layer in (self.hidden, self.score):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")  # Caffe's "xavier"
            nn.init.zeros_(layer.bias)

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        regions, norm = text.regions, photo_norm(text.regions)
        # Pooling is bilinear, so the query can take the photo's scale, and the photo's spectra need no mask.
        attention = zoo.masked_softmax(self._scores(queries / norm, regions).mT, regions.mask)  # [B,Q,G,R]
        glimpses = regions.attend(attention).flatten(2) / norm  # [B,Q,G·D]
        pooled = convolve(self.found(glimpses), self.asked(queries), self.width)
        return zoo.Fused(states=_normalise(pooled, (-1,)).to(queries.dtype), attention=attention)

    def _scores(self, queries: Tensor, regions: zoo.Regions) -> Tensor:
        """[B,Q,R,G]. One query against 196 regions is three million values, so few are held at a time."""
        batch, count, _ = queries.shape
        rows = torch.arange(batch * count, device=queries.device) // count
        flat, chunk = queries.flatten(0, 1), max(1, MAX_VALUES // (regions.mask.shape[1] * self.width))
        if len(flat) <= chunk:
            return self._score_chunk(flat, rows, regions).unflatten(0, (batch, count))
        # A chunk must do the same work when it is run again, so the shared spectra are made before the first.
        regions.select_rows(rows[:1]).project(self.region)
        pieces = zip(flat.split(chunk), rows.split(chunk), strict=True)
        scores = [checkpoint(self._score_chunk, *piece, regions, use_reentrant=False) for piece in pieces]
        return torch.cat(scores).unflatten(0, (batch, count))

    def _score_chunk(self, queries: Tensor, rows: Tensor, regions: zoo.Regions) -> Tensor:
        """[C,R,G] for queries [C,W], which belong to `rows` [C]."""
        regions = regions.select_rows(rows)
        pooled = convolve(self.query(queries)[:, None], regions.project(self.region), self.width)  # [C,R,dim]
        pooled = _normalise(pooled.masked_fill(~regions.mask[..., None], 0), (-2, -1))
        scores: Tensor = self.score(self.hidden(self.drop(pooled).to(self.hidden.weight.dtype)).relu())
        return scores


class Sketch(nn.Module):
    """The spectrum of a count sketch: sketch(x)_j = Σ s(i) x_i, over the i with h(i) = j.

    h and s are drawn once and stored with the weights.
    """

    buckets: Tensor
    signs: Tensor

    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.register_buffer("buckets", torch.randint(dim, (inputs,)))
        self.register_buffer("signs", torch.randint(2, (inputs,)) * 2.0 - 1)

    def forward(self, values: Tensor) -> Tensor:
        """[...,inputs] to complex [...,dim/2+1], in at least float32: half precision has no FFT of most sizes."""
        signed = values.to(torch.promote_types(values.dtype, torch.float32)) * self.signs
        sketch = signed.new_zeros(*signed.shape[:-1], self.dim).index_add_(-1, self.buckets, signed)
        spectrum: Tensor = torch.fft.rfft(sketch)
        return spectrum


def convolve(first: Tensor, second: Tensor, dim: int) -> Tensor:
    """The circular convolution [...,dim] of two sketches, from their spectra."""
    pooled: Tensor = torch.fft.irfft(first * second, n=dim)
    return pooled


class SignedRoot(torch.autograd.Function):
    """y = sign(z) √|z|. Its true gradient is infinite at zero, and is softened to 0.5 / (|y| + 0.03)."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        roots = values.abs().sqrt_().copysign_(values)
        ctx.save_for_backward(roots)
        return roots

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        (roots,) = ctx.saved_tensors
        return gradient / (2 * roots.abs() + 0.06)


def _normalise(pooled: Tensor, over: tuple[int, ...]) -> Tensor:
    roots: Tensor = SignedRoot.apply(pooled)
    return roots * (roots.square().sum(over, keepdim=True) + 1e-7).rsqrt()
