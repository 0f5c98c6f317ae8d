"""SmolVLM's language model (Marafioti et al. 2025)."""

from typing import Any

import torch
from pydantic import Field
from torch import nn
from transformers import AutoModelForCausalLM

import zoo
from zoo_plugins.loading.tiny import tiny_llama
from zoo_plugins.text.lm import LanguageModel
from zoo_plugins.tokenization.conversations import PHOTO
from zoo_plugins.tokenization.templates import QUESTION, REGIONS, Templated

# What SmolVLM's processor makes of one photo, unsplit, and one question.
_PHOTO = f"<fake_token_around_image><global-img>{REGIONS}<fake_token_around_image>"
_TEMPLATE = f"<|im_start|>User:{_PHOTO}{QUESTION}<end_of_utterance>\nAssistant:"


class _Prompts(Templated):
    def render(self, messages: list[dict[str, Any]]) -> str:
        if not self.chat or self.spec.template is not None:
            return super().render(messages)
        return self.in_chat_format(messages).replace("<image>", _PHOTO.replace(REGIONS, PHOTO))


class SmolText(LanguageModel):
    """Takes its own tower's regions as they are, since the connector is part of the `smolvlm` image encoder."""

    class Spec(LanguageModel.Spec):
        model: str = Field(default="HuggingFaceTB/SmolVLM-256M-Instruct", description="A hub id or a local folder.")
        regions: bool = Field(default=True, description="Read the regions as tokens.")

    tokenizer_class = _Prompts

    def load_network(self, checkpoint: zoo.Checkpoint) -> Any:
        config = checkpoint.config(tiny_llama())
        if not self.wiring.tiny and self.wiring.folder is None and config.model_type != "idefics3":
            raise zoo.ZooError(
                f"{checkpoint.source} is a {config.model_type} model. Use vlm(model=...) or lm(model=...)."
            )
        text = config.get_text_config()
        text.tie_word_embeddings = config.tie_word_embeddings
        options = {"key_mapping": {r"^model\.text_model\.": "model."}} if self.wiring.pretrained else {}
        dtype = getattr(torch, self.spec.dtype)
        return checkpoint.large_network(AutoModelForCausalLM, text, dtype=dtype, bits=self.spec.bits, **options)

    def usual_template(self, tokenizer: Any) -> str:
        return _TEMPLATE if self.spec.regions else super().usual_template(tokenizer)

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        return {"model.text_model": self.network.model, "lm_head": self.network.lm_head}

    @classmethod
    def layouts_of(cls, spec: Any) -> zoo.Layouts:
        return {}  # it exports with its own tower, in its checkpoint's layout

    def make_bridge(self, width: int) -> nn.Module:
        saved = self.wiring.saved
        own = self.wiring.region_source.startswith("idefics3 tower") if saved is None else "bridge.weight" not in saved
        return nn.Identity() if own and width == self.wiring.region_width else super().make_bridge(width)
