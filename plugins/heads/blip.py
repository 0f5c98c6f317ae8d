"""BLIP's answer decoder (Li et al. 2022)."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import BlipTextLMHeadModel

import zoo
from zoo_plugins.blip import RELEASE, BlipCheckpoint, Keys, Source, bridge, run_layer


@dataclass(frozen=True, kw_only=True)
class _State:
    """Each layer's keys: of the fused question, and of the answer so far."""

    question: list[Keys]
    answer: list[Keys]


class BlipDecoder(zoo.GenerativeHead):
    """A causal BERT that writes the answer, attending in every layer over the question's fused tokens."""

    traits = zoo.Traits(queries="states")

    class Spec(zoo.AnswerHead.Spec):
        model: Source = RELEASE

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = BlipCheckpoint(spec.model, wiring)
        self.config = checkpoint.whole_config()
        self.tokenizer = checkpoint.subwords(self.config, limit=0)
        self.network = checkpoint.piece(BlipTextLMHeadModel, self.config.text_config, "text_decoder")
        self.bridge = bridge(wiring.fused_width, self.config.text_config.encoder_hidden_size)
        if isinstance(self.bridge, nn.Identity):
            self.revision = checkpoint.revision

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.tokens is not None
        ids = torch.cat([self._first(context)[:, None], targets.tokens.ids[:, :-1]], dim=1)
        states, _ = self._read(self._begin(context), ids)
        output = self.network.cls.predictions
        return zoo.token_loss(output.transform(targets.tokens.real(states)), output.decoder, targets.tokens)

    def start(self, context: zoo.Context) -> zoo.Step:
        return self.step(self._begin(context), self._first(context))

    def step(self, state: _State, ids: Tensor) -> zoo.Step:
        states, state = self._read(state, ids[:, None])
        return zoo.Step(logits=self.network.cls(states[:, 0]), state=state)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.network.parameters()

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.config.save_pretrained(folder)

    def _first(self, context: zoo.Context) -> Tensor:
        return torch.full_like(context.question.ids[:, 0], self.config.text_config.bos_token_id)

    def _begin(self, context: zoo.Context) -> _State:
        mask, layers = context.text.mask, self.network.bert.encoder.layer
        fused = self.bridge(context.fuse(context.text.states).states.masked_fill(~mask[..., None], 0))
        return _State(question=[Keys.of(layer.crossattention, fused, mask) for layer in layers], answer=[])

    def _read(self, state: _State, ids: Tensor) -> tuple[Tensor, _State]:
        """Read answer tokens [B,N], after those that `state` holds."""
        known = state.answer[0].keys.shape[2] if state.answer else 0
        places = torch.arange(known + ids.shape[1], device=ids.device)
        causal = (places <= places[known:, None]).expand(len(ids), -1, -1)
        states, answer = self.network.bert.embeddings(input_ids=ids, position_ids=places[None, known:]), []
        for depth, layer in enumerate(self.network.bert.encoder.layer):
            own = Keys.of(layer.attention, states, causal)
            answer.append(own.after(state.answer[depth]) if known else own)
            states = run_layer(layer, states, answer[-1], state.question[depth].mix)
        return states, _State(question=state.question, answer=answer)
