"""The text towers of CLIP (Radford et al. 2021) and SigLIP (Zhai et al. 2023)."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor
from transformers import CLIPTextModel, SiglipTextModel

import zoo
from zoo_plugins.bases.encoder import EncoderText
from zoo_plugins.loading.contrastive import SIGLIP_TOKENIZER, towers_config


class ClipText(EncoderText):
    """Reads left to right. The pooled vector is the state of the end token, before CLIP's projection."""

    traits = zoo.Traits(causal=True)

    class Spec(EncoderText.Spec):
        model: str = Field(default="openai/clip-vit-base-patch16", description="A hub id or a local folder.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        config = towers_config(checkpoint, "clip")
        network = checkpoint.network(CLIPTextModel, config.text_config)
        self.build(checkpoint, config, network, config.text_config.max_position_embeddings)

    def read(self, question: zoo.Tokens, **options: Any) -> tuple[Any, Tensor]:
        output, last = self.network(input_ids=question.ids, **options), question.mask.sum(1) - 1
        return output, output.last_hidden_state[torch.arange(last.shape[0], device=last.device), last]


class SiglipText(EncoderText):
    """Reads each text padded to all its positions with no mask, as in its training, and pools the last."""

    tokenizer_class = SIGLIP_TOKENIZER

    class Spec(EncoderText.Spec):
        model: str = Field(default="google/siglip-base-patch16-224", description="A hub id or a local folder.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        config = towers_config(checkpoint, "siglip")
        self.positions = config.text_config.max_position_embeddings
        self.build(checkpoint, config, checkpoint.network(SiglipTextModel, config.text_config), self.positions)
        self.padding = self.tokenizer.tokenizer.pad_token_id or 0

    def read(self, question: zoo.Tokens, **options: Any) -> tuple[Any, Tensor]:
        ids = torch.where(question.mask, question.ids, self.padding)
        output = self.network(input_ids=F.pad(ids, (0, self.positions - ids.shape[1]), value=self.padding), **options)
        return output, output.pooler_output
