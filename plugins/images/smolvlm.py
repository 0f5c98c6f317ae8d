"""SmolVLM's vision tower and connector (Marafioti et al. 2025)."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import Field
from torch import Tensor, nn
from transformers import Idefics3Config, Idefics3PreTrainedModel, Idefics3VisionTransformer
from transformers.models.idefics3.modeling_idefics3 import Idefics3Connector

import zoo
from zoo_plugins.checkpoints import Checkpoint
from zoo_plugins.images.grid import GridEncoder
from zoo_plugins.images.preprocessing import read_preprocessing, save_preprocessing


class SmolVision(GridEncoder):
    """The whole photo as one tile. The connector folds each square of patches into one token of the text's width."""

    resampling = Image.Resampling.LANCZOS

    class Spec(GridEncoder.Spec):
        model: str = Field(default="HuggingFaceTB/SmolVLM-256M-Instruct", description="A hub id or a local folder.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = Checkpoint(spec.model, wiring)
        sizes = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 1, "num_attention_heads": 2}
        tiny = Idefics3Config(
            vision_config={**sizes, "image_size": 32, "patch_size": 4},
            text_config={**sizes, "model_type": "llama"},
            scale_factor=2,
        )
        config = checkpoint.config(tiny)
        if config.model_type != "idefics3":
            raise zoo.ZooError(f"{spec.model} is a {config.model_type} model, not a SmolVLM.")
        self.preprocessing = read_preprocessing(checkpoint)
        self.mean, self.std = self.preprocessing["image_mean"], self.preprocessing["image_std"]
        vision = config.vision_config
        self.size = vision.image_size if wiring.tiny else spec.size or vision.image_size
        self.cell = vision.patch_size * config.scale_factor
        if self.size % self.cell:
            raise zoo.ZooError(f"size={self.size} is not a multiple of {spec.model}'s cell, {self.cell}.")
        self.network = checkpoint.network(_TowerAndConnector, config)
        self.width, self.source, self.revision = config.text_config.hidden_size, spec.model, checkpoint.revision

    def preprocess(self, photo: zoo.Photo) -> tuple[Tensor, Tensor]:
        # SmolVLM's processor first scales to the size that it would cut tiles from, even where it cuts none.
        image = photo.image()
        longest = self.preprocessing.get("size", {}).get("longest_edge", self.size)
        sides = [max(1, int(longest * side / max(image.size))) for side in image.size]
        width, height = (side if side == longest else side + side % 2 for side in sides)
        return super().preprocess(zoo.Photo(image.resize((width, height), self.resampling)))

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        patches = self.network.vision_model(pixel_values=pixels.to(self.network.dtype)).last_hidden_state
        return self.network.connector(patches), (self.size // self.cell, self.size // self.cell)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def save(self, folder: Path) -> None:
        self.network.config.save_pretrained(folder)
        save_preprocessing(self.preprocessing, folder)


class _TowerAndConnector(Idefics3PreTrainedModel):
    """SmolVLM without its language model, whose weights are then never read."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.vision_model = Idefics3VisionTransformer(config.vision_config)
        self.connector = Idefics3Connector(config)
        self.post_init()
