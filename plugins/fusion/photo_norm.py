"""The length of a photo's features, taken as one vector."""

import torch
from torch import Tensor

import zoo


def photo_norm(regions: zoo.Regions) -> Tensor:
    """[B,1,1]: the L2 norm over all of a photo's real regions, in at least float32. It is never zero."""
    precise = torch.promote_types(regions.features.dtype, torch.float32)
    lengths = torch.linalg.vector_norm(regions.features, dim=-1, dtype=precise).masked_fill(~regions.mask, 0)
    norm: Tensor = torch.linalg.vector_norm(lengths, dim=-1)
    return norm.clamp(min=1e-6)[:, None, None]
