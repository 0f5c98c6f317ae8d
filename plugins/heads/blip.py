"""BLIP's answer decoder (Li et al. 2022)."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import BlipTextLMHeadModel

import zoo
from zoo_plugins.layers.blip import Keys, run_layer
from zoo_plugins.layers.key_values import KeyValues
from zoo_plugins.layers.widths import adapter
from zoo_plugins.loading.blip import DEFAULT_MODEL, BlipCheckpoint, Source


@dataclass(frozen=True, kw_only=True)
class _State:
    """Each layer's keys: of the fused question, and of the answer so far."""

    question: list[Keys]
    answer: KeyValues


class BlipDecoder(zoo.GenerativeHead):
    """A causal BERT that writes the answer, attending in every layer over the question's fused tokens."""

    traits = zoo.Traits(queries="states")
    path_options = ("model",)

    class Spec(zoo.AnswerHead.Spec):
        model: Source = DEFAULT_MODEL

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = BlipCheckpoint(spec.model, wiring)
        self.config = checkpoint.whole_config()
        self.tokenizer = checkpoint.subwords(self.config)
        self.network = checkpoint.piece(BlipTextLMHeadModel, self.config.text_config, "text_decoder")
        self.bridge = adapter(wiring.fused_width, self.config.text_config.encoder_hidden_size)
        if isinstance(self.bridge, nn.Identity):
            self.revision = checkpoint.revision

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.tokens is not None
        ids = torch.cat([self._first(context)[:, None], targets.tokens.ids[:, :-1]], dim=1)
        states = self._read(self._begin(context), ids)
        output = self.network.cls.predictions
        return zoo.token_loss(output.transform(targets.tokens.real(states)), output.decoder, targets.tokens)

    def start(self, context: zoo.Context) -> zoo.Step:
        return self.step(self._begin(context), self._first(context))

    def step(self, state: _State, ids: Tensor) -> zoo.Step:
        return zoo.Step(logits=self.network.cls(self._read(state, ids[:, None])[:, 0]), state=state)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.network.parameters()

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        return {"text_decoder": self.network}

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.config.save_pretrained(folder)

    def _first(self, context: zoo.Context) -> Tensor:
        return torch.full_like(context.question.ids[:, 0], self.config.text_config.bos_token_id)

    def _begin(self, context: zoo.Context) -> _State:
        mask, layers = context.text.mask, self.network.bert.encoder.layer
        fused = self.bridge(context.fuse(context.text.states).states.masked_fill(~mask[..., None], 0))
        question = [Keys.of(layer.crossattention, fused, mask) for layer in layers]
        return _State(question=question, answer=KeyValues.empty(mask))

    def _read(self, state: _State, ids: Tensor) -> Tensor:
        """Read answer tokens [B,N] after those that `state` holds, and add them to it."""
        positions = state.answer.grow(ids.shape[1])
        causal = torch.arange(state.answer.mask.shape[1], device=ids.device) <= positions[..., None]  # [B,N,S]
        states: Tensor = self.network.bert.embeddings(input_ids=ids, position_ids=positions)
        for depth, layer in enumerate(self.network.bert.encoder.layer):
            new = Keys.of(layer.attention, states, causal)
            keys, values = state.answer.append(depth, new.keys, new.values)
            states = run_layer(layer, states, Keys(keys=keys, values=values, mask=causal), state.question[depth].mix)
        return states
