"""Vision transformers from transformers: ViT (Dosovitskiy et al. 2021) and DINOv2 (Oquab et al. 2023)."""

from collections.abc import Iterable
from pathlib import Path

import torch
from pydantic import Field
from torch import Tensor, nn
from transformers import AutoModel, ViTConfig

import zoo


class VisionTransformer(zoo.GridEncoder):
    """The last layer's patch tokens. The class token is kept only before a pooled grid, and registers never."""

    class Spec(zoo.GridEncoder.Spec):
        model: str = Field(default="google/vit-base-patch16-224", description="A hub id or a local folder.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        tiny = ViTConfig(
            hidden_size=24, num_hidden_layers=1, num_attention_heads=2, intermediate_size=48, image_size=32
        )
        config = checkpoint.config(tiny)
        self.processor = checkpoint.image_processor()
        self.mean, self.std = self.processor.image_mean, self.processor.image_std
        # DINOv2's configuration says 518, and its own preprocessing 224.
        self.size = tiny.image_size if wiring.tiny else spec.size or 224
        if self.size % config.patch_size:
            raise zoo.ZooError(f"size={self.size} is not a multiple of {spec.model}'s patch, {config.patch_size}.")
        plain = config.model_type == "vit"
        self.network = checkpoint.network(AutoModel, config, **({"add_pooling_layer": False} if plain else {}))
        self.options = {"interpolate_pos_encoding": True} if plain else {}
        self.width, self.source, self.revision = config.hidden_size, spec.model, checkpoint.revision

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        side = self.size // self.network.config.patch_size
        states = self.network(pixel_values=pixels, **self.options).last_hidden_state
        whole = states[:, : 1 if self.spec.grid and states.shape[1] > side * side else 0]
        return torch.cat([whole, states[:, -side * side :]], dim=1), (side, side)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def save(self, folder: Path) -> None:
        self.network.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)
