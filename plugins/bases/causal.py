"""What causal language models have in common."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

import zoo
from zoo_plugins.bases.adaptable import AdaptableText
from zoo_plugins.layers.attention import over_regions, showing_attention
from zoo_plugins.layers.branches import read_as_branches, takes_branches
from zoo_plugins.layers.interleaving import interleaved
from zoo_plugins.layers.key_values import KeyValues, cache_keyword
from zoo_plugins.layers.logits import LogitRule
from zoo_plugins.layers.lora import base_parameters
from zoo_plugins.layers.prompt_pieces import Piece
from zoo_plugins.tokenization.subwords import Subwords


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """What the network reads: the question's tokens, and any others put among them."""

    embeddings: Tensor
    """[B,S,E], padded on the right."""
    mask: Tensor
    """[B,S]"""
    places: Tensor | None = None
    """[B,T]: where each of the question's tokens is, if not at its own index."""
    region_places: Tensor | None = None
    """[B,R]"""


class CausalText(AdaptableText, zoo.Continuation):
    """Reads left to right; the pooled vector is the last token's state, which predicts the answer's first.

    Padding is always on the right, where no real token can see it, so reading a prompt needs no mask.
    """

    traits = zoo.Traits(causal=True, continues=True)

    tokenizer: Subwords
    network: Any
    """A transformers model with its language-modelling head."""
    logit_rule: LogitRule | None = None
    """Found when it is first needed, since that takes a pass with real weights."""

    @property
    def recomputes(self) -> bool:
        """Whether it is training under gradient checkpointing, which keeps no cache."""
        return self.training and any(getattr(each, "gradient_checkpointing", False) for each in self.modules())

    def prepare(self, corpus: zoo.Corpus) -> None:
        self.keep_in_float32()

    @cached_property
    def reads_photo(self) -> bool:
        return self.wiring.connected or self.traits_of(self.spec).reads_regions

    @cached_property
    def shares_photos(self) -> bool:
        """Whether rows can share a photo's keys and values. It is unset if the cache turns out to hold more."""
        body = self.network.base_model
        takes_cache = cache_keyword(body.__class__) in signature(body.forward).parameters
        return takes_cache and not _has_window(self.network.config)

    @cached_property
    def branches(self) -> bool:
        """Whether a photo's tokens and all its rows can be read in one pass."""
        return self.shares_photos and takes_branches(self.network)

    def photo_tokens(self, regions: zoo.Regions) -> Tensor:
        """Return the input embeddings [B,R,E] that stand for the photo."""
        return regions.features

    def prompt(self, question: zoo.Tokens, regions: zoo.Regions) -> Prompt:
        words = self.network.get_input_embeddings()(question.ids)
        if not self.reads_photo:
            return Prompt(embeddings=words, mask=question.mask)
        length, real = question.mask.shape[1], regions.mask
        if question.slots is None or regions.photo_index is None:
            slots = question.ids.new_tensor([[self.tokenizer.slot(each)] for each in question.lengths])
        else:
            slots, real = question.slots.gather(1, regions.photo_index.clamp(min=0)), regions.photo_index >= 0
        tokens = self.photo_tokens(regions).masked_fill(~real[..., None], 0)
        order, mask = interleaved(question.mask, real, slots), torch.cat([question.mask, real], dim=1)
        return Prompt(
            embeddings=torch.cat([words, tokens.to(words.dtype)], dim=1).take_along_dim(order[..., None], dim=1),
            mask=mask.gather(1, order),
            places=order.argsort(1)[:, :length],
            region_places=order.argsort(1)[:, length:],
        )

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        prompt = self.prompt(question, regions)
        if self.reads_photo:
            self.require_room(prompt.mask)
        output, cache = self._read_sharing(prompt.embeddings, prompt.mask, question, regions, wants) or (
            self._read_to_continue(prompt, wants) if wants.cache else (self._read(prompt.embeddings, wants), None)
        )
        text = self._text(output, prompt, question, regions, wants, cache)
        if not wants.attention or prompt.places is None or prompt.region_places is None:
            return text
        with showing_attention(self.network):
            output = self.network.base_model(inputs_embeds=prompt.embeddings, use_cache=False, output_attentions=True)
        return replace(
            text, attention=over_regions(output.get("attentions"), prompt.places, prompt.region_places, regions.mask)
        )

    def teach(
        self, question: zoo.Tokens, answer: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants
    ) -> tuple[zoo.Text, Tensor]:
        """One pass, with each answer straight after its question: rows of one total length have no padding."""
        prompt = self.prompt(question, regions)
        size, ends = prompt.mask.shape[1], prompt.mask.sum(1, keepdim=True)
        longest = size - question.mask.shape[1] + question.longest_with(answer) - 1
        if self.reads_photo:
            self.require_room(torch.cat([prompt.mask, answer.mask[:, 1:]], dim=1))
            longest = min(longest, max(size, self.tokenizer.positions))
        places = torch.arange(longest, device=ends.device)
        both = torch.cat([prompt.embeddings, self.network.get_input_embeddings()(answer.ids)], dim=1)
        both = _gather(both, torch.where(places < ends, places, places - ends + size))
        real = places < ends + answer.mask[:, 1:].sum(1, keepdim=True)
        shared = self._read_sharing(both, real, question, regions, wants)
        output = shared[0] if shared else self._read(both, wants)
        before_each = ends - 1 + torch.arange(answer.ids.shape[1], device=ends.device)
        states = _widened(_gather(output.last_hidden_state, before_each))
        return self._text(output, prompt, question, regions, wants), states

    def begin(self, text: zoo.Text) -> tuple[Tensor, KeyValues]:
        return text.pooled, text.cache.fork()

    def extend(self, state: KeyValues, ids: Tensor) -> tuple[Tensor, KeyValues]:
        positions, body = state.grow(ids.shape[1]), self.network.base_model
        if self.reads_photo:
            self.require_room(state.mask)
        output = body(
            **self.inputs(ids),
            attention_mask=state.mask,
            position_ids=positions.clamp(max=self.tokenizer.positions - 1),  # which only padding passes
            use_cache=True,
            **state.argument(body),
        )
        return _widened(output.last_hidden_state), KeyValues.of(body, output, state.mask, state.shift)

    def require_room(self, mask: Tensor) -> None:
        """Refuse rows [B,S] that pass the model's positions. The tokenizer cannot count a photo's tokens."""
        if mask.shape[1] > (room := self.tokenizer.positions) and (length := int(mask.sum(1).max())) > room:
            raise zoo.ZooError(
                f"The photos, the question and the answer take {length:,} tokens, and {self.spec.model} reads "
                f"{room:,}. Shorten the question, show fewer photos, or lower the encoder's `size`, `grid` or `tokens`."
            )

    def inputs(self, ids: Tensor) -> dict[str, Tensor]:
        return {"inputs_embeds": self.network.get_input_embeddings()(ids)}

    def output_layer(self) -> nn.Linear:
        layer: nn.Linear = self.network.get_output_embeddings()
        return layer

    def final_logits(self, logits: Tensor) -> Tensor:
        if self.logit_rule is None:
            self.logit_rule = LogitRule.of(self.network)
        return self.logit_rule(logits)

    def freeze_unread_output(self) -> None:
        if not self.wiring.continued and self.output_layer().weight is not self.network.get_input_embeddings().weight:
            self.output_layer().requires_grad_(False)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return base_parameters(self.network)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.network.config.save_pretrained(folder)

    def _read(self, embeddings: Tensor, wants: zoo.Wants, **more: Tensor) -> Any:
        return self.network.base_model(
            inputs_embeds=embeddings, use_cache=wants.cache, output_hidden_states=wants.layers > 0, **more
        )

    def _read_sharing(
        self, embeddings: Tensor, mask: Tensor, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants
    ) -> tuple[Any, KeyValues | None] | None:
        """Read the prompt up to a photo's last token once for all its rows, if they all begin alike."""
        rows, count, body = regions.photo_of_row, len(regions.photos.mask), self.network.base_model
        if not (self.reads_photo and self.shares_photos and count < len(rows)) or wants.layers or self.recomputes:
            return None
        slots = {self.tokenizer.slot(each) for each in question.lengths}
        if question.slots is not None or len(slots) > 1 or not regions.mask.all():
            return None
        opening, size = question.ids[:, : min(slots)], min(slots) + regions.mask.shape[1]
        if size >= embeddings.shape[1] or (opening != opening[:1]).any():
            return None
        firsts = rows.new_zeros(count).scatter_(0, rows, torch.arange(len(rows), device=rows.device))
        real = torch.ones_like(mask)
        positions = (real.cumsum(1) - 1).clamp(max=self.tokenizer.positions - 1)
        whole = Piece(inputs={"inputs_embeds": embeddings}, mask=mask, positions=positions[..., None])
        prefix, tails = whole[firsts, :size], whole[:, size:]
        if self.branches and (read := read_as_branches(body, prefix, tails, rows, cache=wants.cache)):
            return SimpleNamespace(last_hidden_state=torch.cat([read.prefix[rows], read.tails], dim=1)), read.cache
        start = body(inputs_embeds=embeddings[firsts, :size], attention_mask=real[:count, :size], use_cache=True)
        cache = KeyValues.of(body, start, real[:count, :size])
        if not cache.can_share:
            self.shares_photos = False
            return None
        arguments = {"position_ids": positions[:1, size:], **cache.shared_by(rows).argument(body)}
        output = body(inputs_embeds=embeddings[:, size:], attention_mask=real, **arguments, use_cache=True)
        output.last_hidden_state = torch.cat([start.last_hidden_state[rows], output.last_hidden_state], dim=1)
        return output, KeyValues.of(body, output, mask) if wants.cache else None

    def _read_to_continue(self, prompt: Prompt, wants: zoo.Wants) -> tuple[Any, KeyValues]:
        output = self._read(prompt.embeddings, wants)
        return output, KeyValues.of(self.network.base_model, output, prompt.mask)

    def _text(
        self,
        output: Any,
        prompt: Prompt,
        question: zoo.Tokens,
        regions: zoo.Regions,
        wants: zoo.Wants,
        cache: KeyValues | None = None,
    ) -> zoo.Text:
        def of_prompt(states: Tensor) -> Tensor:
            # In `teach`, a short question's padding holds its answer.
            return _widened(states[:, : prompt.mask.shape[1]]).masked_fill(~prompt.mask[..., None], 0)

        states = of_prompt(output.last_hidden_state)
        layers = output.hidden_states[-wants.layers :] if wants.layers else ()
        return zoo.Text(
            states=states if prompt.places is None else _gather(states, prompt.places),
            mask=question.mask,
            pooled=_gather(states, prompt.mask.sum(1, keepdim=True) - 1)[:, 0],
            regions=regions,
            layers=tuple(zoo.Memory(states=of_prompt(layer), mask=prompt.mask) for layer in layers),
            cache=cache,
        )


def _has_window(config: Any) -> bool:
    """Say whether attention is local, so that padding between a prompt and its answer would take up its window."""
    return any(
        value for key, value in vars(config.get_text_config()).items() if key.endswith(("window", "window_size"))
    )


def _gather(values: Tensor, places: Tensor) -> Tensor:
    """values [B,S,H] at places [B,N]. A place past the end is padding, and may hold anything."""
    return values.gather(1, places.clamp(max=values.shape[1] - 1)[..., None].expand(-1, -1, values.shape[2]))


def _widened(states: Tensor) -> Tensor:
    """Half-precision weights feed parts that are in float32."""
    return states.to(torch.promote_types(states.dtype, torch.float32))
