"""Changes to the process that speed up a CPU."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h
_LEVELS = 2**16  # each value draws 16 bits, so a rate is rounded to one of these
_FEWEST_VALUES = 2**14
_SMALLEST_WEIGHT, _FEWEST_ROWS = 2**16, 8
_FEWEST_ROWS_TO_TRANSPOSE = 96  # GPT-2 keeps its weights the other way round, and oneDNN copies them first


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


@contextmanager
def bulk_dropout(model: nn.Module) -> Iterator[None]:
    """torch draws a mask one value at a time on a CPU. This has the model's `nn.Dropout` layers draw theirs in bulk."""
    layers = [each for each in model.modules() if type(each) is nn.Dropout and "forward" not in vars(each)]
    for layer in layers:
        vars(layer)["forward"] = partial(_drop, layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def _drop(layer: nn.Dropout, values: Tensor) -> Tensor:
    dropped, count = round(layer.p * _LEVELS), values.numel()
    suits = values.is_cpu and not values.is_nested and count >= _FEWEST_VALUES and 0 < dropped < _LEVELS
    if not (layer.training and suits) or layer.inplace:
        return nn.Dropout.forward(layer, values)
    # Seeded from torch, so that resuming and checkpointing draw the same mask again.
    bits = np.random.PCG64(int(torch.randint(2**62, ()))).random_raw(-(-count // 4)).view(np.uint16)
    kept = torch.from_numpy((bits[:count] >= dropped).view(np.uint8)).view(values.shape)
    return values * kept.to(values.dtype).mul_(_LEVELS / (_LEVELS - dropped))


def fast_matmul(device: torch.device) -> AbstractContextManager[object]:
    """MKL leaves AVX-512 unused on AMD's processors, so there this thread's linear layers go through oneDNN.

    It goes by the make rather than by timing, so that a resumed run rounds as it did before.
    """
    about = Path("/proc/cpuinfo")
    amd = "AuthenticAMD" in (about.read_text() if about.exists() else platform.processor())
    gains = amd and torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
    return OneDnn() if gains and device.type == "cpu" else nullcontext()


class OneDnn(TorchFunctionMode):
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is F.linear and not kwargs and _suits(_FEWEST_ROWS, *args):
            return _linear(*args)
        if function is torch.addmm and not kwargs and _suits(_FEWEST_ROWS_TO_TRANSPOSE, args[1], args[2].T, args[0]):
            return _linear(args[1], args[2].T, args[0])
        return function(*args, **(kwargs or {}))


def _suits(rows: int, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    if weight.dim() != 2 or weight.numel() < _SMALLEST_WEIGHT or inputs.numel() < rows * weight.shape[1]:
        return False
    plain = all(each.dtype == torch.float32 and each.is_cpu and not each.is_nested for each in (inputs, weight))
    fits = inputs.shape[-1] == weight.shape[1] and (bias is None or bias.shape == weight.shape[:1])
    return plain and fits and not torch.is_autocast_enabled("cpu") and not _is_checkpointed()


def _is_checkpointed() -> bool:
    """Such a layer runs again for its gradient, outside this mode, and must take the same route both times."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("checkpointing works through these hooks"):
            return False
    except RuntimeError:
        return True


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    return F.linear(rows.to_mkldnn(), weight, bias).to_dense().view(*inputs.shape[:-1], -1)
