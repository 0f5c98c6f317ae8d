"""Choosing which trained candidates to average, and in what shares, on the held-out questions."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from zoo.data.examples import Dataset
from zoo.fitting.judging import Judge, Replies
from zoo.inputs.collator import Collator
from zoo.inputs.text_cache import TextCache
from zoo.model.model import Model
from zoo.network.blueprint import Blueprint
from zoo.network.compatibility import objection
from zoo.network.network import evaluating
from zoo.network.tensors import digest
from zoo.parts.answer_list import AnswerList
from zoo.parts.grid import GridEncoder
from zoo.parts.head import ScoringHead

_BATCH, _MOST_MOVES = 256, 6
Shares = Counter[str]
"""For each candidate in a mixture, its number of parts in the whole."""


@dataclass(frozen=True, kw_only=True)
class Opinion:
    """Holds what one candidate makes of the held-out questions, and what it must share with those it is mixed with."""

    probabilities: Tensor
    """[questions,A]"""
    answers: AnswerList
    text: Hashable
    sight: Hashable | None
    """The same for encoders that join without changing each other's features; None for a blind one."""

    def mixes_with(self, other: "Opinion") -> bool:
        return self.text == other.text and other.sight in (None, self.sight)


def can_average(blueprint: Blueprint) -> bool:
    """Say whether models of this name can be members of one ensemble, which needs frozen encoders to share."""
    if blueprint.fusion.towers or not (blueprint.image.spec.frozen and blueprint.text.spec.frozen):
        return False
    return objection(blueprint.having(blueprint.fusion.placed(copies=2))) is None


def opinion_of(model: Model, val: Dataset, *, joinable: bool) -> Opinion:
    """Ask a model that `can_average`. Unless it is `joinable`, it mixes only with models on the same encoder."""
    assert isinstance(model.head, ScoringHead)
    rows, image = model.pose(val.with_rotations()), model.image
    collator = Collator(model, model.features.feed(model, val.photos()), TextCache.of(model, "auto"))
    collator.cache_text(rows)
    with evaluating(model):
        batches = (collator(rows[start : start + _BATCH], targets=False) for start in range(0, len(rows), _BATCH))
        scores = torch.cat([model.head.scores(model.context(batch)).float().cpu() for batch in batches])
    sight: Hashable = str(model.blueprint.image)
    if joinable and model.blueprint.image.traits.blind:
        sight = None
    elif joinable and isinstance(image, GridEncoder) and type(image).preprocess is GridEncoder.preprocess:
        regions = collator.feed.fetch(val.photos()[:1])
        sight = image.resizing, image.spec.standardise, regions.grid, regions.global_tokens  # type: ignore[union-attr]
    text = str(model.blueprint.text), digest(model.text), tuple(model.head.answers), model.prompt
    return Opinion(probabilities=scores.exp(), answers=model.head.answers, text=text, sight=sight)


def mixture(opinions: Mapping[str, Opinion], judge: Judge, *, blind: str) -> Shares:
    """Choose the shares greedily, as Caruana et al. (2004) do.

    It starts from equal shares of all that are not clearly worse than the best. A few hundred questions would
    mislead a free search, so one more part of a candidate, or none of it, must gain a standard error. The `blind`
    member starts with half a share and never gets over a third, since it also dilutes what the others know of the
    photos that they were trained on.
    """

    replies = partial(mixed_replies, opinions, judge.val)
    alone = {name: replies(Counter([name])) for name in opinions}
    seeing = [each for name, each in alone.items() if name != blind]
    best = max(seeing, key=lambda each: judge.lead(each, seeing[0])[0])
    shares = Counter({name: 2 - (name == blind) for name in alone if not judge.leads(best, alone[name], errors=2)})
    current = replies(shares)
    for _ in range(_MOST_MOVES):
        tried = [(move, replies(move)) for move in _moves(shares, list(opinions)) if 3 * move[blind] <= move.total()]
        if not (better := [each for each in tried if judge.leads(each[1], current, errors=1)]):
            break
        shares, current = max(better, key=lambda each: judge.lead(each[1], current)[0])
    return Counter({name: shares[name] for name in opinions if shares[name]})


def in_turn(shares: Shares, count: int) -> list[str]:
    """List `count` members, by D'Hondt's rule, so that wherever the list is cut it is near the shares."""
    members: list[str] = []
    while len(members) < count:
        members.append(max(shares, key=lambda name: shares[name] / (members.count(name) + 1)))
    return members


def _moves(shares: Shares, names: Sequence[str]) -> Iterator[Shares]:
    for name in names:
        yield shares + Counter([name])
        if name in shares and len(shares) > 1:
            yield shares - Counter({name: shares[name]})


def mixed_replies(opinions: Mapping[str, Opinion], val: Dataset, shares: Shares) -> Replies:
    """Return a mixture's likeliest answer to each question, or its likeliest choice, as asking would."""
    probabilities = torch.stack([count * opinions[name].probabilities for name, count in shares.items()]).sum(0)
    picks, answers = {}, opinions[next(iter(shares))].answers
    for example, row, best in zip(
        val.with_rotations(), probabilities.numpy(), probabilities.argmax(1).tolist(), strict=True
    ):
        places = {choice: answers.find(choice) for choice in sorted(example.choices)}
        chances = {choice: -1.0 if place is None else float(row[place]) for choice, place in places.items()}
        picks[str(example.id)] = max(chances, key=chances.__getitem__) if chances else answers[best]
    return picks
