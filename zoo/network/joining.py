"""Putting each row's photos end to end, for rows with several photos or none."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from zoo.parts.regions import Regions

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def blank(width: int, like: Tensor) -> Regions:
    """Return one region of zeros, which stands in where no row of a batch has a photo."""
    return Regions.pad([like.new_zeros(1, width)], [torch.tensor([[0.0, 0.0, 1.0, 1.0]], device=like.device)])


def joined(photos: Regions, photos_of_row: Tensor) -> Regions:
    """Return the regions of the photos [B,P] of each row, in which -1 is padding.

    A row without a photo gets one region of zeros, so that a softmax over its regions is still defined.
    """
    present, chosen = photos_of_row >= 0, photos_of_row.clamp(min=0)
    real, size = (photos.mask[chosen] & present[..., None]).flatten(1), photos.mask.shape[1]
    order = (~real).byte().argsort(dim=1, stable=True)[:, : max(1, int(real.sum(1).max()))]  # [B,R]
    real, index, place = real.gather(1, order), order // size, order % size
    photo = chosen.gather(1, index)
    return Regions(
        features=photos.features[photo, place].masked_fill(~real[..., None], 0),
        mask=real | (order == 0),
        boxes=torch.where(real[..., None], photos.boxes[photo, place], photos.boxes.new_tensor([0, 0, 1, 1])),
        photo_index=index.masked_fill(~real, -1),
        is_global=real & (place < photos.global_tokens),
        extras={name: values[chosen] for name, values in photos.extras.items()},
    )


def told_apart(regions: Regions) -> Regions:
    """Add to each region a fixed code for its photo's place in the row, at the scale of the row's features.

    The first photo's code is zero, so a model trained on single photos has nothing new to meet there.
    """
    assert regions.photo_index is not None
    features = regions.features
    angles = _GOLDEN_ANGLE * torch.arange(1, features.shape[2] + 1, device=features.device)
    codes = (regions.photo_index.clamp(min=0)[..., None] * angles).sin()
    scale = (features.detach().float().square().mean(2).sum(1) / regions.mask.sum(1)).sqrt()
    return replace(regions, features=features + (scale[:, None, None] * codes).to(features.dtype))
