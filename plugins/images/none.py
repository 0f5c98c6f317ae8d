"""No image encoder: the first part of a model's blind twin."""

from collections.abc import Sequence

import torch
from torch import Tensor

import zoo


class Blind(zoo.ImageEncoder):
    """One constant region that covers the photo, which is never opened."""

    traits = zoo.Traits(blind=True, needs_pixels=False)
    width = 1

    def preprocess(self, photo: zoo.Photo) -> Tensor:
        return torch.tensor([[0.0, 0.0, 1.0, 1.0]], device="cpu")

    def forward(self, inputs: Sequence[Tensor]) -> zoo.Regions:
        boxes = torch.stack(list(inputs))
        ones = torch.ones_like(boxes[..., :1])
        return zoo.Regions(features=ones, mask=ones[..., 0].bool(), boxes=boxes)
