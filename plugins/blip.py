"""What BLIP's three parts (Li et al. 2022) share: the checkpoint, and attention over keys that are kept.

The modules and their weights are transformers'. Only their attention is run from here, because theirs
ignores the mask of what it reads, and projects a photo anew for each question.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from transformers import BlipConfig

import zoo
from zoo_plugins.checkpoints import Checkpoint
from zoo_plugins.text.subwords import Subwords

Source = Annotated[str, Field(description="A hub id or a local folder, in BlipForQuestionAnswering's layout.")]
RELEASE = "Salesforce/blip-vqa-base"


class BlipCheckpoint(Checkpoint):
    """Each part reads its own third of the weights, and nothing of the rest."""

    def whole_config(self) -> Any:
        sizes = {"hidden_size": 48, "intermediate_size": 96, "num_attention_heads": 2, "initializer_range": 0.1}
        marks = {"vocab_size": 259, "bos_token_id": 256, "sep_token_id": 257, "pad_token_id": None}
        tiny = BlipConfig(
            text_config={**sizes, **marks, "num_hidden_layers": 2},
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

    def subwords(self, config: Any, limit: int) -> Subwords:
        tokenizer = self.tokenizer(bos_token="[DEC]", sep_token="[SEP]", cls_token="[CLS]")
        first, last = [tokenizer.cls_token_id], [tokenizer.sep_token_id]
        positions = config.text_config.max_position_embeddings
        return Subwords(tokenizer, before=first, after=last, stops=last, limit=limit, positions=positions)


def bridge(given: int, needed: int) -> nn.Module:
    """A new projection where another part's width is not the one that the weights were trained on."""
    return nn.Identity() if given == needed else nn.Linear(given, needed)


@dataclass(frozen=True, kw_only=True)
class Keys:
    """What one attention block can look at."""

    keys: Tensor
    """[B,heads,S,d]"""
    values: Tensor
    """[B,heads,S,d]"""
    mask: Tensor
    """[B,S], or [B,N,S] where it differs by query."""

    @classmethod
    def of(cls, block: Any, states: Tensor, mask: Tensor) -> "Keys":
        heads = block.self.num_attention_heads
        return cls(
            keys=_split(block.self.key(states), heads), values=_split(block.self.value(states), heads), mask=mask
        )

    def after(self, earlier: "Keys") -> "Keys":
        """These keys at the end of earlier ones. The mask must already cover both."""
        keys, values = torch.cat([earlier.keys, self.keys], dim=2), torch.cat([earlier.values, self.values], dim=2)
        return Keys(keys=keys, values=values, mask=self.mask)

    def mix(self, queries: Tensor, dropout: float) -> Tensor:
        """[B,N,H]: the values that queries [B,N,H] find."""
        mask = self.mask[:, None] if self.mask.dim() == 3 else self.mask[:, None, None]
        found = F.scaled_dot_product_attention(
            _split(queries, self.keys.shape[1]), self.keys, self.values, mask, dropout
        )
        return found.transpose(1, 2).flatten(2)

    def weights(self, queries: Tensor) -> Tensor:
        """[B,N,S]: how much each place gives to what queries [B,N,H] find, summed over the heads."""
        scores = _split(queries, self.keys.shape[1]) @ self.keys.mT * self.keys.shape[-1] ** -0.5
        # Attention parks on places whose values are near zero, so weights alone mislead (Kobayashi et al. 2020).
        sizes = torch.linalg.vector_norm(self.values.float(), dim=-1)[:, :, None]
        return (zoo.masked_softmax(scores.float(), self.mask) * sizes).sum(1)


def run_layer(layer: Any, states: Tensor, own: Keys, look: Callable[[Tensor, float], Tensor]) -> Tensor:
    """Attend over the text's `own` keys, then over whatever `look` mixes, then feed forward."""
    for block, mix in ((layer.attention, own.mix), (layer.crossattention, look)):
        states = block.output(mix(block.self.query(states), block.self.dropout.p * block.training), states)
    result: Tensor = layer.output(layer.intermediate(states), states)
    return result


def _split(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)
