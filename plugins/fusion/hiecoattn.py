"""Hierarchical question-image co-attention (Lu et al. 2016)."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.onnx_rnn import onnx_rnn
from zoo_plugins.layers.recurrent import run_rnn
from zoo_plugins.layers.widths import adapter


class HierarchicalCoAttention(zoo.Fusion):
    """The question is read at three levels, and each co-attends with v_k = drop(tanh(Lin(f_k))) to give q̂ and v̂.

        Qʷ = the text's states      Qᵖ = drop(tanh(max(conv₁, conv₂, conv₃)(Qʷ)))      Qˢ = drop(LSTM(Qᵖ))

        hʷ = tanh(Lin(drop(q̂ʷ + v̂ʷ + g)))
        hᵖ = tanh(Lin(drop([q̂ᵖ + v̂ᵖ + g; hʷ])))
        hˢ = tanh(Lin(drop([q̂ˢ + v̂ˢ + g; hᵖ])))       the result

    g = Lin(query) lets each of a head's queries find something else. The paper has no query, and so no g.

    With Att(K, guide) = Σ_i softmax_i(Lin(drop(tanh(K_i + guide)))) x_i, each with its own weights, the modes are:

        alternating: s = Att(Lin(Q), g),  v̂ = Att(Lin(V), Lin(s)),  q̂ = Att(Lin(Q), Lin(v̂))
        parallel:    C = tanh(Q Lin(V)ᵀ),  q̂ = Att(Q′ + C V′, g),  v̂ = Att(V′ + Cᵀ Q′, g),  Q′ = Lin(Q),  V′ = Lin(V)
    """

    traits = zoo.Traits(reads_regions=True, reads_question=True)
    tiny = {"dim": 24, "dropout": 0.0}

    class Spec(zoo.Fusion.Spec):
        dim: int = Field(default=512, ge=1, description="The width of every level. The result is twice as wide.")
        mode: Literal["alternating", "parallel"] = Field(
            default="alternating", description="Attend to words and regions in turn, or at once through their affinity."
        )
        guided: bool = Field(
            default=True, description="Let the query guide each level. Without it, as in the paper, all get one result."
        )
        dropout: float = Field(default=0.5, ge=0, lt=1, description="Dropout throughout.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        dim, design = spec.dim, _Alternating if spec.mode == "alternating" else _Parallel
        self.width = 2 * dim
        self.drop = nn.Dropout(spec.dropout)
        self.region = nn.Linear(wiring.region_width, dim)
        self.word = adapter(wiring.text_width, dim)
        self.guide = nn.Linear(wiring.query_width, dim) if spec.guided else None
        self.phrases = nn.ModuleList(nn.Conv1d(dim, dim, window) for window in (1, 2, 3))
        self.sentence = nn.LSTM(dim, dim, 2, batch_first=True, dropout=spec.dropout)
        self.levels = nn.ModuleList(design(dim, spec.dropout) for _ in range(3))
        self.joins = nn.ModuleList([nn.Linear(dim, dim), nn.Linear(2 * dim, dim), nn.Linear(2 * dim, 2 * dim)])

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        values, keys = text.regions.project(self._photo).tensor_split([self.spec.dim], dim=-1)
        guide = values.new_zeros(values.shape[0], 1, self.spec.dim) if self.guide is None else self.guide(queries)
        below: list[Tensor] = []
        maps = []
        for level, join, words, own in zip(self.levels, self.joins, self._read(text), keys.chunk(3, -1), strict=True):
            found, attention = level(_Side(words, text.mask), _Side(values, text.regions.mask), own, guide)
            below = [join(self.drop(torch.cat([found + guide, *below], dim=-1))).tanh()]
            maps.append(attention)
        count = queries.shape[1]
        attention = torch.stack(maps, dim=2).expand(-1, count, -1, -1)  # [B,Q,3,R]
        return zoo.Fused(states=below[0].expand(-1, count, -1), attention=attention)

    def _photo(self, features: Tensor) -> Tensor:
        """v, and beside it each level's projections of v: all that depends on the photo alone."""
        values = self.drop(self.region(features).tanh())
        return torch.cat([values, *(level.get_submodule("region")(values) for level in self.levels)], dim=-1)

    def _read(self, text: zoo.Text) -> tuple[Tensor, Tensor, Tensor]:
        """The words, the phrases and the question so far, each [B,T,dim]."""
        words = self.word(text.states).masked_fill(~text.mask[..., None], 0)
        margins = ((0, 0), (1, 0), (1, 1))  # the windows {t}, {t−1, t} and {t−1, t, t+1}
        grams = [conv(F.pad(words.mT, margin)) for conv, margin in zip(self.phrases, margins, strict=True)]
        phrases = self.drop(torch.stack(grams).amax(0).tanh().mT)
        if torch.onnx.is_in_onnx_export():
            sentence, _ = onnx_rnn(self.sentence, phrases, text.mask)
        else:
            sentence, _ = run_rnn(self.sentence, phrases.to(self.region.weight.dtype))
        return words, phrases, self.drop(sentence)


@dataclass(frozen=True)
class _Side:
    """The words or the regions."""

    values: Tensor
    """[B,S,dim]"""
    mask: Tensor
    """[B,S]"""


class _Attend(nn.Module):
    """Computes Att."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.drop = nn.Dropout(dropout)
        self.score = nn.Linear(dim, 1)

    def forward(self, side: _Side, keys: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        joint = (keys[:, None] + guide[:, :, None]).tanh()  # [B,Q,S,dim]
        attention = zoo.masked_softmax(self.score(self.drop(joint)).squeeze(-1), side.mask)
        return attention @ side.values, attention


class _Alternating(nn.Module):
    """Attends to the words, the regions and the words again."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.first, self.region, self.again, self.summary, self.seen = (nn.Linear(dim, dim) for _ in range(5))
        self.summarise, self.look, self.reread = (_Attend(dim, dropout) for _ in range(3))

    def forward(self, words: _Side, photo: _Side, keys: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        summary, _ = self.summarise(words, self.first(words.values), guide)
        seen, attention = self.look(photo, keys, self.summary(summary))
        read, _ = self.reread(words, self.again(words.values), self.seen(seen))
        return read + seen, attention


class _Parallel(nn.Module):
    """Attends to the words and the regions at once, through their affinity."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.word, self.region = nn.Linear(dim, dim), nn.Linear(dim, 2 * dim)
        self.look, self.read = _Attend(dim, dropout), _Attend(dim, dropout)

    def forward(self, words: _Side, photo: _Side, keys: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        word_keys, (matches, region_keys) = self.word(words.values), keys.chunk(2, dim=-1)
        real = words.mask[:, :, None] & photo.mask[:, None]
        affinity = (words.values @ matches.mT).tanh().masked_fill(~real, 0)  # [B,T,R]
        read, _ = self.read(words, word_keys + affinity @ region_keys, guide)
        seen, attention = self.look(photo, region_keys + affinity.mT @ word_keys, guide)
        return read + seen, attention
