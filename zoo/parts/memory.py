"""The one estimate of memory, for loading, training and `fit`. RAM and each GPU are counted apart."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from rich.filesize import decimal
from torch import Tensor, nn

from zoo.errors import ZooError

HOST = torch.device("cpu")
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_MOMENTS = {"sgd": 1, "rmsprop": 1}
"""Numbers of state for each weight. Adam's kin keep two."""


def needed_bytes(module: nn.Module, device: torch.device, *, optimiser: str | None = None, kept: int = 0) -> int:
    """Return a lower bound on the further memory that `module` takes on `device`, so that what fits is never refused.

    It counts the tensors that are not there yet, which for an outline is all of them. Training with `optimiser` adds
    its state, and the larger of the gradients and the activations that are `kept` for them.
    """
    coming = bytes_of(each for each in (*module.parameters(), *module.buffers()) if not _is_on(each, device))
    if optimiser is None:
        return coming
    learning = [weight for weight in module.parameters() if weight.requires_grad]
    gradients = sum(weight.numel() * max(4, weight.itemsize) for weight in learning)  # what trains is in float32
    return coming + gradients - bytes_of(learning) + _MOMENTS.get(optimiser, 2) * gradients + max(gradients, kept)


def bytes_of(tensors: Iterable[Tensor]) -> int:
    return sum(each.nbytes for each in tensors if not nn.parameter.is_lazy(each))


def free_bytes(device: torch.device) -> int:
    """Return what this process can still allocate on a GPU, or else in RAM, which Apple's GPUs share."""
    if device.type == "cuda":
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    free: int = psutil.virtual_memory().available + psutil.swap_memory().free
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or one with no limit
            used = psutil.Process().memory_info()
            free = min(free, int(limit.read_text()) - used.rss + getattr(used, "shared", 0))  # mapped files give way
    return free


def fits(needed: int, device: torch.device) -> bool:
    return not needed or needed <= free_bytes(device)


def require_free(needed: int, device: torch.device, what: str, advice: str = "") -> None:
    """Refuse `what` unless `device` has this many bytes free."""
    if not fits(needed, device):
        place, free = f"memory on {device}" if device.type == "cuda" else "RAM", decimal(max(0, free_bytes(device)))
        raise ZooError(f"{what} needs at least {decimal(needed)} of {place}, and {free} is free. {advice}".strip())


def _is_on(tensor: Tensor, device: torch.device) -> bool:
    return not tensor.is_meta and (tensor.device.type == "cuda") == (device.type == "cuda")
