"""Plain parts for the other three slots, so that a failure can only be the checked part's.

They are awkward on purpose: no two widths agree, photos have different numbers of regions, padding holds
junk, and the heads read everything that a text model gives.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo


class Scatter(zoo.ImageEncoder):
    """Three to six random regions, drawn from the photo's id."""

    traits = zoo.Traits(needs_pixels=False)
    width = 20

    def preprocess(self, photo: zoo.Photo) -> tuple[Tensor, Tensor]:
        seed = zlib.crc32(photo.id.encode())
        chance, count = torch.Generator().manual_seed(seed), 3 + seed % 4
        corners = torch.rand(count, 2, generator=chance) / 2
        features = torch.randn(self.width, generator=chance) + torch.randn(count, self.width, generator=chance) / 2
        return features, torch.cat([corners, corners + 0.4], dim=1)

    def forward(self, inputs: Sequence[tuple[Tensor, Tensor]]) -> zoo.Regions:
        features, boxes = zip(*inputs, strict=True)
        return zoo.Regions.pad(features, boxes)


class Blank(Scatter):
    traits = zoo.Traits(needs_pixels=False, blind=True)

    def preprocess(self, photo: zoo.Photo) -> tuple[Tensor, Tensor]:
        return super().preprocess(zoo.Photo(id="blank"))


class Tiles(zoo.GridEncoder):
    """A photo's own pixels as a grid of odd side, behind their mean as a global token."""

    width, mean, std = 3, (0.5,) * 3, (0.25,) * 3

    def __init__(self, spec: Any, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.size = spec.size or 17

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        cells = F.avg_pool2d(pixels, 5).flatten(2).mT
        return torch.cat([cells.mean(1, keepdim=True), cells], dim=1), (self.size // 5,) * 2


class Running(zoo.Continuation):
    """A state is made from the token and the running sum of the embeddings, each plus any photo tokens' mean."""

    traits = zoo.Traits(causal=True, continues=True, takes_tokens=True)
    width, pooled_width, token_width, depth = 28, 36, 16, 3
    tokenizer: zoo.WordTokenizer

    def __init__(self, spec: Any, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.tokenizer = zoo.WordTokenizer(wiring.folder)
        self.embedding = nn.Embedding(len(self.tokenizer), 16)
        self.mix, self.pool = nn.Linear(32, self.width), nn.Linear(self.width, 36)

    def prepare(self, corpus: zoo.Corpus) -> None:
        self.tokenizer.grow(corpus.questions, (answer for answers in corpus.answers for answer in answers))
        zoo.grow(self.embedding, len(self.tokenizer))

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        embedded = self.embedding(question.ids)
        if self.wiring.connected:
            embedded = embedded + zoo.masked_mean(regions.features, regions.mask)[:, None]
        states = self._states(embedded, embedded.cumsum(1))
        layers = [zoo.Memory(states=states.roll(layer, dims=-1), mask=question.mask) for layer in range(wants.layers)]
        return zoo.Text(
            states=states,
            mask=question.mask,
            pooled=self.pool(zoo.masked_mean(states, question.mask)),
            regions=regions,
            layers=tuple(layers),
            cache=(embedded * question.mask[..., None]).sum(1, keepdim=True) if wants.cache else None,
        )

    def begin(self, text: zoo.Text) -> tuple[Tensor, Tensor]:
        return self._states(torch.zeros_like(text.cache), text.cache)[:, 0], text.cache

    def extend(self, state: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embedding(ids)
        sums = state + embedded.cumsum(1)
        return self._states(embedded, sums), sums[:, -1:]

    def _states(self, embedded: Tensor, sums: Tensor) -> Tensor:
        states: Tensor = self.mix(torch.cat([embedded, sums / 2], dim=-1))
        return states.tanh()


class Glance(zoo.Fusion):
    width = 44

    def __init__(self, spec: Any, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.query, self.region = nn.Linear(wiring.query_width, 44), nn.Linear(wiring.region_width, 44)

    def forward(self, queries: Tensor, text: zoo.Text) -> zoo.Fused:
        features = text.regions.features
        values = self.region(F.layer_norm(features, features.shape[-1:]))
        queries = self.query(queries)
        attention = zoo.masked_softmax(queries @ values.mT / 44, text.regions.mask)
        found = attention @ values
        return zoo.Fused(states=queries + found + queries * found, attention=attention[:, :, None])


class Projector(zoo.Connector):
    def __init__(self, spec: Any, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.layer = nn.Linear(wiring.region_width, wiring.token_width)

    def connect(self, regions: zoo.Regions) -> zoo.Regions:
        return replace(regions, features=self.layer(regions.features))


class _Reader(nn.Module):
    """The fused states, with a little of everything else that the text model gave."""

    def __init__(self, wiring: zoo.Wiring, width: int) -> None:
        super().__init__()
        self.fused = nn.Sequential(nn.Linear(wiring.fused_width, 64), nn.GELU(), nn.Linear(64, width))
        self.text = nn.Linear(wiring.pooled_width + wiring.text_width, width)

    def forward(self, context: zoo.Context, queries: Tensor) -> Tensor:
        text = context.text
        memories = [zoo.Memory(states=text.states, mask=text.mask), *text.layers]
        means = torch.stack([zoo.masked_mean(each.states, each.mask).float() for each in memories]).mean(0)
        read: Tensor = self.text(torch.cat([text.pooled, means], dim=-1))[:, None]
        return read / 4 + self.fused(context.fuse(queries).states)


class Picker(zoo.ScoringHead):
    traits = zoo.Traits(layers=2)

    def __init__(self, spec: Any, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.answers = zoo.AnswerList(wiring.folder)
        self.reader, self.output = _Reader(wiring, 32), nn.Linear(32, len(self.answers))

    def prepare(self, corpus: zoo.Corpus) -> None:
        self.answers.grow(corpus.answers)
        zoo.grow(self.output, len(self.answers))

    def scores(self, context: zoo.Context) -> Tensor:
        logits: Tensor = self.output(self.reader(context, context.text.pooled[:, None])[:, 0])
        return logits.float().log_softmax(-1)

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.votes is not None and targets.references is not None
        return zoo.Loss(totals=-(targets.votes * self.scores(context)).sum(1), counts=targets.references)


class Writer(zoo.GenerativeHead):
    traits = zoo.Traits(needs_continuation=True, queries="states", layers=2)

    def __init__(self, spec: Any, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.tokenizer = self.writer.tokenizer
        self.reader = _Reader(wiring, wiring.text_width)
        self.output = None if self.writer.output_layer() else nn.Linear(wiring.text_width, len(self.tokenizer))

    @property
    def writer(self) -> Any:
        return self.wiring.continuation

    def prepare(self, corpus: zoo.Corpus) -> None:
        if self.output is not None:
            zoo.grow(self.output, len(self.tokenizer))

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.states is not None and targets.tokens is not None
        states = targets.tokens.real(targets.states + self.reader(context, targets.states))
        return zoo.token_loss(states, self.output or self.writer.output_layer(), targets.tokens)

    def start(self, context: zoo.Context) -> zoo.Step:
        states, cache = self.writer.begin(context.text)
        return self._step(context, states[:, None], cache)

    def step(self, state: tuple[zoo.Context, Any], ids: Tensor) -> zoo.Step:
        return self._step(state[0], *self.writer.extend(state[1], ids[:, None]))

    def _step(self, context: zoo.Context, states: Tensor, cache: Any) -> zoo.Step:
        layer = self.output or self.writer.output_layer()
        return zoo.Step(logits=layer(states + self.reader(context, states))[:, 0], state=(context, cache))


HOSTS = (Scatter, Blank, Tiles, Running, Glance, Projector, Picker, Writer)
