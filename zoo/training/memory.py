"""Saying what would fit, when a run does not. The batch size never changes by itself."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import torch
from torch import Tensor

from zoo.data.examples import Example, photos_of
from zoo.errors import ZooError
from zoo.inputs.collator import Collator
from zoo.model.model import Model
from zoo.network.devices import autocast, is_out_of_memory
from zoo.training.settings import Settings

_NOTHING_FITS = "Out of memory even with one row at a time. Freeze a slot, use LoRA, or choose smaller parts."
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def does_not_fit(settings: Settings, attempt: Callable[[int], object]) -> ZooError:
    """`attempt(size)` runs a step on the `size` longest rows. Smaller sizes are tried until one fits."""
    for size in _smaller_sizes(settings):
        gc.collect()
        torch.cuda.empty_cache()
        try:
            attempt(size)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        else:
            return _advice(settings, size)
    return ZooError(_NOTHING_FITS)


def require_room(model: Model, settings: Settings, collator: Collator, rows: Sequence[Example]) -> None:
    """Estimate peak memory first: the system kills a process that overfills the host's, with no error to catch.

    The estimate is a lower bound: gradients, one number of optimiser state a weight, and what the backward pass keeps.
    """
    longest = max(rows, key=collator.length)
    own = photos_of([longest])
    others = (photo for row in rows for photo in row.photos if photo.key not in own)
    pair = [longest, replace(longest, photos=tuple(next(others, photo) for photo in longest.photos))]
    one, two = (_kept_bytes(model, settings, collator, pair[:count]) for count in (1, 2))
    learned = sum(weight.nbytes for weight in model.parameters() if weight.requires_grad)
    free, row = free_bytes(), two - one
    if 2 * learned + row * min(settings.batch_size, len(rows)) > free:
        fitting = (size for size in _smaller_sizes(settings) if 3 * learned + 2 * row * size <= free)
        raise _advice(settings, size) if (size := next(fitting, 0)) else ZooError(_NOTHING_FITS)


def _kept_bytes(model: Model, settings: Settings, collator: Collator, rows: Sequence[Example]) -> int:
    kept: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> None:
        kept[tensor.untyped_storage().data_ptr()] = tensor.detach()

    # Not in training mode, where batch normalisation would learn from these rows.
    with (
        torch.autograd.graph.saved_tensors_hooks(keep, lambda _: Tensor()),
        autocast(model.device, settings.precision, model),
    ):
        model.eval()(collator(rows))
    return sum(tensor.untyped_storage().nbytes() for tensor in kept.values())


def free_bytes() -> int:
    free: int = psutil.virtual_memory().available + psutil.swap_memory().free
    with suppress(OSError, ValueError):  # no container, or one with no limit
        free = min(free, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    return free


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
