"""The one decoder: greedy search, beam search and the scoring of given answers, for every generative head."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.inference.sampling import Sampler
from zoo.parts.head import GenerativeHead
from zoo.parts.records import Context
from zoo.parts.rows import select_rows
from zoo.parts.tokens import Tokens

MAX_ROWS = 256
"""The most hypotheses that the head steps at once, where there is a choice."""


class Hypothesis(NamedTuple):
    """An answer's tokens, without the stop."""

    ids: Sequence[int]
    score: float
    """The summed log-probability of its tokens, the stop included."""
    cut: bool = False
    """Whether it reached the limit before its stop."""
    attention: Tensor | None = None
    """[N,R], where the head attends."""


class _Beams(NamedTuple):
    """K hypotheses in each of S searches. A slot that holds none scores minus infinity."""

    scores: Tensor  # [S,K]
    ids: Tensor  # [S,K,N], with -1 from the stop on
    attention: Tensor  # [S,K,N,R]

    def take(self, slots: Tensor) -> "_Beams":
        searches = torch.arange(len(slots), device=slots.device)[:, None]
        return _Beams(*(each[searches, slots] for each in self))

    def best_with(self, other: "_Beams") -> "_Beams":
        both = _Beams(*(torch.cat(pair, 1) for pair in zip(self, other, strict=True)))
        return both.take(both.scores.argsort(dim=1, descending=True, stable=True)[:, : self.scores.shape[1]])


def search(
    head: GenerativeHead,
    context: Context,
    *,
    beams: int,
    top: int,
    max_tokens: int,
    attention: bool,
    sampler: Sampler | None = None,
    watch: Callable[[list[int]], None] | None = None,
) -> list[list[Hypothesis]]:
    """Generate each row's answer, followed by its alternatives. The host reads from the device once a token.

    With several beams these are the other beams. With one, the `top` likeliest first tokens are each
    finished greedily, so the answer is the greedy one however many alternatives are asked for.
    A `sampler` draws one answer for each row instead. With one beam, `watch` sees the first row's tokens as they come.
    """
    step = head.start(context)
    (rows, vocabulary), device = step.logits.shape, step.logits.device
    width = 1 if sampler else min(top if beams == 1 else beams, vocabulary)
    shape = (rows * width, 1) if beams == 1 else (rows, beams)
    regions = step.attention.shape[1] if attention and step.attention is not None else 0
    stops = torch.tensor(head.tokenizer.stops, device=device)
    live = finished = _Beams(
        scores=torch.full(shape, -math.inf, device=device),
        ids=torch.full((*shape, max_tokens), -1, device=device),
        attention=torch.zeros(*shape, max_tokens, regions, device=device),
    )
    running = torch.arange(rows, device=device)
    spoilt = torch.zeros((), dtype=torch.bool, device=device)
    for place in range(max_tokens):
        if sampler:
            log_probs, tokens = sampler(step.logits, running, place)
        else:
            log_probs, tokens = _likeliest(step.logits, width if place == 0 else beams, beams)
        spoilt |= log_probs.isnan().any()
        if place == 0:
            parents = running.repeat_interleave(log_probs.shape[1]).view(shape)
            live, tokens = (
                live.take(torch.zeros_like(parents))._replace(scores=log_probs.view(shape)),
                tokens.view(shape),
            )
        else:
            live, tokens, parents = _extend(live, running, log_probs, tokens)
        stopped = torch.isin(tokens, stops)
        live.ids[:, :, place] = tokens.masked_fill(stopped, -1)
        if regions and step.attention is not None:
            live.attention[:, :, place] = step.attention[parents]
        ended = stopped | (place == max_tokens - 1)
        finished = finished.best_with(live._replace(scores=live.scores.masked_fill(~ended, -math.inf)))
        # Scores only fall, so one that is below the last of the finished can no longer place.
        going = ~ended & (live.scores > finished.scores[:, -1:])
        live = live._replace(scores=live.scores.masked_fill(~going, -math.inf))
        if watch and beams == 1 and going[0, 0]:
            watch(live.ids[0, 0, : place + 1].tolist())
        before, running = len(running), going.flatten().nonzero()[:, 0]
        if not len(running):
            break
        state = step.state
        if beams > 1 or len(running) != before or (place == 0 and width > 1):
            state = select_rows(state, parents.flatten()[running])
        step = head.step(state, tokens.flatten()[running])
    return _hypotheses(finished._replace(scores=finished.scores.masked_fill(spoilt, math.nan)), rows, place + 1)


def _likeliest(logits: Tensor, count: int, beams: int) -> tuple[Tensor, Tensor]:
    """Return the top log-probabilities and their tokens, padded with -inf if there are more beams than tokens."""
    best = logits.float().log_softmax(-1).topk(min(count, logits.shape[1]))
    room = (0, max(0, beams - logits.shape[1]))
    return F.pad(best.values, room, value=-math.inf), F.pad(best.indices, room)


def _extend(live: _Beams, running: Tensor, log_probs: Tensor, tokens: Tensor) -> tuple[_Beams, Tensor, Tensor]:
    """Return each search's best extensions of the `running` slots, their tokens, and their parents' rows."""
    searches, beams = live.scores.shape
    row_of_slot = running.new_zeros(searches * beams).scatter_(
        0, running, torch.arange(len(running), device=running.device)
    )
    best = (live.scores.view(-1, 1) + log_probs[row_of_slot]).view(searches, -1).topk(beams)
    slots = best.indices // beams
    parents = row_of_slot.view(searches, beams).gather(1, slots)
    return live.take(slots)._replace(scores=best.values), tokens[parents, best.indices % beams], parents


def _hypotheses(finished: _Beams, rows: int, length: int) -> list[list[Hypothesis]]:
    ids, attention = finished.ids.flatten(0, 1)[:, :length], finished.attention.flatten(0, 1)
    counts, limit, each = (ids >= 0).sum(1).tolist(), finished.ids.shape[2], len(ids) // rows
    maps = attention.unbind() if attention.shape[2] else [None] * len(counts)
    slots = [
        Hypothesis(tokens[:count], score, count == limit, None if looked is None else looked[:count])
        for tokens, count, score, looked in zip(
            ids.tolist(), counts, finished.scores.flatten().tolist(), maps, strict=True
        )
    ]
    if each == 1:
        return [[slot] for slot in slots]
    return [
        [slots[first], *(slot for slot in slots[first + 1 : first + each] if slot.score > -math.inf)]
        for first in range(0, len(slots), each)
    ]


def score_candidates(
    head: GenerativeHead, context: Context, candidates: Sequence[Sequence[Sequence[int]]], *, attention: bool
) -> list[list[Hypothesis]]:
    """Score each row's own candidate answers, a chunk at a time, and return them as hypotheses."""
    first = head.start(context)
    log_probs, device = first.logits.float().log_softmax(-1), first.logits.device
    pairs = [(row, ids) for row, own in enumerate(candidates) for ids in own]
    found: list[list[Hypothesis]] = [[] for _ in candidates]
    for start in range(0, len(pairs), MAX_ROWS):
        owners, chunk = zip(*pairs[start : start + MAX_ROWS], strict=True)
        rows, tokens = torch.tensor(owners, device=device), Tokens.pad(chunk).moved(device)
        scores = log_probs[rows, tokens.ids[:, 0]]
        looked = [first.attention[rows]] if attention and first.attention is not None else []
        state = select_rows(first.state, rows) if tokens.ids.shape[1] > 1 else None
        for place in range(1, tokens.ids.shape[1]):
            step = head.step(state, tokens.ids[:, place - 1])
            gains = step.logits.float().log_softmax(-1).gather(1, tokens.ids[:, place, None])[:, 0]
            scores, state = scores + gains.masked_fill(~tokens.mask[:, place], 0), step.state
            looked += [step.attention] if looked and step.attention is not None else []
        maps = torch.stack(looked, dim=1) if looked else [None] * len(chunk)
        for row, ids, score, each in zip(owners, chunk, scores.tolist(), maps, strict=True):
            spelt = ids[:-1] if ids[-1] in head.tokenizer.stops else ids
            found[row].append(Hypothesis(spelt, score, attention=each))
    return found
