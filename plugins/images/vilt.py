"""ViLT's patch embedding (Kim et al. 2021)."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import ViltImageProcessor, ViltModel

import zoo
from zoo_plugins.loading.vilt import DEFAULT_MODEL, PATCHES, Source, ViltCheckpoint

_LONG_EDGE = 1333 / 800  # the processor's bound on the long edge, as a multiple of the short one


class ViltPatches(zoo.ImageEncoder):
    """The class token, and then Lin(patch) + position for each patch, row by row.

    A photo keeps its aspect, so each has a grid of its own, to which the position embeddings are interpolated.
    transformers shuffles the patches, which changes no output of the transformer; here they stay in order.
    """

    path_options = ("model",)

    class Spec(zoo.ImageEncoder.Spec):
        model: Source = DEFAULT_MODEL

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = ViltCheckpoint(spec.model, wiring)
        self.config = config = checkpoint.whole_config()
        if wiring.tiny:
            self.processor = ViltImageProcessor(size={"shortest_edge": 32}, size_divisor=config.patch_size)
        else:
            self.processor = checkpoint.image_processor()
        embeddings = checkpoint.without_layers(ViltModel, config, add_pooling_layer=False).embeddings
        self.projection = embeddings.patch_embeddings.projection
        self.class_token, self.positions = embeddings.cls_token, embeddings.position_embeddings
        if not wiring.pretrained:  # transformers leaves them at zero, where no patch knows its place
            nn.init.normal_(self.positions, std=config.initializer_range)
        self.width, self.source, self.revision = config.hidden_size, PATCHES, checkpoint.revision

    def preprocess(self, photo: zoo.Photo) -> Tensor:
        image = photo.image()
        # The processor would round the short side of a narrow strip down to nothing.
        longest = int(_LONG_EDGE * self.processor.size["shortest_edge"])
        least = math.ceil(max(image.size) * self.processor.size_divisor / longest)
        image = image.resize((max(image.width, least), max(image.height, least)))
        pixels: Tensor = self.processor(images=image, return_tensors="pt").pixel_values[0]
        return pixels

    def forward(self, inputs: Sequence[Tensor]) -> zoo.Regions:
        side = self.config.image_size // self.config.patch_size
        table = self.positions[:, 1:].mT.unflatten(2, (side, side))  # [1,D,side,side]
        whole = (self.class_token + self.positions[:, :1])[0]
        features, boxes = [], []
        for pixels in inputs:
            patches = self.projection(pixels[None].to(table.dtype))
            rows, columns = patches.shape[2:]
            patches = patches + F.interpolate(table, (rows, columns), mode="bilinear", align_corners=True)
            features.append(torch.cat([whole, patches[0].flatten(1).T]))
            boxes.append(_boxes(rows, columns, pixels.device))
        # No `grid`, even where a batch shares one: a fusion that reads it would answer by the batch's other photos.
        return zoo.Regions.pad(features, boxes)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        return {
            "vilt.embeddings.patch_embeddings.projection": self.projection,
            "vilt.embeddings.cls_token": self.class_token,
            "vilt.embeddings.position_embeddings": self.positions,
        }

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)


def _boxes(rows: int, columns: int, device: torch.device) -> Tensor:
    """The whole photo, and then each cell."""
    place = torch.arange(rows * columns, device=device)
    x, y = place % columns, place // columns
    cells = torch.stack([x / columns, y / rows, (x + 1) / columns, (y + 1) / rows], dim=-1)
    return torch.cat([cells.new_tensor([[0, 0, 1, 1]]), cells])
