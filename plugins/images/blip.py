"""BLIP's vision transformer (Li et al. 2022)."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from transformers import BlipVisionModel

import zoo
from zoo_plugins.loading.blip import DEFAULT_MODEL, BlipCheckpoint, Source


class BlipVision(zoo.GridEncoder):
    """The class token, which BLIP's question encoder reads too, and then the patch tokens."""

    path_options = ("model",)

    class Spec(zoo.GridEncoder.Spec):
        model: Source = DEFAULT_MODEL

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = BlipCheckpoint(spec.model, wiring)
        self.config = checkpoint.whole_config()
        vision = self.config.vision_config
        self.processor = checkpoint.image_processor()
        self.mean, self.std = self.processor.image_mean, self.processor.image_std
        self.size = vision.image_size if wiring.tiny else spec.size or vision.image_size
        if self.size % vision.patch_size:
            raise zoo.ZooError(f"size={self.size} is not a multiple of {spec.model}'s patch, {vision.patch_size}.")
        # BLIP's own value, 1e-10, expects pretrained weights: a random start from it sees nothing.
        vision.initializer_range = max(vision.initializer_range, 0.02)
        self.network = checkpoint.piece(BlipVisionModel, vision, "vision_model")
        self.width, self.source, self.revision = vision.hidden_size, spec.model, checkpoint.revision

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        side = self.size // self.network.config.patch_size
        return self.network(pixel_values=pixels, interpolate_pos_encoding=True).last_hidden_state, (side, side)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        return {"vision_model": self.network}

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)
