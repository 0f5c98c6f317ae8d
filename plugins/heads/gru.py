"""The decoder of LXG (Guan and Chen, Generative Visual Question Answering using Cross-Modal Visual-Linguistic
Embeddings)."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

import zoo
from zoo_plugins.bases.word_head import WordHead, preceding, starts
from zoo_plugins.layers.recurrent import run_rnn


class GruDecoder(WordHead):
    """A bridge turns the pooled question, fused with the photo, into the first state of every layer.

        h_0 = Lin(fused)        h_t = GRU(Emb(y_{t−1}), h_{t−1})        logits_t = Lin(top layer of h_t)

    With `double`, a second GRU reads the question's states, and its final state is added to h_0.
    """

    tiny = {"embedding": 24, "dim": 48}

    class Spec(WordHead.Spec):
        embedding: int = Field(default=300, ge=1, description="The width of a token's embedding.")
        dim: int = Field(default=300, ge=1, description="The width of each layer's state.")
        layers: int = Field(default=3, ge=1, description="Stacked layers.")
        double: bool = Field(default=False, description="Add a second question encoder's final state to the first.")
        teacher_forcing: float = Field(
            default=1.0, ge=0, le=1, description="In training, the chance of reading the true token and not its own."
        )

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring, embedding=spec.embedding, dim=spec.dim)
        self.bridge = nn.Linear(wiring.fused_width, spec.layers * spec.dim)
        self.network = nn.GRU(spec.embedding, spec.dim, spec.layers, batch_first=True)
        self.encoder = nn.GRU(wiring.text_width, spec.dim, spec.layers, batch_first=True) if spec.double else None

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.tokens is not None
        read = self._read_guessing if self.training and self.spec.teacher_forcing < 1 else self._read
        states, _ = read(preceding(targets.tokens), self._first_state(context))
        return zoo.token_loss(targets.tokens.real(states), self.output, targets.tokens)

    def start(self, context: zoo.Context) -> zoo.Step:
        return self.step(self._first_state(context), starts(context))

    def step(self, state: Tensor, ids: Tensor) -> zoo.Step:
        states, state = self._read(ids[:, None], state)
        return zoo.Step(logits=self.output(states[:, 0]), state=state)

    def _first_state(self, context: zoo.Context) -> Tensor:
        """[B,layers,dim]"""
        fused = context.fuse(context.text.pooled[:, None]).states[:, 0]
        state: Tensor = self.bridge(fused).unflatten(1, (self.spec.layers, -1))
        if self.encoder is None:
            return state
        words = context.text.states.to(self.bridge.weight.dtype)
        packed = pack_padded_sequence(words, context.question.lengths, batch_first=True, enforce_sorted=False)
        return state + run_rnn(self.encoder, packed)[1].transpose(0, 1)

    def _read(self, ids: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The top layer's states [B,N,dim] after ids [B,N], and the last state of every layer."""
        embedded = self.embedding(ids)
        states, after = run_rnn(self.network, embedded, state.transpose(0, 1).to(embedded.dtype).contiguous())
        return states, after.transpose(0, 1)

    def _read_guessing(self, ids: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """As `_read`, but each token after the first may be replaced by the decoder's own best guess."""
        forced = torch.rand(ids.shape, device=ids.device) < self.spec.teacher_forcing
        top, state = self._read(ids[:, :1], state)
        tops = [top]
        for place in range(1, ids.shape[1]):
            guess = self.output(top.detach()).argmax(-1)  # [B,1]
            top, state = self._read(torch.where(forced[:, place, None], ids[:, place, None], guess), state)
            tops.append(top)
        return torch.cat(tops, dim=1), state
