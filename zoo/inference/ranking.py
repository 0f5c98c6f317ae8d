"""One batch's answers, likeliest first: picked from a list, written, or chosen among each question's choices."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from zoo.inference import decoding
from zoo.inference.answer import Alternative
from zoo.inference.decoding import Hypothesis
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.records import Context

Ranking = tuple[list[Alternative], Hypothesis | None]
"""The answer and then its alternatives; and the answer's tokens, if it is written."""


def pick(head: ScoringHead, context: Context, top: int) -> list[Ranking]:
    scores = head.scores(context).float()
    best, answers = scores.topk(min(top, scores.shape[1])), head.answers
    rows = zip(best.indices.tolist(), best.values.exp().tolist(), strict=True)
    return [([Alternative(answers[a], p) for a, p in zip(*row, strict=True)], None) for row in rows]


def pick_among(head: ScoringHead, context: Context, choices: Sequence[Sequence[str]]) -> list[Ranking]:
    """Rank each row's choices by the head's scores.

    If the head's list lacks a choice, any other answer may stand for it, so the shares are then of the whole list.
    """
    rankings: list[Ranking] = []
    for own, scores in zip(choices, head.scores(context).float().log_softmax(1).cpu().numpy(), strict=True):
        places = list(map(head.answers.find, own))
        known = [-math.inf if place is None else float(scores[place]) for place in places]
        rankings.append((_shares(own, known, whole=None in places), None))
    return rankings


def write(head: GenerativeHead, context: Context, **options: Any) -> list[Ranking]:
    """Write each row's answer. The options are those of `decoding.search`."""
    rows = decoding.search(head, context, **options)
    texts = iter(head.tokenizer.decode_many([each.ids for row in rows for each in row]))
    if max(map(len, rows)) == 1:
        return [([Alternative(text, math.exp(row[0].score))], row[0]) for row, text in zip(rows, texts, strict=True)]
    rankings: list[Ranking] = []
    for row in rows:
        found: dict[str, Alternative] = {}
        for each, text in zip(row, texts, strict=False):
            if text not in found:  # other tokens can spell the same text
                found[text] = Alternative(text, math.exp(each.score))
        rankings.append((list(found.values()), row[0]))
    return rankings


def write_among(
    head: GenerativeHead,
    context: Context,
    choices: Sequence[Sequence[str]],
    tokens: Sequence[Sequence[Sequence[int]]],
    *,
    attention: bool,
) -> list[Ranking]:
    """Rank each row's choices by their likelihood. `tokens` spells each choice, or the letter that stands for it."""
    rows = decoding.score_candidates(head, context, tokens, attention=attention)
    return [
        (_shares(own, [each.score for each in row]), max(row, key=lambda each: each.score))
        for own, row in zip(choices, rows, strict=True)
    ]


def _shares(choices: Sequence[str], scores: Sequence[float], *, whole: bool = False) -> list[Alternative]:
    best: dict[str, float] = {}
    for choice, score in zip(choices, scores, strict=True):
        best[choice] = max(score, best.get(choice, score))
    logits = torch.tensor(list(best.values()), dtype=torch.float64)
    shares = (logits.exp() if whole else logits.softmax(0)).tolist()
    return sorted(map(Alternative, best, shares), key=lambda each: (-each.confidence, each.text))
