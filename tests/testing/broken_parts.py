"""Parts with one fault each, the check that must catch it, and what that check must say it got."""

from dataclasses import replace

import torch
from testing.sound_parts import Fusion, Image, Scorer, Text, Writer
from torch import nn

import zoo

BROKEN = []


def caught_by(check, got):
    def enrol(part):
        BROKEN.append((part, check, got))
        return part

    return enrol


@caught_by("exemptions", "the exemption from overfit has no reason")
class Unexplained(Fusion):
    exempt = {"overfit": " "}


@caught_by("spec", "the field 'dim' has no description")
class Undescribed(Fusion):
    class Spec(Fusion.Spec):
        dim: int = 4


@caught_by("spec", "came back as")
class LostInJson(Fusion):
    class Spec(Fusion.Spec):
        sizes: object = zoo.Field(default=(1, 2), description="JSON turns it into a list.")


@caught_by("outline", "meta tensors")
class ReadsItsWeights(Fusion):
    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.scale = self.query.weight.std().item()


@caught_by("shapes", "Fused.states is [4, 3, 16], not [4, 3, 17]")
class WrongWidth(Fusion):
    width = 17


@caught_by("shapes", "boxes from 0 to 224")
class BoxesInPixels(Image):
    def boxes(self, features):
        return 224 * super().boxes(features)


@caught_by("shapes", "Text.mask is torch.int64")
class IntegerMask(Text):
    def forward(self, question, regions, wants):
        return replace(super().forward(question, regions, wants), mask=question.mask.long())


@caught_by("shapes", "no log-probability")
class RawLogits(Scorer):
    def scores(self, context):
        return self.logits(context)


@caught_by("attention", "Fused.attention sums to between")
class SoftmaxOverPadding(Fusion):
    def shown(self, attention):
        return attention.softmax(-1)[:, :, None]


@caught_by("traits", "reads_question is false")
class ReadsTheQuestion(Fusion):
    def join(self, queries, found, text):
        return super().join(queries, found, text) + text.pooled[:, None, :16]


@caught_by("traits", "causal is true")
class SeesAhead(Text):
    def states(self, words):
        return words + words.sum(1, keepdim=True)


@caught_by("traits", "blind=False, and photos look alike")
class IgnoresThePhoto(Image):
    def features(self, pixels):
        return self.layer(torch.ones_like(pixels))


@caught_by("word-padding", "with padded questions, Text.pooled moved by")
class PoolsPadding(Text):
    def pool(self, states, mask):
        return states.mean(1)


@caught_by("region-padding", "with padded regions, Fused.states moved by")
class AveragesPadding(Fusion):
    def join(self, queries, found, text):
        return queries + self.region(text.regions.features).mean(1, keepdim=True)


@caught_by("batch-mates", "among other rows, Regions.features moved by")
class CentresTheBatch(Image):
    def features(self, pixels):
        return self.layer(pixels - pixels.mean(0))


@caught_by("batch-of-one", "Expected more than 1 value per channel")
class BatchNormalised(Scorer):
    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.norm = nn.BatchNorm1d(wiring.fused_width)

    def logits(self, context):
        return self.output(self.norm(context.fuse(context.text.pooled[:, None]).states[:, 0]))


@caught_by("batch-of-one", "IndexError")
class Squeezes(Scorer):
    def scores(self, context):
        return self.logits(context).squeeze().log_softmax(1)


@caught_by("query-independence", "with query 0 alone, Fused.states moved by")
class MixesQueries(Fusion):
    def join(self, queries, found, text):
        return found + queries.mean(1, keepdim=True)


@caught_by("answer-leak", "the state before a token moved by")
class ReadsTheWholeAnswer(Text):
    def extend(self, state, ids):
        states, state = super().extend(state, ids)
        return states + states[:, -1:], state


@caught_by("answer-leak", "Text.pooled moved by")
class CountsTheAnswer(Text):
    def teach(self, question, answer, regions, wants):
        text, states = super().teach(question, answer, regions, wants)
        return replace(text, pooled=text.pooled + answer.mask.sum(1, keepdim=True)), states


@caught_by("answer-leak", "the probabilities add up to")
class Unshifted(Writer):
    def before(self, ids):
        return ids


@caught_by("cached-decoding", "token by token, the answer's states moved by")
class StaleCache(Text):
    def extend(self, state, ids):
        return super().extend(state, ids)[0], state


@caught_by("cached-decoding", "token by token, the answer's loss moved by")
class ForgetsTheQuestion(Writer):
    def step(self, state, ids):
        return super().step(torch.zeros_like(state), ids)


@caught_by("bfloat16", "Fused.states is not finite")
class SmallEpsilon(Fusion):
    def join(self, queries, found, text):
        return queries + found / (1.001 - torch.tanh(1000 * found.abs()))


@caught_by("bfloat16", "the gradient of layer.weight is not finite")
class RootOfZero(Image):
    def features(self, pixels):
        return (1.001 - torch.tanh(1000 * self.layer(pixels).abs())).sqrt()


@caught_by("agreement", "in bfloat16, and")
class DiffersUnderAutocast(Scorer):
    def logits(self, context):
        logits = super().logits(context)
        return logits + torch.is_autocast_enabled("cpu") * 10 * torch.arange(logits.shape[1])


@caught_by("static", "it calls item")
class ReadsAValueBack(Fusion):
    traits = replace(Fusion.traits, static=True)

    def join(self, queries, found, text):
        return queries + found * text.regions.mask.any().long().item()


@caught_by("device", "a tensor from arange() at")
class MakesOnTheCpu(Text):
    def states(self, words):
        return words.cumsum(1) + torch.arange(words.shape[1])[:, None]


@caught_by("device", "a tensor from the attribute scale")
class KeepsATensor(Fusion):
    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.scale = torch.ones(16)

    def join(self, queries, found, text):
        return queries + found * self.scale


@caught_by("gradients", "none for spare.weight, spare.bias")
class SpareLayer(Fusion):
    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.spare = nn.Linear(2, 2)


@caught_by("frozen", "norm.running_mean")
class AlwaysTrains(Image):
    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.norm = nn.BatchNorm1d(4)

    def features(self, pixels):
        return self.norm(self.layer(pixels))

    def train(self, mode=True):
        return nn.Module.train(self, mode)


@caught_by("growth", "output.weight lost its values")
class RebuildsItsOutput(Scorer):
    def prepare(self, corpus):
        self.answers.grow(corpus.answers)
        self.output = nn.Linear(self.wiring.fused_width, len(self.answers)).to(self.output.weight.device)


@caught_by("growth", "known words or answers have other ids")
class ForgetsItsWords(Text):
    def prepare(self, corpus):
        self.tokenizer = zoo.WordTokenizer()
        super().prepare(corpus)


@caught_by("save-and-load", "after loading, Fused.states moved by")
class UnsavedSketch(Fusion):
    def __init__(self, spec, wiring):
        super().__init__(spec, wiring)
        self.register_buffer("signs", torch.randn(16).sign(), persistent=False)

    def join(self, queries, found, text):
        return queries + found * self.signs


@caught_by("overfit", "after 600 steps")
class DropsTheQuestion(Scorer):
    def logits(self, context):
        return self.output(context.fuse(torch.zeros_like(context.text.pooled[:, None])).states[:, 0])
