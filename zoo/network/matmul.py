"""Quicker linear layers on AMD's processors."""

import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_SMALLEST_WEIGHT, _FEWEST_ROWS = 2**16, 8
_FEWEST_ROWS_TO_TRANSPOSE = 96  # GPT-2 keeps its weights the other way round, and oneDNN copies them first
_ZEN_5 = 26
"""AMD's first family with full-width AVX-512. Before it oneDNN is no quicker than MKL, and its copies cost a sixth."""
_ENTERED = ContextVar("entered", default=False)


@contextmanager
def fast_matmul(device: torch.device, *, tiny: bool = False) -> Iterator[None]:
    """Send this thread's linear layers through oneDNN on AMD's newer processors, where MKL leaves AVX-512 unused.

    It goes by the make rather than by timing, so that a resumed run rounds as it did before.
    """
    wanted = device.type == "cpu" and not tiny and not _ENTERED.get() and _gains()
    token = _ENTERED.set(wanted or _ENTERED.get())
    try:
        with OneDnn() if wanted else nullcontext():
            yield
    finally:
        _ENTERED.reset(token)


@cache
def _gains() -> bool:
    about = Path("/proc/cpuinfo")
    text = about.read_text() if about.exists() else platform.processor()
    family = re.search(r"family\W+(\d+)", text, re.IGNORECASE)
    amd = "AuthenticAMD" in text and family is not None and int(family[1]) >= _ZEN_5
    return amd and torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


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
