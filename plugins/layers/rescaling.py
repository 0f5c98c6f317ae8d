"""Bringing regions to one scale, since encoders' features differ in size a hundredfold."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

import zoo

Rescale = Annotated[
    bool,
    Field(description="Give each region's values a mean square of one, which learns sooner. The paper does not."),
]


def unit_length(features: Tensor) -> Tensor:
    return F.normalize(features, dim=-1, eps=1e-6)


def unit_scale(features: Tensor) -> Tensor:
    return unit_length(features) * math.sqrt(features.shape[-1])


def photo_norm(regions: zoo.Regions) -> Tensor:
    """[B,1,1]: the L2 norm over all of a photo's real regions, in at least float32. It is never zero."""
    precise = torch.promote_types(regions.features.dtype, torch.float32)
    lengths = torch.linalg.vector_norm(regions.features, dim=-1, dtype=precise).masked_fill(~regions.mask, 0)
    norm: Tensor = torch.linalg.vector_norm(lengths, dim=-1)
    return norm.clamp(min=1e-6)[:, None, None]
