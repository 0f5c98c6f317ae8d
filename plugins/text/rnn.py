"""Recurrent question encoders: the LSTM and the GRU."""

from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import zoo
from zoo_plugins.bases.word_model import WordModel
from zoo_plugins.layers.onnx_rnn import onnx_rnn
from zoo_plugins.layers.recurrent import Unrolled, run_rnn

State = tuple[Tensor, ...]  # the hidden states, then an LSTM's cells; each [B, layers × directions, dim]


class Recurrent(WordModel, zoo.Continuation):
    """x_t = tanh(drop(Emb(w_t))) through a recurrent network, whose state at the true length is pooled.

    A word that a GloVe file lacks starts at random, or has zeros with glove_mode=beside. Only the training data's words
    are taken from the file, and a saved model answers without it.
    """

    tiny = {"embedding": 24, "dim": 48, "dropout": 0.0}

    class Spec(WordModel.Spec):
        cell: Literal["lstm", "gru"] = Field(default="lstm", description="The kind of network.")
        dim: int = Field(default=512, ge=1, description="The width of the state, in each direction.")
        layers: int = Field(default=1, ge=1, description="Stacked layers.")
        bidirectional: bool = Field(default=False, description="Read both ways. It then cannot continue a text.")
        dropout: float = Field(default=0.3, ge=0, lt=1, description="Dropout on embeddings and between layers.")
        tanh: bool = Field(default=True, description="Squash the embeddings with tanh.")
        pool: Literal["hidden", "cell", "layers", "all"] = Field(
            default="hidden",
            description="The pooled vector: the top hidden state, the top cell, every layer's hidden state, or "
            "every layer's cell and hidden state.",
        )

        @model_validator(mode="after")
        def _has_cells(self) -> Self:
            if self.cell == "gru" and self.pool in ("cell", "all"):
                raise ValueError(f"A GRU has no cell state, so it cannot have pool={self.pool}")
            return self

    @classmethod
    def traits_of(cls, spec: Any) -> zoo.Traits:
        return zoo.Traits(causal=not spec.bidirectional, continues=not spec.bidirectional, static=True)

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.drop = nn.Dropout(spec.dropout)
        self.network = (nn.LSTM if spec.cell == "lstm" else nn.GRU)(
            self.word_width,
            spec.dim,
            spec.layers,
            batch_first=True,
            dropout=spec.dropout if spec.layers > 1 else 0.0,
            bidirectional=spec.bidirectional,
        )
        self.unrolled = Unrolled(self.network)
        self.directions = 2 if spec.bidirectional else 1
        self.width = spec.dim * self.directions
        self.pooled_width = self.width * {"layers": spec.layers, "all": 2 * spec.layers}.get(spec.pool, 1)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.unrolled = Unrolled(self.network)  # afresh, since moving a module may replace its weights
        return self

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        embedded = self._embed(question.ids)
        if question.static or torch.compiler.is_dynamo_compiling():  # packing gives shapes that follow the lengths
            states, state = _by_row(*self.unrolled(embedded, mask=question.mask))
        elif torch.onnx.is_in_onnx_export():
            states, state = onnx_rnn(self.network, embedded, question.mask)
        else:
            outputs, state = self._run(pack_padded_sequence(embedded, question.lengths, True, enforce_sorted=False))
            states, _ = pad_packed_sequence(outputs, batch_first=True, total_length=question.ids.shape[1])
        cache = state if wants.cache else None
        return zoo.Text(states=states, mask=question.mask, pooled=self._pool(state), regions=regions, cache=cache)

    def begin(self, text: zoo.Text) -> tuple[Tensor, State]:
        start = torch.full((len(text.mask), 1), zoo.WordTokenizer.START, device=text.mask.device)
        states, state = self.extend(text.cache, start)
        return states[:, 0], state

    def extend(self, state: State, ids: Tensor) -> tuple[Tensor, State]:
        before = tuple(each.transpose(0, 1).float().contiguous() for each in state)
        return self._run(self._embed(ids), before if self.spec.cell == "lstm" else before[0])

    def _embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.drop(self.embedding(ids))
        return self.with_glove(embedded.tanh() if self.spec.tanh else embedded, ids)

    def _run(self, inputs: Any, before: Any = None) -> tuple[Any, State]:
        compiling = torch.compiler.is_dynamo_compiling()
        return _by_row(*(self.unrolled(inputs, before) if compiling else run_rnn(self.network, inputs, before)))

    def _pool(self, state: State) -> Tensor:
        if self.spec.pool == "all":
            return torch.stack([state[1], state[0]], dim=2).flatten(1)
        if self.spec.pool == "layers":
            return state[0].flatten(1)
        return state[1 if self.spec.pool == "cell" else 0][:, -self.directions :].flatten(1)


def _by_row(outputs: Any, after: Any) -> tuple[Any, State]:
    return outputs, tuple(each.transpose(0, 1) for each in (after if isinstance(after, tuple) else [after]))
