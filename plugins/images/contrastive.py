"""The image towers of CLIP (Radford et al. 2021) and SigLIP (Zhai et al. 2023)."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from transformers import AutoModel

import zoo
from zoo_plugins.layers.hidden_layer import Layer, require_layer
from zoo_plugins.layers.quick_tower import quicken
from zoo_plugins.layers.stock_tower import add_tower
from zoo_plugins.loading.contrastive import Family, towers_config


def _stored_token_by_token(head: nn.Module, states: tuple[Tensor]) -> Tensor:
    """The layout that torch's attention wants. In any other it makes one product for each token, at a fifth of the
    tower's whole time."""
    return states[0].transpose(0, 1).contiguous().transpose(0, 1)


class SiglipVision(zoo.GridEncoder):
    """The pooled vector, which was trained to match captions, and then the last layer's patch tokens."""

    family: ClassVar[Family] = "siglip"

    class Spec(zoo.GridEncoder.Spec):
        model: str = Field(default="google/siglip-base-patch16-224", description="A hub id or a local folder.")
        layer: Layer = None

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        self.config, self.processor = towers_config(checkpoint, self.family), checkpoint.image_processor()
        vision = self.config.vision_config
        require_layer(spec, vision.num_hidden_layers)
        self.mean, self.std = self.processor.image_mean, self.processor.image_std
        self.size = vision.image_size if wiring.tiny else spec.size or vision.image_size
        self.network = checkpoint.network(AutoModel, vision)
        quicken(self.network)
        if hasattr(self.network, "head"):
            self.network.head.register_forward_pre_hook(_stored_token_by_token)
        self.width, self.source, self.revision = vision.hidden_size, spec.model, checkpoint.revision

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        vision, layer = self.config.vision_config, self.spec.layer
        resized = self.size != vision.image_size
        output = self.network(pixel_values=pixels, interpolate_pos_encoding=resized, output_hidden_states=bool(layer))
        side = self.size // vision.patch_size
        states = output.hidden_states[layer] if layer else self.normalised(output.last_hidden_state)
        return torch.cat([output.pooler_output[:, None], states[:, -side * side :]], dim=1), (side, side)

    def normalised(self, states: Tensor) -> Tensor:
        return states

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)

    @classmethod
    def layouts_of(cls, spec: Any) -> zoo.Layouts:
        plain = {"crop": None, "grid": None}
        # Idefics3's tower is SigLIP's, read after its last norm.
        return {"llava": plain} | ({"idefics3": plain | {"layer": None}} if cls.family == "siglip" else {})

    def add_to(self, stock: zoo.StockModel) -> None:
        add_tower(stock, self)


class ClipVision(SiglipVision):
    """The class token and then the patch tokens, all through the last layer norm."""

    family = "clip"

    class Spec(SiglipVision.Spec):
        model: str = Field(default="openai/clip-vit-base-patch16", description="A hub id or a local folder.")

    def normalised(self, states: Tensor) -> Tensor:
        norm = getattr(self.network, "vision_model", self.network).post_layernorm
        normalised: Tensor = norm(states)
        return normalised
