"""An answer is learned and written from left to right, and the two agree."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from zoo.parts.head import GenerativeHead
from zoo.parts.rows import select_rows
from zoo.testing.checks.base import check, require, require_same
from zoo.testing.probe import ROWS, Probe, probes, real, text_outputs
from zoo.testing.subject import Subject

_BEAMS = (2, 0, 0, 3, 1)
"""As a beam search reorders, repeats and drops rows."""


def _writes(subject: Subject) -> bool:
    return subject.traits.continues or issubclass(subject.part_class, GenerativeHead)


@check(
    "text",
    "head",
    when=_writes,
    cause="a missing causal mask, targets that are not shifted, or positions that count the answer.",
)
def answer_leak(subject: Subject) -> None:
    """No output depends on a later answer token, or on the answer's length."""
    probe = next(probes(subject))
    if subject.kind == "text":
        _text_hides_answer(probe)
    else:
        _head_hides_answer(subject, probe)


@check(
    "text",
    "head",
    when=_writes,
    cause="positions that ignore padding or the cache, a state whose tensors are not batch-first, or a penalty in the "
    "loss that stays on in eval mode.",
)
def cached_decoding(subject: Subject) -> None:
    """Going token by token, with rows picked as beams are, agrees with reading the whole answer at once."""
    probe = next(probes(subject))
    if subject.kind == "text":
        _text_steps_agree(probe)
    else:
        _head_steps_agree(probe)


def _answers(probe: Probe) -> list[list[int]]:
    assert probe.targets.tokens is not None
    return [row.tolist() for row in real(probe.targets.tokens.ids, probe.targets.tokens.mask)]


def _text_hides_answer(probe: Probe) -> None:
    answers = _answers(probe)
    text, states = probe.teach()
    require_same(text_outputs(text), text_outputs(probe.text()), "without the answer")
    # The same first token, and then other and more tokens.
    others = [answer[:1] + answers[1][::-1] + answers[1] for answer in answers]
    other_text, other_states = probe.answering(others).teach()
    require_same(text_outputs(text), text_outputs(other_text), "with another answer")
    before, after = ({"the state before a token": list(each[:, :2])} for each in (states, other_states))
    require_same(before, after, "with other tokens from there on")


def _head_hides_answer(subject: Subject, probe: Probe) -> None:
    """Unless earlier tokens see the last, the probabilities of all its values add up to that of the start."""
    head: Any = probe.model.head
    size, start = head.start(probe.context()).logits.shape[-1], _answers(probe)[0][:1] * 2
    whole = Probe.of(subject, probe.model, ROWS[:1]).answering([start]).loss().totals[0]
    many = Probe.of(subject, probe.model, ROWS[:1] * size)
    parts = -(-many.answering([[*start, token] for token in range(size)]).loss().totals).logsumexp(0)
    share = float((whole - parts).exp())
    require(abs(share - 1) < 2e-3, f"over all values of the last token, the probabilities add up to {share:.4g}")


def _text_steps_agree(probe: Probe) -> None:
    model: Any = probe.model.text
    rows, tokens, text = torch.tensor(_BEAMS, device=probe.model.device), probe.targets.tokens, probe.text()
    assert tokens is not None
    for attempt in ("token by token", "beginning again from the same Text"):
        first, state = model.begin(text)
        stepped, state = [first[rows, None]], select_rows(state, rows)
        for place in range(tokens.ids.shape[1] - 1):
            states, state = model.extend(state, tokens.ids[rows, place, None])
            stepped.append(states)
        before, after = (real(each, tokens.mask[rows]) for each in (probe.teach()[1][rows], torch.cat(stepped, dim=1)))
        require_same({"the answer's states": before}, {"the answer's states": after}, attempt)


def _head_steps_agree(probe: Probe) -> None:
    rows = torch.tensor(_BEAMS, device=probe.model.device)
    taught, stepped = probe.loss().totals[rows], _stepped_loss(probe, rows)
    if probe.model.blueprint.head.traits.question_loss:  # the question's share cancels between two answers
        other = probe.answering([answer[-1:] for answer in _answers(probe)])
        taught, stepped = taught - other.loss().totals[rows], stepped - _stepped_loss(other, rows)
    require_same({"the answer's loss": list(taught)}, {"the answer's loss": list(stepped)}, "token by token")


def _stepped_loss(probe: Probe, rows: Tensor) -> Tensor:
    head: Any = probe.model.head
    assert probe.targets.tokens is not None
    ids, mask = probe.targets.tokens.ids[rows], probe.targets.tokens.mask[rows]
    step = head.start(probe.context())
    step = replace(step, logits=step.logits[rows], state=select_rows(step.state, rows))
    loss = torch.zeros(len(rows), device=rows.device)
    for place in range(ids.shape[1]):
        if place:
            step = head.step(step.state, ids[:, place - 1])
        loss -= step.logits.log_softmax(-1).gather(1, ids[:, place, None])[:, 0].masked_fill(~mask[:, place], 0)
    return loss
