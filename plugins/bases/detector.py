"""What the encoders that look for objects have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from PIL import Image
from pydantic import Field
from torch import Tensor, nn

import zoo

STRIDE = 32
"""Pixels to a cell of a ResNet's last map."""
_LONG_SIDE = 1333 / 800
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class Detector(zoo.ImageEncoder):
    """Keeps a photo's proportions, and gives its likeliest objects, the surest first."""

    tiny = {"size": 64, "regions": 6}

    class Spec(zoo.ImageEncoder.Spec):
        size: int = Field(
            default=800,
            ge=STRIDE,
            le=4096,
            description="The input's short side in pixels, or less if the long side would pass 5/3 of this.",
        )
        regions: int = Field(default=36, ge=1, description="The most regions kept for a photo.")

    def preprocess(self, photo: zoo.Photo) -> Tensor:
        """Normalised pixels [3,height,width]."""
        image = photo.image()
        scale = self.spec.size * min(1 / min(image.size), _LONG_SIDE / max(image.size))
        width, height = (max(STRIDE, round(side * scale)) for side in image.size)
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), np.float32)
        return torch.from_numpy((pixels / 255 - _MEAN) / _STD).permute(2, 0, 1)

    def forward(self, inputs: Sequence[Tensor]) -> zoo.Regions:
        # One at a time: padding a photo to the size of its batch mates would change what is found in it.
        features, boxes = zip(*map(self.detect, inputs), strict=True)
        return zoo.Regions.pad(features, [each.detach().clamp(0, 1) for each in boxes])

    @abstractmethod
    def detect(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """One photo's features [R,D] and boxes [R,4], with R at least 1."""

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()
