"""What the encoders that cut a photo into a grid have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from pydantic import Field
from torch import Tensor

from zoo.docstrings import documented
from zoo.parts.image import ImageEncoder
from zoo.parts.photo import Photo
from zoo.parts.regions import Regions


@documented
class GridEncoder(ImageEncoder):
    """Encodes a photo as a grid of regions, after resizing it to a square. Nothing is flipped or recoloured.

    A subclass sets `width`, `size`, `mean` and `std`, and writes `encode`. This class gives it `preprocess`,
    `forward`, the boxes, and the options `size`, `crop`, `grid` and `precision`.
    """

    class Spec(ImageEncoder.Spec):
        size: int | None = Field(
            default=None, ge=16, le=4096, description="The input's side in pixels; by default, the weights' own."
        )
        crop: float | None = Field(
            default=None,
            gt=0,
            le=1,
            description="Take a central square, this share of the short side. By default the whole photo is stretched.",
        )
        grid: int | None = Field(
            default=None, ge=1, description="Average the cells into this many a side, behind the class token if any."
        )
        precision: Literal["fp32", "bf16"] = Field(
            default="fp32", description="bf16 is several times as fast on a GPU, or a CPU that has instructions for it."
        )

    size: int
    """S, the input's side in pixels."""
    mean: Sequence[float]
    """Each RGB channel's mean, for pixels in 0..1."""
    std: Sequence[float]
    """Each RGB channel's standard deviation."""
    resampling = Image.Resampling.BICUBIC

    @property
    def resizing(self) -> tuple[int, float | None, Image.Resampling]:
        """Return the size, crop and filter. Encoders that agree in them see the same square of a photo."""
        return self.size, self.spec.crop, self.resampling

    def preprocess(self, photo: Photo) -> tuple[Tensor, Tensor]:
        """Return normalised pixels [3,S,S], and the window [4] of the photo that they show."""
        image = photo.image()
        width, height = image.size
        left = top = 0.0
        if self.spec.crop is not None:
            side = self.spec.crop * min(width, height)
            left, top = (width - side) / 2, (height - side) / 2
        image = image.resize((self.size, self.size), self.resampling, box=(left, top, width - left, height - top))
        pixels = (np.asarray(image, np.float32) / 255 - np.array(self.mean, "f")) / np.array(self.std, "f")
        window = torch.tensor([left / width, top / height, 1 - left / width, 1 - top / height])
        return torch.from_numpy(pixels).permute(2, 0, 1), window

    def forward(self, inputs: Sequence[tuple[Tensor, Tensor]]) -> Regions:
        """Encode a batch of outputs of `preprocess` as regions with their boxes."""
        pixels, windows = (torch.stack(column) for column in zip(*inputs, strict=True))
        with torch.autocast(pixels.device.type, torch.bfloat16) if self.spec.precision == "bf16" else nullcontext():
            features, shape = self.encode(pixels)
        return self.as_regions(features.to(pixels.dtype), shape, windows)

    def as_regions(self, features: Tensor, shape: tuple[int, int], windows: Tensor) -> Regions:
        """Turn `encode`'s output into `Regions`, pooled to the spec's grid. `windows` [B,4] is from `preprocess`."""
        if (side := self.spec.grid) is not None:
            whole, pooled = features[:, : -shape[0] * shape[1]], (min(side, shape[0]), min(side, shape[1]))
            features, shape = torch.cat([whole, pooled_cells(features, shape, pooled)], dim=1), pooled
        return regions_of(features, shape, windows)

    @abstractmethod
    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        """Encode pixels [B,3,S,S] as features [B,R,D], and return them with the grid's (rows, columns).

        Any regions before the cells, such as a class token, stand for the whole window.
        """


def pooled_cells(features: Tensor, shape: tuple[int, int], pooled: tuple[int, int]) -> Tensor:
    """Average the grid of `shape` at the end of features [B,R,D] into a grid of `pooled`."""
    cells = features[:, -shape[0] * shape[1] :]
    return F.adaptive_avg_pool2d(cells.mT.unflatten(2, shape), pooled).flatten(2).mT


def regions_of(features: Tensor, shape: tuple[int, int], windows: Tensor) -> Regions:
    """Give each cell its box within the windows [B,4], and each region before the cells the whole window."""
    rows, columns = shape
    low, high = (corner.repeat(1, 1, 2) for corner in windows[:, None].chunk(2, dim=-1))
    cells = low + (high - low) * _cells(rows, columns, features.device)
    whole = windows[:, None].expand(-1, features.shape[1] - rows * columns, -1)
    mask = torch.ones(features.shape[:2], dtype=torch.bool, device=features.device)
    return Regions(features=features, mask=mask, boxes=torch.cat([whole, cells], 1), grid=(rows, columns))


def _cells(rows: int, columns: int, device: torch.device) -> Tensor:
    place = torch.arange(rows * columns, device=device)
    x, y = place % columns, place // columns
    return torch.stack([x / columns, y / rows, (x + 1) / columns, (y + 1) / rows], dim=-1)
