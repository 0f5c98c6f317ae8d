"""The head of VGGPT-2 (Bellini, Towards Open-Ended VQA Models using Transformers)."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

import zoo


class GenHead(zoo.GenerativeHead):
    """The text model writes the answer, and each of its states T is fused with the photo into A.

        wide:  logits = Lin([T; A])       starting as the text model's output matrix, beside zeros
        tied:  logits = E (T + Lin(A))    with the text model's own matrix E, and Lin starting at zero

    Either way it starts as the text model alone. Where the fusion adds nothing to T, A is left out.
    """

    class Spec(zoo.AnswerHead.Spec):
        tied: bool = Field(default=False, description="The light form, which reuses the text model's output matrix.")
        question_loss: bool = Field(default=False, description="Learn to predict the question's tokens too.")

    @classmethod
    def traits_of(cls, spec: Any) -> zoo.Traits:
        asks = spec.question_loss
        return zoo.Traits(needs_continuation=True, queries="states", question_loss=asks, static=not asks)

    @classmethod
    def layouts_of(cls, spec: Any) -> zoo.Layouts:
        # Behind a connector, the tied form has no weights of its own.
        return {layout: {"tied": True} for layout in ("llava", "idefics3")}

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.tokenizer = self.writer.tokenizer
        width, inherited = wiring.text_width, self.writer.output_layer()
        self.project: nn.Module = nn.Identity()
        if wiring.fuses and (spec.tied or wiring.fused_width != width):
            self.project = nn.Linear(wiring.fused_width, width, bias=False)
            if spec.tied:
                nn.init.zeros_(self.project.weight)
        self.output: nn.Linear | None = None
        if inherited is None or not spec.tied:
            size = len(self.tokenizer) if inherited is None else len(inherited.weight)
            self.output = nn.Linear(2 * width if wiring.fuses and not spec.tied else width, size)
            if inherited is not None:
                _start_as(self.output, inherited)

    @property
    def writer(self) -> zoo.Continuation:
        writer: zoo.Continuation = self.wiring.continuation
        return writer

    def prepare(self, corpus: zoo.Corpus) -> None:
        if self.output is not None:
            zoo.grow(self.output, len(self.tokenizer))

    def copied_weights(self) -> Iterable[Tensor]:
        inherited = self.writer.output_layer()
        if self.output is not None and inherited is not None:
            yield self.output.weight[:, : inherited.in_features]
            if inherited.bias is not None:
                yield self.output.bias

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.states is not None and targets.tokens is not None
        loss = self._loss(context, targets.states, targets.tokens)
        if self.spec.question_loss and context.question.ids.shape[1] > 1:
            following = zoo.Tokens(ids=context.question.ids[:, 1:], mask=context.question.mask[:, 1:])
            question = self._loss(context, context.text.states[:, :-1], following)
            loss += replace(question, terms={"question": question.totals})
        return loss

    def start(self, context: zoo.Context) -> zoo.Step:
        states, cache = self.writer.begin(context.text)
        return self._step(replace(context, text=replace(context.text, cache=None)), states, cache)

    def step(self, state: tuple[zoo.Context, Any], ids: Tensor) -> zoo.Step:
        context, cache = state
        states, cache = self.writer.extend(cache, ids[:, None])
        return self._step(context, states[:, 0], cache)

    def _loss(self, context: zoo.Context, states: Tensor, tokens: zoo.Tokens) -> zoo.Loss:
        # Fused row by row, so that no token needs a copy of its photo's regions. Only real tokens are scored.
        states = states.masked_fill(~tokens.mask[..., None], 0)
        joined = self._join(tokens.real(states), tokens.real(context.fuse(states).states))
        return zoo.token_loss(joined, self._layer(), tokens, self.writer.final_logits)

    def _step(self, context: zoo.Context, states: Tensor, cache: Any) -> zoo.Step:
        fused, layer = context.fuse(states[:, None]), self._layer()
        joined = self._join(states, fused.states[:, 0])
        attention = fused.attention[:, 0].mean(1) if self.wiring.fuses and fused.attention is not None else None
        # GPT-2's logits lie near -100, where mixed precision would round them to halves and change the answer.
        with torch.autocast(joined.device.type, enabled=False):
            logits = self.writer.final_logits(layer(joined.to(layer.weight.dtype)))
        return zoo.Step(logits=logits, state=(context, cache), attention=attention)

    def _join(self, states: Tensor, fused: Tensor) -> Tensor:
        """What the output layer reads."""
        found: Tensor = self.project(fused)
        if not self.wiring.fuses:
            return found
        return states + found if self.spec.tied else torch.cat([states, found], dim=-1)

    def _layer(self) -> nn.Linear:
        layer = self.output or self.writer.output_layer()
        assert layer is not None
        return layer


@torch.no_grad()
def _start_as(output: nn.Linear, inherited: nn.Linear) -> None:
    output.weight.zero_()[:, : inherited.weight.shape[1]] = inherited.weight
    if inherited.bias is not None:
        output.bias.copy_(inherited.bias)
