"""Small parts that pass the whole kit. Each broken part is one of these with a single fault."""

import numpy as np
import torch
from torch import nn

import zoo


class Image(zoo.ImageEncoder):
    """Each quarter of the photo is a region."""

    width = 12

    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.layer = nn.Linear(3, self.width)

    def preprocess(self, photo):
        return torch.from_numpy(np.array(photo.image().resize((2, 2)))).view(4, 3) / 64 - 2

    def forward(self, inputs):
        features = self.features(torch.stack(list(inputs)))
        return zoo.Regions.pad(list(features), [self.boxes(features)] * len(features), grid=(2, 2))

    def features(self, pixels):
        return self.layer(pixels)

    def boxes(self, features):
        corners = torch.tensor([[0, 0], [0.5, 0], [0, 0.5], [0.5, 0.5]], device=features.device)
        return torch.cat([corners, corners + 0.5], dim=1)


class Text(zoo.Continuation):
    """A state is the sum of the embeddings so far."""

    traits = zoo.Traits(causal=True, continues=True)
    width = 24

    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.tokenizer = zoo.WordTokenizer(wiring.folder)
        self.embedding = nn.Embedding(len(self.tokenizer), self.width)

    def prepare(self, corpus):
        self.tokenizer.grow(corpus.questions, (answer for answers in corpus.answers for answer in answers))
        zoo.grow(self.embedding, len(self.tokenizer))

    def forward(self, question, regions, wants):
        words = self.embedding(question.ids) * question.mask[..., None] / 2
        states = self.states(words)
        pooled = self.pool(states, question.mask)
        return zoo.Text(states=states, mask=question.mask, pooled=pooled, regions=regions, cache=words.sum(1))

    def states(self, words):
        return words.cumsum(1)

    def pool(self, states, mask):
        return zoo.masked_mean(states, mask)

    def begin(self, text):
        return text.cache, text.cache

    def extend(self, state, ids):
        states = state[:, None] + self.embedding(ids).cumsum(1) / 2
        return states, states[:, -1]


class Fusion(zoo.Fusion):
    width = 16

    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.query, self.region = nn.Linear(wiring.query_width, 16), nn.Linear(wiring.region_width, 16)

    def forward(self, queries, text):
        queries, values = self.query(queries), self.region(text.regions.features)
        attention = zoo.masked_softmax(queries @ values.mT / 16, text.regions.mask)
        return zoo.Fused(states=self.join(queries, attention @ values, text), attention=self.shown(attention))

    def join(self, queries, found, text):
        return queries + found + queries * found

    def shown(self, attention):
        return attention[:, :, None]


class Scorer(zoo.ScoringHead):
    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.answers = zoo.AnswerList(wiring.folder)
        self.output = nn.Linear(wiring.fused_width, len(self.answers))

    def prepare(self, corpus):
        self.answers.grow(corpus.answers)
        zoo.grow(self.output, len(self.answers))

    def logits(self, context):
        return self.output(context.fuse(context.text.pooled[:, None]).states[:, 0]).float()

    def scores(self, context):
        return self.logits(context).log_softmax(-1)

    def loss(self, context, targets):
        return zoo.Loss(totals=-(targets.votes * self.scores(context)).sum(1), counts=targets.references)


class Writer(zoo.GenerativeHead):
    """Each word follows from the fused question and the word before."""

    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.tokenizer = zoo.WordTokenizer(wiring.folder)
        self.embedding = nn.Embedding(len(self.tokenizer), wiring.fused_width)
        self.output = nn.Linear(wiring.fused_width, len(self.tokenizer))

    def prepare(self, corpus):
        self.tokenizer.grow(answers=(answer for answers in corpus.answers for answer in answers))
        zoo.grow(self.embedding, len(self.tokenizer))
        zoo.grow(self.output, len(self.tokenizer))

    def loss(self, context, targets):
        states = context.fuse(context.text.pooled[:, None]).states + self.embedding(self.before(targets.tokens.ids))
        return zoo.token_loss(targets.tokens.real(states), self.output, targets.tokens)

    def before(self, ids):
        return nn.functional.pad(ids[:, :-1], (1, 0), value=self.tokenizer.START)

    def start(self, context):
        fused = context.fuse(context.text.pooled[:, None]).states[:, 0]
        return zoo.Step(logits=self.output(fused + self.embedding.weight[self.tokenizer.START]), state=fused)

    def step(self, state, ids):
        return zoo.Step(logits=self.output(state + self.embedding(ids)), state=state)


SOUND = (Image, Text, Fusion, Scorer, Writer)
