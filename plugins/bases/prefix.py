"""Writing with BERT's layers, through a prefix mask (Dong et al. 2019; Bao et al. 2020)."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from transformers import BertConfig, BertLMHeadModel, BertModel

import zoo
from zoo_plugins.bases.adaptable import AdaptableText
from zoo_plugins.layers.attention import additive
from zoo_plugins.layers.key_values import KeyValues
from zoo_plugins.layers.lora import add_adapters
from zoo_plugins.tokenization.subwords import Subwords
from zoo_plugins.tokenization.wordpieces import BERT, TINY_SIZES, bert_tokenizer

QUESTION, ANSWER = 0, 1
"""BERT's two token types."""


@dataclass(frozen=True, kw_only=True)
class Elements:
    """A run of BERT's inputs. Each has its own position, so padding may fall anywhere."""

    contents: Tensor
    """[B,S,H]"""
    types: Tensor
    """[B,S]"""
    positions: Tensor
    """[B,S]"""
    mask: Tensor
    """[B,S]: those that later elements may see."""

    def __add__(self, other: "Elements") -> "Elements":
        return Elements(**{name: torch.cat([own, getattr(other, name)], dim=1) for name, own in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """Where the answer goes on."""

    position: Tensor
    """[B,1]"""
    visual: Tensor | None = None
    """[B,1,H], added to every word."""
    cache: Any = None
    """The `KeyValues` of all that has been read."""


class PrefixText(AdaptableText, zoo.Continuation):
    """The prefix sees all of itself and none of the answer. An answer token sees the prefix and those before it.

    Each token is predicted from a `[MASK]` at its position, which sees what the token would and is seen by nothing.
    That is the task that BERT was pretrained on, whereas the state of a real token predicts that same token.
    """

    class Spec(AdaptableText.Spec):
        model: str = Field(default=BERT, description="A BERT, as a hub id or a local folder.")

    tokenizer: Subwords

    def build(self, checkpoint: zoo.Checkpoint, *, blank: bool = False) -> None:
        """Make BERT and its tokenizer; and its masked-LM head, if the answer will be written with it."""
        config = checkpoint.config(BertConfig(num_hidden_layers=3, **TINY_SIZES))
        if config.model_type != "bert":
            raise zoo.ZooError(f"{checkpoint.source} is a {config.model_type} model, not a BERT.")
        config.is_decoder = True  # this only allows a cache: the mask is always given in full
        self.tokenizer = bert_tokenizer(checkpoint, config, self.spec.limit, blank=blank)
        self.width, self.depth = config.hidden_size, config.num_hidden_layers
        if not self.wiring.continued:
            self.network = checkpoint.network(BertModel, config, add_pooling_layer=False)
            return
        whole = checkpoint.network(BertLMHeadModel, config)
        self.network, self.transform = whole.bert, whole.cls.predictions.transform
        self.decoder: nn.Linear = whole.get_output_embeddings()
        self.decoder.bias.requires_grad_(False)  # a head that trains a copy of this layer never uses it

    def adapt(self) -> None:
        """With `lora`, fix the pretrained weights and add adapters. Call it once they are all loaded."""
        if self.spec.lora is not None:
            for weight in self.pretrained_parameters():
                weight.requires_grad_(False)
            add_adapters(self.network, self.spec.lora)

    @abstractmethod
    def prefix(self, question: zoo.Tokens, regions: zoo.Regions) -> tuple[Elements, Cursor]:
        """All that comes before the answer, starting with the question's tokens."""

    @abstractmethod
    def text(self, layers: list[zoo.Memory], question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        """The `Text`, less its layers and cache, from the prefix's embeddings and its states in every layer."""

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        prefix, cursor = self.prefix(question, regions)
        output = self._read(prefix, prefix.mask[:, None], use_cache=wants.cache)
        text = self._text(output, prefix, question, regions, wants)
        if not wants.cache:
            return text
        return replace(text, cache=replace(cursor, cache=KeyValues.of(self.network, output, prefix.mask)))

    def teach(
        self, question: zoo.Tokens, answer: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants
    ) -> tuple[zoo.Text, Tensor]:
        """One pass over the prefix, the answer's tokens and a blank for each."""
        prefix, cursor = self.prefix(question, regions)
        ending, sees = self._ending(cursor, prefix.mask, answer.ids[:, :-1], first=0)
        prefix_sees = F.pad(prefix.mask, (0, sees.shape[1]))[:, None].expand(-1, prefix.mask.shape[1], -1)
        output = self._read(prefix + ending, torch.cat([prefix_sees, sees], dim=1), use_cache=False)
        blanks = output.last_hidden_state[:, -answer.ids.shape[1] :]
        return self._text(output, prefix, question, regions, wants), self.transform(blanks)

    def begin(self, text: zoo.Text) -> tuple[Tensor, Cursor]:
        cursor = replace(text.cache, cache=text.cache.cache.fork())
        states, cursor = self._advance(cursor, cursor.position[:, :0], first=0)
        return states[:, 0], cursor

    def extend(self, state: Cursor, ids: Tensor) -> tuple[Tensor, Cursor]:
        return self._advance(state, ids, first=1)

    def output_layer(self) -> nn.Linear | None:
        return self.decoder if self.wiring.continued else None

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.network.config.save_pretrained(folder)

    def _advance(self, cursor: Cursor, ids: Tensor, first: int) -> tuple[Tensor, Cursor]:
        ending, sees = self._ending(cursor, cursor.cache.mask, ids, first)
        output = self._read(ending, sees, use_cache=True, **cursor.cache.argument(self.network))
        cache = KeyValues.of(self.network, output, torch.cat([cursor.cache.mask, ending.mask], dim=1))
        count = ids.shape[1]
        blanks = output.last_hidden_state[:, count:]
        return self.transform(blanks), replace(cursor, position=cursor.position + count, cache=cache)

    def _ending(self, cursor: Cursor, before: Tensor, ids: Tensor, first: int) -> tuple[Elements, Tensor]:
        """Tokens [B,N] at steps 0…N−1 from the cursor, then blanks at steps first…N.

        With these K elements comes what each sees [B,K,S+K], given the mask [B,S] of what went before.
        """
        rows, count = ids.shape
        steps = torch.arange(count + 1, device=ids.device)
        steps = torch.cat([steps[:-1], steps[first:]])
        order = torch.arange(len(steps), device=ids.device)
        is_token = order < count
        ids = F.pad(ids, (0, len(steps) - count), value=self.tokenizer.tokenizer.mask_token_id)
        words = self.network.get_input_embeddings()(ids)
        ending = Elements(
            contents=words if cursor.visual is None else words + cursor.visual,
            types=torch.full_like(ids, ANSWER),
            # Only the padding of a long question's answer can pass the last position.
            positions=(cursor.position + steps).clamp(max=self.tokenizer.positions - 1),
            mask=is_token.expand(rows, -1),
        )
        among = (is_token & (steps < steps[:, None])) | (order == order[:, None])  # [K,K]
        return ending, torch.cat([before[:, None].expand(-1, len(steps), -1), among.expand(rows, -1, -1)], dim=2)

    def _read(self, elements: Elements, sees: Tensor, **cache: Any) -> Any:
        hidden = additive(sees, self.network.get_input_embeddings().weight.dtype)
        return self.network(
            inputs_embeds=elements.contents,
            token_type_ids=elements.types,
            position_ids=elements.positions,
            attention_mask=hidden[:, None].expand(-1, -1, elements.mask.shape[1], -1),
            output_hidden_states=True,
            **cache,
        )

    def _text(
        self, output: Any, prefix: Elements, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants
    ) -> zoo.Text:
        size = prefix.mask.shape[1]
        layers = [zoo.Memory(states=states[:, :size], mask=prefix.mask) for states in output.hidden_states]
        wanted = tuple(layers[1:][-wants.layers :]) if wants.layers else ()
        return replace(self.text(layers, question, regions, wants), layers=wanted)
