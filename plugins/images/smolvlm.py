"""SmolVLM's vision tower and connector (Marafioti et al. 2025)."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import Field
from torch import Tensor, nn
from transformers import Idefics3Config, Idefics3Model

import zoo
from zoo_plugins.layers.quick_tower import quicken


class SmolVision(zoo.GridEncoder):
    """The whole photo as one tile. The connector folds each square of patches into one token of the text's width."""

    source = "idefics3 tower"
    resampling = Image.Resampling.LANCZOS
    path_options = ("model",)

    class Spec(zoo.GridEncoder.Spec):
        model: str = Field(default="HuggingFaceTB/SmolVLM-256M-Instruct", description="A hub id or a local folder.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        sizes = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 1, "num_attention_heads": 2}
        tiny = Idefics3Config(
            vision_config={**sizes, "image_size": 32, "patch_size": 4},
            text_config={**sizes, "model_type": "llama", "vocab_size": 4},
            scale_factor=2,
        )
        config = checkpoint.config(tiny)
        if config.model_type != "idefics3":
            raise zoo.ZooError(f"{spec.model} is a {config.model_type} model, not a SmolVLM.")
        self.config, self.processor = config, checkpoint.image_processor()
        self.mean, self.std = self.processor.image_mean, self.processor.image_std
        vision = config.vision_config
        self.size = vision.image_size if wiring.tiny else spec.size or vision.image_size
        self.cell = vision.patch_size * config.scale_factor
        if self.size % self.cell:
            raise zoo.ZooError(f"size={self.size} is not a multiple of {spec.model}'s cell, {self.cell}.")
        without_layers = copy.deepcopy(config)  # so that the language model's weights are never read
        without_layers.text_config.num_hidden_layers = 0
        self.network = checkpoint.network(Idefics3Model, without_layers)
        del self.network.text_model
        quicken(self.network)
        self.width, self.revision = config.text_config.hidden_size, checkpoint.revision

    def preprocess(self, photo: zoo.Photo) -> tuple[Tensor, Tensor]:
        # SmolVLM's processor first scales to the size that it would cut tiles from, even where it cuts none.
        image = photo.image()
        longest = self.processor.size.longest_edge or self.size
        sides = [max(1, int(longest * side / max(image.size))) for side in image.size]
        width, height = (side if side == longest else side + side % 2 for side in sides)
        return super().preprocess(zoo.Photo(image.resize((width, height), self.resampling)))

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        patches = self.network.vision_model(pixel_values=pixels.to(self.network.dtype)).last_hidden_state
        return self.network.connector(patches), (self.size // self.cell, self.size // self.cell)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        processor.image_processor.do_image_splitting = False
        return {"model": self.network}

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)
