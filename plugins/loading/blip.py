"""The checkpoint that BLIP's three parts (Li et al. 2022) share."""

from typing import Annotated, Any

from pydantic import Field
from transformers import BlipConfig

import zoo
from zoo_plugins.tokenization.subwords import Subwords

Source = Annotated[str, Field(description="A hub id or a local folder, in BlipForQuestionAnswering's layout.")]
DEFAULT_MODEL = "Salesforce/blip-vqa-base"


class BlipCheckpoint(zoo.Checkpoint):
    """Each part reads its own third of the weights, and nothing of the rest."""

    def whole_config(self) -> Any:
        sizes = {"hidden_size": 48, "intermediate_size": 96, "num_attention_heads": 2, "initializer_range": 0.1}
        special = {"vocab_size": 259, "bos_token_id": 256, "sep_token_id": 257, "pad_token_id": None}
        tiny = BlipConfig(
            text_config={**sizes, **special, "num_hidden_layers": 2},
            vision_config={**sizes, "num_hidden_layers": 1, "image_size": 32, "patch_size": 8},
        )
        config = self.config(tiny)
        if config.model_type != "blip":
            raise zoo.ZooError(f"{self.source} is a {config.model_type} model, not a BLIP.")
        return config

    def piece(self, network_class: Any, config: Any, name: str, **options: Any) -> Any:
        if self.wiring.pretrained:
            options["key_mapping"] = {rf"^{name}\.": ""}
        return self.network(network_class, config, **options)

    def subwords(self, config: Any, limit: int | None = None) -> Subwords:
        tokenizer = self.tokenizer(bos_token="[DEC]", sep_token="[SEP]", cls_token="[CLS]")
        first, last = [tokenizer.cls_token_id], [tokenizer.sep_token_id]
        positions = config.text_config.max_position_embeddings
        return Subwords(
            tokenizer, before=first, after=last, stops=last, limit=limit, positions=positions, continued=False
        )
