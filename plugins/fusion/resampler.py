"""The Perceiver resampler of Flamingo (Alayrac et al. 2022), in TinyLLaVA's form."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.bases.patches import PatchConnector


class Resampler(PatchConnector):
    """A fixed number of learned latents Z read the projected regions X, and become the tokens.

        Z += Attn(LN Z, [LN X; LN Z])
        Z += FFN(LN Z)

    The result is LN Z. A token's box has the centre and spread of its last attention over the regions.
    """

    tiny = {"tokens": 4, "layers": 1, "heads": 2, "dim": 8}

    class Spec(PatchConnector.Spec):
        tokens: int = Field(default=128, ge=1, description="How many tokens stand for a photo.")
        layers: int = Field(default=3, ge=1, description="Layers of attention, each with a feed-forward layer.")
        heads: int = Field(default=8, ge=1, description="Attention heads in each layer.")
        dim: int = Field(default=64, ge=1, description="The width of each head.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        width = wiring.token_width
        self.projector, self.norm = nn.Linear(wiring.region_width, width), nn.LayerNorm(width)
        self.latents = nn.Parameter(torch.randn(spec.tokens, width))
        self.layers = nn.ModuleList(_Layer(width, spec.heads, spec.dim) for _ in range(spec.layers))

    def connect(self, regions: zoo.Regions) -> zoo.Regions:
        patches = self.patches(regions)
        features, latents = self.projector(patches.features), self.latents.expand(len(patches.mask), -1, -1)
        mask = F.pad(patches.mask, (0, self.spec.tokens), value=True)
        for layer in self.layers:
            latents, scores = layer(latents, features, mask)
        attention = zoo.masked_softmax(scores[..., : features.shape[1]].detach(), patches.mask).mean(1)  # [B,Q,R]
        return zoo.Regions(
            features=self.norm(latents), mask=mask[:, -self.spec.tokens :], boxes=_spread(attention, patches.boxes)
        )


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, dim: int) -> None:
        super().__init__()
        self.heads, self.dim = heads, dim
        self.region_norm, self.latent_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value = (nn.Linear(width, heads * dim, bias=False) for _ in range(3))
        self.output = nn.Linear(heads * dim, width, bias=False)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width, bias=False),
            nn.GELU(),
            nn.Linear(4 * width, width, bias=False),
        )

    def forward(self, latents: Tensor, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new latents [B,Q,H], and the attention's scores [B,heads,Q,R+Q]."""
        asking = self.latent_norm(latents)
        memory = torch.cat([self.region_norm(features), asking], dim=1)
        queries, keys, values = (
            each.unflatten(2, (self.heads, self.dim)).transpose(1, 2)
            for each in (self.query(asking), self.key(memory), self.value(memory))
        )
        scores = queries @ keys.mT / self.dim**0.5
        latents = latents + self.output((zoo.masked_softmax(scores, mask) @ values).transpose(1, 2).flatten(2))
        return latents + self.feed_forward(latents), scores


def _spread(attention: Tensor, boxes: Tensor) -> Tensor:
    """Return boxes [B,Q,4] with the mean and variance of the boxes [B,R,4] under each attention [B,Q,R]."""
    weights, (low, high) = attention.float()[..., None], boxes[:, None].chunk(2, dim=3)
    centre = (weights * (low + high) / 2).sum(2)
    # A uniform spread of half-width h has a variance of h²/3.
    half = ((weights * (low**2 + low * high + high**2)).sum(2) - 3 * centre**2).clamp(min=0).sqrt()
    return torch.cat([centre - half, centre + half], dim=2).clamp(0, 1)
