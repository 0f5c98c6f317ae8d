"""Multimodal compact bilinear pooling (Fukui et al. 2016)."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

import zoo
from zoo_plugins.layers.rescaling import photo_norm

MAX_VALUES = 2**23
"""Above this many pooled values, a CPU makes them in chunks, and makes them again for the gradient."""
_ACCELERATOR_FACTOR = 8
_EPSILON = 1e-7


class CompactBilinear(zoo.Fusion):
    """Pools the query q with each region to attend, and then with the glimpses. The regions v together have length 1.

    MCB(x, y) = irfft(rfft(sketch(x)) ⊙ rfft(sketch(y)))       a count sketch of the outer product of x and y
    N(z) = y / ‖y‖,  y = sign(z) √|z|                          over all of one query's regions at once
    α_j = softmax_k Lin_j(ReLU(Lin(drop(N(MCB(q, v))_k))))
    out = N(MCB([Σ_k α_1k v_k; …; Σ_k α_Gk v_k], q))

    A query against 196 regions is 3.1 million values at the default width. So each photo's spectra are made once for
    all its queries, which are pooled in chunks. The FFT runs in float32 under mixed precision.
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
        roots, squares = SignedRoot.apply(convolve(self.found(glimpses), self.asked(queries), self.width))
        states = roots * (squares[..., None] + _EPSILON).rsqrt()
        return zoo.Fused(states=states.to(queries.dtype), attention=attention)

    def _scores(self, queries: Tensor, regions: zoo.Regions) -> Tensor:
        """[B,Q,R,G]. One query against 196 regions is three million values, so few are held at a time."""
        batch, count, _ = queries.shape
        rows = torch.arange(batch * count, device=queries.device) // count
        flat, chunk = queries.flatten(0, 1), self._chunk(regions.features)
        if torch.compiler.is_exporting():  # a graph has no loop over chunks, and cannot index complex values
            pairs = torch.view_as_real(self.region(regions.photos.features))[regions.photo_of_row[rows]]
            products, squares = self._pooled(flat, torch.view_as_complex(pairs))
        elif len(flat) <= chunk:
            products, squares = self._pool(flat, rows, regions)
        else:
            # A chunk must do the same work when it is run again, so the shared spectra are made before the first.
            regions.select_rows(rows[:1]).project(self._spectra)
            pieces = zip(flat.split(chunk), rows.split(chunk), strict=True)
            pooled = [checkpoint(self._pool, *piece, regions, use_reentrant=False) for piece in pieces]
            products, squares = map(torch.cat, zip(*pooled, strict=True))
        # N divides by one number for each query, so it can wait until the values are `hidden` wide.
        total = squares.unflatten(0, (batch, count)).masked_fill(~regions.mask[:, None], 0).sum(-1)
        hidden = products.unflatten(0, (batch, count)) * (total + _EPSILON).rsqrt()[..., None, None] + self.hidden.bias
        scores: Tensor = self.score(hidden.relu().to(self.score.weight.dtype))
        return scores

    def _pool(self, queries: Tensor, rows: Tensor, regions: zoo.Regions) -> tuple[Tensor, Tensor]:
        """W drop(y) [C,R,hidden] and Σ y² [C,R], for queries [C,W] that belong to `rows` [C]."""
        return self._pooled(queries, regions.select_rows(rows).project(self._spectra))

    def _pooled(self, queries: Tensor, spectra: Tensor) -> tuple[Tensor, Tensor]:
        roots, squares = SignedRoot.apply(convolve(self.query(queries[:, None]), spectra, self.width))  # [C,R,dim]
        # The product comes last: a checkpoint runs again only as far as the last input that the gradient needs.
        return F.linear(self.drop(roots).to(self.hidden.weight.dtype), self.hidden.weight), squares

    def _spectra(self, features: Tensor) -> Tensor:
        """[B,R,dim/2+1], a few photos at a time, so that their sketches are never all held beside them."""
        chunk = self._chunk(features)
        first: Tensor = self.region(features[:chunk])
        if len(features) <= chunk:
            return first
        spectra = first.new_empty(len(features), *first.shape[1:])
        spectra[:chunk] = first
        for start in range(chunk, len(features), chunk):
            spectra[start : start + chunk] = self.region(features[start : start + chunk])
        return spectra

    def _chunk(self, features: Tensor) -> int:
        """How many queries or photos to take at a time."""
        most = MAX_VALUES if features.is_cpu else MAX_VALUES * _ACCELERATOR_FACTOR
        return max(1, most // (features.shape[1] * self.width))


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
    """y = sign(z) √|z|, and Σ y² over the last dimension.

    The root's true gradient is infinite at zero, and is softened to 0.5 / (|y| + 0.03).
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> tuple[Tensor, Tensor]:
        sizes = values.abs()
        squares = sizes.sum(-1)
        roots = sizes.sqrt_().copysign_(values)
        ctx.save_for_backward(roots)
        return roots, squares

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        (roots,), (of_roots, of_squares) = ctx.saved_tensors, gradients
        return of_roots.addcmul(roots, 2 * of_squares[..., None]).div_(roots.abs().mul_(2).add_(0.06))
