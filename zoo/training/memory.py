"""Saying what would fit, when a run does not. The batch size never changes by itself."""

import gc
from collections.abc import Callable

import torch

from zoo.errors import ZooError
from zoo.training.settings import Settings


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an exception class for it.
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    )


def does_not_fit(settings: Settings, attempt: Callable[[int], object]) -> ZooError:
    """`attempt(size)` runs a step on the `size` longest rows. Smaller sizes are tried until one fits."""
    size, rows = settings.batch_size, settings.rows_per_step
    while size > 1:
        size = next(smaller for smaller in range(size // 2, 0, -1) if rows % smaller == 0)
        gc.collect()
        torch.cuda.empty_cache()
        try:
            attempt(size)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        else:
            return ZooError(
                f"Out of memory with batch_size={settings.batch_size}. The same steps fit with batch_size={size} and "
                f"accumulate={rows // size}: add `--set batch_size={size} --set accumulate={rows // size}`."
            )
    return ZooError("Out of memory even with one row at a time. Freeze a slot, use LoRA, or choose smaller parts.")
