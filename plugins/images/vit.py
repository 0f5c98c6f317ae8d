"""Vision transformers from transformers: ViT (Dosovitskiy et al. 2021) and DINOv2 (Oquab et al. 2023)."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from transformers import AutoModel, ViTConfig

import zoo
from zoo_plugins.layers.hidden_layer import Layer, require_layer

_OWN_PARTS = ("blip", "clip", "detr", "siglip")
_USUAL_SIZE = 224


class VisionTransformer(zoo.GridEncoder):
    """The last layer's patch tokens. The class token is kept only before a pooled grid, and registers never."""

    class Spec(zoo.GridEncoder.Spec):
        model: str = Field(default="google/vit-base-patch16-224", description="A hub id or a local folder.")
        layer: Layer = None

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        tiny = ViTConfig(
            hidden_size=24, num_hidden_layers=1, num_attention_heads=2, intermediate_size=48, image_size=32
        )
        config = checkpoint.config(tiny)
        if not (hasattr(config, "patch_size") and hasattr(config, "hidden_size")):
            way = f"{config.model_type}(model=...)" if config.model_type in _OWN_PARTS else "timm(model=...) or another"
            raise zoo.ZooError(f"{spec.model} is a {config.model_type} model, not a plain ViT. Use {way}.")
        require_layer(spec, config.num_hidden_layers)
        self.processor = checkpoint.image_processor()
        self.mean, self.std = self.processor.image_mean, self.processor.image_std
        self.size = tiny.image_size if wiring.tiny else spec.size or self._own_size()
        if not wiring.tiny:
            self.spec = spec.model_copy(update={"size": self.size})
        if self.size % config.patch_size:
            raise zoo.ZooError(f"size={self.size} is not a multiple of {spec.model}'s patch, {config.patch_size}.")
        plain = config.model_type == "vit"
        options: dict[str, Any] = {"add_pooling_layer": False} if plain else {}
        self.network = checkpoint.network(AutoModel, config, **options)
        self.options = {"interpolate_pos_encoding": True} if plain else {}
        self.width, self.source, self.revision = config.hidden_size, spec.model, checkpoint.revision

    def _own_size(self) -> int:
        """The processor's, since DINOv2's configuration says 518 and its preprocessing 224."""
        sides = self.processor.crop_size if getattr(self.processor, "do_center_crop", False) else self.processor.size
        return int(sides.get("height") or sides.get("shortest_edge") or _USUAL_SIZE)

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        side = self.size // self.network.config.patch_size
        output = self.network(pixel_values=pixels, output_hidden_states=bool(self.spec.layer), **self.options)
        states = output.hidden_states[self.spec.layer] if self.spec.layer else output.last_hidden_state
        whole = states[:, : 1 if self.spec.grid and states.shape[1] > side * side else 0]
        return torch.cat([whole, states[:, -side * side :]], dim=1), (side, side)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def save(self, folder: Path) -> None:
        self.network.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)
