"""Where on the photo each of a VLM's tokens lies, found by showing its processor a picture of coordinates."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

_WHOLE = (0.0, 0.0, 1.0, 1.0)


def coordinates(size: tuple[int, int]) -> Image.Image:
    """Red runs from left to right and green from top to bottom. Blue is full, which tells it from padding."""
    x, y = np.meshgrid(*(np.linspace(0, 255, side).round().astype(np.uint8) for side in size))
    return Image.fromarray(np.stack([x, y, np.full_like(x, 255)], axis=-1))


def token_boxes(inputs: Mapping[str, Tensor], count: int, image_processor: Any, patch: int | None) -> Tensor:
    """[count,4], from what the processor made of `coordinates`. A token that has no place stands for the whole."""
    boxes, pixels = torch.tensor(_WHOLE).repeat(count, 1), inputs.get("pixel_values", torch.empty(0))
    if "image_grid_thw" in inputs:
        _, height, width = inputs["image_grid_thw"][0].tolist()
        rows = max(1, round(math.sqrt(count * height / width)))
        return _cells(rows, count // rows) if count % rows == 0 else boxes
    if pixels.dim() < 4 or pixels.shape[-3] != 3:
        return boxes
    tiles = pixels.flatten(0, -4).float()
    side = math.isqrt(count // len(tiles))
    if len(tiles) * side**2 != count:  # the tiles are stitched and trimmed, after one of the whole photo
        tiles, side = tiles[:1], tiles.shape[-1] // (patch or 1)
    if 0 < side**2 <= count:
        mean, std = (
            torch.tensor(each).view(-1, 1, 1) for each in (image_processor.image_mean, image_processor.image_std)
        )
        boxes[: len(tiles) * side**2] = _extents(tiles * std + mean, side)
    return boxes


def _cells(rows: int, columns: int) -> Tensor:
    corners = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1)
    return torch.cat([corners, corners + 1], dim=1) / torch.tensor([columns, rows] * 2)


def _extents(tiles: Tensor, side: int) -> Tensor:
    places, padding = tiles[:, :2].clamp(0, 1), tiles[:, 2:] < 0.97
    highest = F.adaptive_max_pool2d(torch.cat([-places, places], dim=1).masked_fill(padding, -torch.inf), side)
    boxes = highest.permute(0, 2, 3, 1).flatten(0, 2).abs()
    return torch.where(boxes.isfinite(), boxes, torch.tensor(_WHOLE))
