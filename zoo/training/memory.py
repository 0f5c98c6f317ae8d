"""What to do when a step does not fit: split its batches where that changes no result, or else say what would fit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from accelerate import PartialState
from torch import Tensor, nn

from zoo.data.examples import Example, photos_of
from zoo.errors import ZooError
from zoo.inputs.collator import Collator
from zoo.model.model import Model
from zoo.network.devices import autocast, is_out_of_memory, release_memory
from zoo.parts.memory import HOST, bytes_of, fits, needed_bytes, require_free
from zoo.progress import say
from zoo.training.settings import Settings

_LESS = "Freeze a slot, use LoRA, or choose smaller parts."
_NOTHING_FITS = f"Out of memory even with one row at a time. {_LESS}"
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


def does_not_fit(settings: Settings, attempt: Callable[[int], object]) -> ZooError:
    """`attempt(size)` runs a step on the `size` longest rows. Smaller sizes are tried until one fits."""
    for size in _smaller_sizes(settings):
        release_memory()
        try:
            attempt(size)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        else:
            return _advice(settings, size)
    return ZooError(_NOTHING_FITS)


def require_room(model: Model, settings: Settings, collator: Collator, rows: Sequence[Example]) -> int | None:
    """Refuse a run that cannot fit. Return the most rows for one pass, if that is fewer than a batch.

    Activations are estimated only in RAM: the system kills a process that overfills it, while a GPU raises an error.
    """

    def needed(kept: int) -> int:
        return needed_bytes(model, model.device, optimiser=settings.optimizer, kept=kept)

    require_free(needed(0), model.device, f"Training {model.name}", _LESS)
    learned = bytes_of(weight for weight in model.parameters() if weight.requires_grad)
    if model.device.type != "cpu":
        require_free(learned, HOST, "Saving the weights that train", _LESS)
        return None
    longest, batch = max(rows, key=collator.length), min(settings.batch_size, len(rows))
    one = _kept_bytes(model, settings, collator, [longest])
    if fits(needed(one * batch), HOST):  # which counts the weights once for each row, and so is far too much
        return None
    own = photos_of([longest])
    others = (photo for row in rows for photo in row.photos if photo.key not in own)
    pair = [longest, replace(longest, photos=tuple(next(others, photo) for photo in longest.photos))]
    row = _kept_bytes(model, settings, collator, pair) - one
    if model.places_photos and (share := len(photos_of(rows)) / len(rows)) < 1:  # its rows may share a photo's tokens
        row = round(share * row + (1 - share) * (_kept_bytes(model, settings, collator, [longest] * 2) - one))
    if fits(needed(row * batch), HOST):
        return None
    # The estimate is a lower bound, so a smaller size is chosen with room to spare, unless there is no smaller.
    sizes = [size for size in _smaller_sizes(settings) if fits(needed(learned + 2 * row * size), HOST)]
    if not (size := sizes[0] if sizes else int(fits(needed(row), HOST))):
        raise ZooError(_NOTHING_FITS)
    if not splits_exactly(model, settings, collator, longest):
        raise _advice(settings, size)
    announce_split(settings, size)
    return size


def splits_exactly(model: Model, settings: Settings, collator: Collator, row: Example) -> bool:
    """Say whether a step's result is the same, to rounding, however its rows are split into passes.

    It is not where a pass draws random numbers, as dropout does, or keeps statistics of its batch. Several processes
    would have to fail together, and a compiled step has its size built in.
    """
    if settings.compile or PartialState().num_processes > 1:
        return False
    device, was_training = model.device, model.training

    def state() -> list[object]:
        generators = [torch.get_rng_state()]
        if device.type != "cpu":
            generators.append(torch.get_device_module(device).get_rng_state(device))
        return [*(each.tolist() for each in generators), *(each._version for each in model.buffers())]

    try:
        # cuDNN's recurrent layers have a generator of their own.
        for layer in (each for each in model.train().modules() if each.training):
            if isinstance(layer, _BATCH_NORMS) or (isinstance(layer, nn.RNNBase) and layer.dropout):
                return False
        batch = collator([row])
        with torch.random.fork_rng(devices=[]), torch.no_grad(), autocast(device, settings.precision, model):
            before = state()
            model(batch)
            return state() == before
    finally:
        model.train(was_training)


def announce_split(settings: Settings, size: int) -> None:
    say(f"A batch of {settings.batch_size} does not fit, so it is read {size} at a time. The steps are the same.")


def _kept_bytes(model: Model, settings: Settings, collator: Collator, rows: Sequence[Example]) -> int:
    kept: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> None:
        kept[tensor.untyped_storage().data_ptr()] = tensor.detach()

    with (
        _checkpointing_alone(model),
        torch.autograd.graph.saved_tensors_hooks(keep, lambda _: Tensor()),
        autocast(model.device, settings.precision, model),
    ):
        model(collator(rows))
    return sum(tensor.untyped_storage().nbytes() for tensor in kept.values())


@contextmanager
def _checkpointing_alone(model: Model) -> Iterator[None]:
    """Of all that training mode switches on, allow only gradient checkpointing: batch norm would learn these rows."""
    for layer in model.eval().modules():
        layer.training = getattr(layer, "gradient_checkpointing", False) is True
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        model.eval()


def _smaller_sizes(settings: Settings) -> Iterator[int]:
    """Each at most half of the last, and a divisor of a step's rows, so that the steps stay the same."""
    size = settings.batch_size
    while size > 1:
        size = next(smaller for smaller in range(size // 2, 0, -1) if settings.rows_per_step % smaller == 0)
        yield size


def _advice(settings: Settings, size: int) -> ZooError:
    count = settings.rows_per_step // size
    return ZooError(
        f"Out of memory with batch_size={settings.batch_size}. The same steps fit with batch_size={size} and "
        f"accumulate={count}: add `--set batch_size={size} --set accumulate={count}`."
    )
