"""The decoder of Show, Attend and Tell (Xu et al. 2015)."""

from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.bases.word_head import WordHead, preceding, starts


@dataclass(frozen=True, kw_only=True)
class _State:
    regions: zoo.Regions
    keys: Tensor
    """[B,R,dim]"""
    hidden: Tensor
    cell: Tensor


class AttentiveLstm(WordHead):
    """An LSTM that looks at the regions M before each token.

        [h_0; c_0] = Lin(mean_k M_k) + W fused
        α_t = softmax_k Lin(ReLU(Lin(M_k) + Lin(h_{t−1})))
        z_t = σ(Lin(h_{t−1})) ⊙ Σ_k α_tk M_k
        h_t, c_t = LSTM([Emb(y_{t−1}); z_t], h_{t−1}, c_{t−1})        logits_t = Lin(drop(h_t))

    `fused` is the pooled question fused with the photo. With no text model and no fusion it is a constant, and this
    is the paper's captioner. Training adds the doubly stochastic penalty, mean_k (1 − Σ_t α_tk)², to each token's loss.
    """

    traits = zoo.Traits(reads_regions=True)
    tiny = {"dim": 48, "dropout": 0.0}

    class Spec(WordHead.Spec):
        dim: int = Field(default=256, ge=1, description="The width of the embeddings, the attention and the state.")
        dropout: float = Field(default=0.4, ge=0, lt=1, description="Dropout before the output layer.")
        penalty: float = Field(default=1.0, ge=0, description="The weight of the doubly stochastic penalty.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring, embedding=spec.dim, dim=spec.dim)
        self.photo = nn.Linear(wiring.region_width, 2 * spec.dim)
        self.question = nn.Linear(wiring.fused_width, 2 * spec.dim, bias=False)
        self.region = nn.Linear(wiring.region_width, spec.dim)
        self.query = nn.Linear(spec.dim, spec.dim)
        self.score = nn.Linear(spec.dim, 1)
        self.gate = nn.Linear(spec.dim, wiring.region_width)
        self.network = nn.LSTMCell(spec.dim + wiring.region_width, spec.dim)
        self.drop = nn.Dropout(spec.dropout)
        self._start_rows(0)

    def prepare(self, corpus: zoo.Corpus) -> None:
        known = len(self.tokenizer)
        super().prepare(corpus)
        self._start_rows(known)

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.tokens is not None
        tokens, state = targets.tokens, self._first_state(context)
        states, maps = [], []
        for ids in preceding(tokens).unbind(1):
            state, attention = self._advance(state, ids)
            states.append(state.hidden)
            maps.append(attention)
        loss = zoo.token_loss(self.drop(tokens.real(torch.stack(states, dim=1))), self.output, tokens)
        if not self.training:
            return loss
        received = (torch.stack(maps, dim=1).to(loss.totals.dtype) * tokens.mask[..., None]).sum(1)  # [B,R]
        penalty = zoo.masked_mean((1 - received[..., None]).square(), state.regions.mask)[:, 0]
        return loss.plus("doubly_stochastic", self.spec.penalty * penalty)

    def start(self, context: zoo.Context) -> zoo.Step:
        return self.step(self._first_state(context), starts(context))

    def step(self, state: _State, ids: Tensor) -> zoo.Step:
        state, attention = self._advance(state, ids)
        return zoo.Step(logits=self.output(self.drop(state.hidden)), state=state, attention=attention)

    def _first_state(self, context: zoo.Context) -> _State:
        regions, fused = context.text.regions, context.fuse(context.text.pooled[:, None]).states[:, 0]
        hidden, cell = (self.photo(zoo.masked_mean(regions.features, regions.mask)) + self.question(fused)).chunk(2, 1)
        return _State(regions=regions, keys=regions.project(self.region), hidden=hidden, cell=cell)

    def _advance(self, state: _State, ids: Tensor) -> tuple[_State, Tensor]:
        """The state after reading ids [B], and where it looked [B,R]."""
        joint = state.keys + self.query(state.hidden)[:, None]  # [B,R,dim]
        attention = zoo.masked_softmax(self.score(joint.relu()).squeeze(-1), state.regions.mask)
        seen = self.gate(state.hidden).sigmoid() * state.regions.attend(attention)
        hidden, cell = self.network(torch.cat([self.embedding(ids), seen], dim=-1), (state.hidden, state.cell))
        return replace(state, hidden=hidden, cell=cell), attention

    @torch.no_grad()
    def _start_rows(self, first: int) -> None:
        """The paper's starting values, for the tokens from `first` on. Drawn on the CPU, as `zoo.grow` draws them."""
        for rows in (self.embedding.weight[first:], self.output.weight[first:]):
            rows.copy_(torch.empty(rows.shape).uniform_(-0.1, 0.1))
        self.output.bias[first:] = 0
