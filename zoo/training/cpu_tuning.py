"""Changes to the process that speed up a CPU."""

import ctypes
import platform
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor, nn

from zoo.network.forwards import replacing_forward

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h
_LEVELS = 2**16  # each value draws 16 bits, so a rate is rounded to one of these
_FEWEST_VALUES = 2**14


def reuse_memory() -> None:
    """Have glibc keep large blocks, which every step would otherwise fault in again. It cannot be undone.

    So it is only for the zoo's own commands and workers, and never for a caller's process.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, -1)


def trim_memory() -> None:
    """Hand back the holes that reuse leaves: a long-lived small block, such as a cached kernel, splits a large one."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def bulk_dropout(model: nn.Module) -> AbstractContextManager[None]:
    """torch draws a mask one value at a time on a CPU. This has the model's `nn.Dropout` layers draw theirs in bulk."""
    return replacing_forward((each for each in model.modules() if type(each) is nn.Dropout), _drop)


def _drop(layer: nn.Dropout, values: Tensor) -> Tensor:
    dropped, count = round(layer.p * _LEVELS), values.numel()
    suits = values.is_cpu and not values.is_nested and count >= _FEWEST_VALUES and 0 < dropped < _LEVELS
    if not (layer.training and suits) or layer.inplace:
        return nn.Dropout.forward(layer, values)
    # Seeded from torch, so that resuming and checkpointing draw the same mask again.
    bits = np.random.PCG64(int(torch.randint(2**62, ()))).random_raw(-(-count // 4)).view(np.uint16)
    kept = torch.from_numpy((bits[:count] >= dropped).view(np.uint8)).view(values.shape)
    return values * kept.to(values.dtype).mul_(_LEVELS / (_LEVELS - dropped))
