"""The checkpoint that ViLT's three parts (Kim et al. 2021) share."""

import copy
from typing import Annotated, Any

from pydantic import Field
from transformers import ViltConfig

import zoo
from zoo_plugins.tokenization.wordpieces import TINY_SIZES

Source = Annotated[str, Field(description="A hub id or a local folder, in ViltModel's layout or that of a task.")]
DEFAULT_MODEL = "dandelin/vilt-b32-finetuned-vqa"
PATCHES = "ViLT's patch embedding"
"""The image part's `source`, by which the text part knows that it needs no bridge."""


class ViltCheckpoint(zoo.Checkpoint):
    def whole_config(self) -> Any:
        tiny = ViltConfig(**TINY_SIZES, num_hidden_layers=2, image_size=32, patch_size=8, max_position_embeddings=130)
        config = self.config(tiny)
        if config.model_type != "vilt":
            raise zoo.ZooError(f"{self.source} is a {config.model_type} model, not a ViLT.")
        return config

    def without_layers(self, network_class: Any, config: Any, **options: Any) -> Any:
        """For the parts before and after the transformer, which need not read its weights."""
        config = copy.deepcopy(config)
        config.num_hidden_layers = 0
        return self.network(network_class, config, **options)
