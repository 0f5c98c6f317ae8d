"""Asking a model that comes trained about as many held-out photos as its time allows."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.evaluation.predicting import answer_limit, benchmark_prompt, predict
from zoo.fitting.candidates import Candidate
from zoo.fitting.judging import Judge, Replies, replies_of
from zoo.inference.predictor import as_predictor
from zoo.model.building import build
from zoo.model.loading import is_name, load
from zoo.model.model import Model

_STEP_SECONDS = 5


def opened(candidate: Candidate, device: torch.device, *, tiny: bool) -> Model:
    source = candidate.source
    return build(source, tiny=tiny, device=device) if is_name(source) else load(source, device=device)


def replies_in_steps(model: Model, judge: Judge, known: Replies, deadline: float) -> Iterator[dict[str, str]]:
    """Yield its replies about a few more photos at a time, taken at random, and at least once.

    Photos that it was trained on are left out, since they would flatter it.
    """
    val, predictor = judge.val, as_predictor(model)
    flattering = set(judge.groups[model.seen.trained_on(val)]) if model.seen else set()
    groups: dict[int, list[Example]] = defaultdict(list)
    for example, group in zip(val, judge.groups, strict=True):
        if group not in flattering:
            groups[group].append(example)
    if not groups:
        raise ZooError("It was trained on all the held-out photos. Give other photos with --val.")
    order = random.Random(0).sample(list(groups.values()), len(groups))
    waiting, count = [rows for rows in order if str(rows[0].id) not in known], 2
    options: dict[str, Any] = {
        "batch_size": 32,
        "max_tokens": answer_limit(predictor, val),
        "open_prompt": benchmark_prompt(predictor, val, None),
    }
    while waiting and count > 0:
        start, step, waiting = time.monotonic(), waiting[:count], waiting[count:]
        yield replies_of(predict(predictor, val.subset(row for rows in step for row in rows), **options))
        each = (time.monotonic() - start) / len(step)
        count = int(min(max(_STEP_SECONDS / each, 1), (deadline - time.monotonic()) / each))
