"""The one decoder: greedy search, beam search and the scoring of given answers, for every generative head."""

from collections import defaultdict
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from zoo.parts.head import GenerativeHead
from zoo.parts.records import Context, Step
from zoo.parts.rows import select_rows
from zoo.parts.tokens import Tokens


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    """An answer, whole or in the making."""

    row: int
    branch: int = 0
    """Hypotheses compete only within one branch of one row."""
    ids: tuple[int, ...] = ()
    score: float = 0.0
    """The summed log-probability of its tokens, the stop included."""
    attention: tuple[Tensor, ...] = ()
    """[R] for each token, where the head attends."""


def search(
    head: GenerativeHead, context: Context, *, beams: int, top: int, max_tokens: int, attention: bool
) -> list[list[Hypothesis]]:
    """For each row, the answer and then its alternatives.

    With several beams these are the other beams. With one, the `top` likeliest first tokens are each
    finished greedily, so the answer is the greedy one however many alternatives are asked for.
    """
    live = [Hypothesis(row=row) for row in range(len(context.text.mask))]
    finished: dict[tuple[int, int], list[Hypothesis]] = defaultdict(list)
    results: list[list[Hypothesis]] = [[] for _ in live]
    step = head.start(context)
    for length in range(1, max_tokens + 1):
        branching = length == 1 and beams == 1
        by_branch = _candidates(live, step, top if branching else beams, branching, attention)
        live, parents, count = [], [], len(live)
        for key, candidates in by_branch.items():
            done = finished[key]
            for parent, candidate in sorted(candidates, key=lambda pair: -pair[1].score)[:beams]:
                if len(done) >= beams and candidate.score <= sorted(each.score for each in done)[-beams]:
                    break  # scores only fall, so it can no longer place
                if candidate.ids[-1] in head.tokenizer.stops:
                    done.append(replace(candidate, ids=candidate.ids[:-1]))
                elif length == max_tokens:
                    done.append(candidate)
                else:
                    live.append(candidate)
                    parents.append(parent)
        if not live:
            break
        state, device = step.state, step.logits.device
        if parents != list(range(count)):  # finished rows leave the batch here
            state = select_rows(state, torch.tensor(parents, device=device))
        step = head.step(state, torch.tensor([each.ids[-1] for each in live], device=device))
    for (row, _), done in sorted(finished.items(), key=lambda item: item[0]):
        results[row] += sorted(done, key=lambda each: -each.score)[:beams]
    return results


def _candidates(
    live: list[Hypothesis], step: Step, width: int, branching: bool, attention: bool
) -> dict[tuple[int, int], list[tuple[int, Hypothesis]]]:
    """The best extensions of each live hypothesis, each with its parent's place, by row and branch."""
    best = step.logits.float().log_softmax(-1).topk(min(width, step.logits.shape[-1]))
    by_branch = defaultdict(list)
    for place, (old, scores, tokens) in enumerate(zip(live, best.values.tolist(), best.indices.tolist(), strict=True)):
        looked = (*old.attention, step.attention[place]) if attention and step.attention is not None else ()
        for rank, (log_prob, token) in enumerate(zip(scores, tokens, strict=True)):
            branch = rank if branching else old.branch
            new = Hypothesis(
                row=old.row, branch=branch, ids=(*old.ids, token), score=old.score + log_prob, attention=looked
            )
            by_branch[old.row, branch].append((place, new))
    return by_branch


def score_candidates(head: GenerativeHead, context: Context, candidates: Tokens) -> list[list[Hypothesis]]:
    """For each row, every one of the candidates [C,N] as a hypothesis, in their order. Each ends in a stop."""
    rows, count = len(context.text.mask), len(candidates.ids)
    ids, mask = candidates.ids.repeat(rows, 1), candidates.mask.repeat(rows, 1)
    step = select_rows(head.start(context), torch.arange(rows, device=ids.device).repeat_interleave(count))
    scores, looked = torch.zeros(len(ids), device=ids.device), []
    for place in range(ids.shape[1]):
        if place:
            step = head.step(step.state, ids[:, place - 1])
        log_probs = step.logits.float().log_softmax(-1).gather(1, ids[:, place, None])[:, 0]
        scores += log_probs.masked_fill(~mask[:, place], 0)
        looked += [] if step.attention is None else [step.attention]
    flat = [
        Hypothesis(
            row=place // count,
            ids=tuple(tokens[: candidates.lengths[place % count] - 1]),
            score=score,
            attention=tuple(each[place] for each in looked),
        )
        for place, (tokens, score) in enumerate(zip(ids.tolist(), scores.tolist(), strict=True))
    ]
    return [flat[row * count : (row + 1) * count] for row in range(rows)]
