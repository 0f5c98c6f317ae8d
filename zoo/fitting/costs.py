"""How long a candidate will take here, from timing it with blank weights: nothing large is downloaded to find out."""

import statistics
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import torch

from zoo.data.examples import Dataset
from zoo.inputs.collator import Collator
from zoo.inputs.feature_store import probably_cached
from zoo.inputs.features import PhotoFeed
from zoo.inputs.text_cache import TextCache
from zoo.model.building import outline
from zoo.model.model import Model
from zoo.network.batch import Batch, TextStates
from zoo.network.devices import autocast
from zoo.parts.head import GenerativeHead
from zoo.parts.memory import needed_bytes, require_free
from zoo.parts.rows import move
from zoo.sweeps.trial import Trial
from zoo.training.loop import epoch_count
from zoo.training.sampler import epoch_size
from zoo.training.settings import Settings

Result = TypeVar("Result")
_OVERHEAD, _BYTES_A_SECOND = 4.0, 2e8
"""For a trial's checks and report; and for loading, hashing and saving its weights."""
_SIDE = 768
_LARGE = 10**8
"""Weights outside the encoder from which a few rows are timed, and not a batch."""


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Holds the estimated seconds that one trial takes."""

    once: float
    """Filling the caches, which later trials of the same parts are spared."""
    encoding: float = 0
    """The part of `once` that half precision could shorten."""
    start: float
    epoch: float
    epochs: int
    """Its whole schedule."""

    def trial(self, epochs: int) -> float:
        return self.once + self.start + epochs * self.epoch


def estimate(
    trial: Trial, train: Dataset, val: Dataset, digests: Mapping[str, str], device: torch.device, tiny: bool
) -> Cost:
    model, settings = _blank(trial, train, device, tiny), Settings.of(trial.settings)
    weights = sum(each.numel() for each in model.parameters()) - sum(each.numel() for each in model.image.parameters())
    rows = sorted(train[:: max(1, len(train) // 512)], key=lambda each: len(each.question))
    size = 4 if weights > _LARGE and device.type == "cpu" else settings.batch_size
    rows = rows[len(rows) // 2 :][:size]  # of the usual length, since batches are sorted by length

    feed = PhotoFeed(model, [photo for row in rows for photo in row.photos] or train.photos()[:1], None, {})
    photos = feed.photos[: 1 if device.type == "cpu" else 16]
    with torch.no_grad():
        photo, regions = _seconds(lambda: model.image(move(feed.fetch(photos), device)), device)
    if model.image.frozen:
        feed.resident = regions.select_rows(torch.zeros(len(feed.photos), dtype=torch.long, device=device))
    collator = Collator(model, feed)
    batch = collator(rows).to(device)
    with torch.no_grad(), autocast(device, settings.precision, model):
        forward = _seconds(lambda: model(batch), device)[0] / len(rows)
    answering = len(val) * forward * (3 if isinstance(model.head, GenerativeHead) else 1)

    needed = {digests[each.key] for split in (train, val) for each in split.photos()}
    encoding = photo / len(photos) * len(needed - probably_cached(str(model.blueprint.image), needed))
    once = encoding = encoding * model.image.frozen + _preparing(model, device)
    start = _OVERHEAD + sum(each.nbytes for each in model.parameters()) / _BYTES_A_SECOND + answering
    if TextCache.serves(model):
        once += forward * len({row.question for row in (*train, *val)})
        batch = replace(batch, text=_states(model, batch))
        answering = answering if collator.continued else 0
    # A large model's step is put at three forward passes, since its optimiser alone would take seconds to set up.
    step = 3 * forward if size < settings.batch_size else _step(model, lambda: model(batch).loss, settings) / len(rows)
    collating = _seconds(lambda: collator(rows), device)[0] / len(rows)
    epoch = (step + collating) * (epoch_size(train) + len(val)) + answering
    epochs = epoch_count(model, settings, epoch_size(train))
    return Cost(once=once, encoding=encoding, start=start, epoch=epoch, epochs=epochs)


def _preparing(model: Model, device: torch.device) -> float:
    """Estimate the seconds that the parts take to prepare, at two thirds of the device's matrix rate."""
    seconds = 0.0
    for part in (part for part in model.parts.values() if part.preparation_flops()):
        half = getattr(part.spec, "precision", None) == "bf16"
        matrix = torch.rand(_SIDE, _SIDE, device=device, dtype=torch.bfloat16 if half else torch.float32)
        seconds += (
            1.5 * part.preparation_flops() * _seconds(partial(torch.mm, matrix, matrix), device)[0] / 2 / _SIDE**3
        )
    return seconds


def _blank(trial: Trial, data: Dataset, device: torch.device, tiny: bool) -> Model:
    model = outline(trial.qualified, tiny=tiny)
    model.inherited = set() if tiny else set(model.parts)
    require_free(needed_bytes(model, device, optimiser=Settings.of(trial.settings).optimizer), device, "It")
    model.to_empty(device=device)
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.detach().fill_(tensor.is_floating_point())
        if tensor.dim() > 1 and tensor.is_floating_point():  # equal weights give denormals, which are far slower
            tensor.detach().uniform_(-0.03, 0.03)
    with warnings.catch_warnings(action="ignore"):  # a candidate that is trained will give its own
        model.grow(data)
    return model


def _states(model: Model, batch: Batch) -> TextStates:
    """Return random text states with the shapes that the text cache would give."""
    wiring, answer = model.head.wiring, batch.targets.tokens if batch.targets and model.text.wiring.continued else None
    return TextStates(
        states=torch.rand(*batch.question.ids.shape, wiring.text_width),
        pooled=torch.rand(len(batch.question.ids), wiring.pooled_width),
        answer=None if answer is None else torch.rand(*answer.ids.shape, wiring.text_width),
    )


def _step(model: Model, loss: Callable[[], torch.Tensor], settings: Settings) -> float:
    weights = [each for each in model.train().parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(weights, lr=0, fused=True)

    def step() -> None:
        with autocast(model.device, settings.precision, model):
            loss().backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        optimiser.zero_grad()

    return _seconds(step, model.device)[0]


def _seconds(work: Callable[[], Result], device: torch.device) -> tuple[float, Result]:
    """Time `work` up to five times, or fewer if it is slow. Return the median and its result."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        start, result = time.perf_counter(), work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - start)
    return statistics.median_low(times), result
