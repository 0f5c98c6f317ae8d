"""Sending large float32 matrix products to the faster of torch's two CPU libraries.

torch gives them to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it, and is twice as fast there.
"""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from zoo.parts.part import Part

FEWEST_ROWS = 8
_FEWEST_ROWS_TO_TRANSPOSE = 96  # GPT-2 keeps its weights the other way round, and oneDNN copies them first
_SMALLEST_WEIGHT = 2**16


def fast_products(part: Part, device: torch.device) -> AbstractContextManager[object]:
    """Covers every linear layer that runs inside it, with its gradient. It costs a little on each call to torch."""
    gains = device.type == "cpu" and not part.wiring.tiny and mkl_is_slow() and not torch.is_autocast_enabled("cpu")
    return OneDnn() if gains else nullcontext()


@cache
def mkl_is_slow() -> bool:
    """By the make rather than by timing, so that a resumed run rounds as it did before."""
    about = Path("/proc/cpuinfo")
    amd = "AuthenticAMD" in (about.read_text() if about.exists() else platform.processor())
    return amd and torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


class OneDnn(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if function is F.linear and not kwargs and _suits(FEWEST_ROWS, *args):
            return _linear(*args)
        if function is torch.addmm and not kwargs and len(args) == 3:
            bias, inputs, weight = args
            if _suits(_FEWEST_ROWS_TO_TRANSPOSE, inputs, weight.T, bias):
                return _linear(inputs, weight.T, bias)
        return function(*args, **(kwargs or {}))


def _suits(rows: int, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    return (
        weight.dim() == 2
        and weight.numel() >= _SMALLEST_WEIGHT
        and inputs.numel() >= rows * weight.shape[1]
        and inputs.shape[-1] == weight.shape[1]
        and (bias is None or bias.shape == weight.shape[:1])
        and all(each is None or _is_plain(each) for each in (inputs, weight, bias))
        and not torch.is_autocast_enabled("cpu")
        and not _may_run_again()
    )


def _may_run_again() -> bool:
    """A checkpointed layer runs again for its gradient, outside this mode, and must take the same route both times."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("checkpointing works through these hooks"):
            return False
    except RuntimeError:
        return True


def _is_plain(tensor: Tensor) -> bool:
    return tensor.dtype == torch.float32 and tensor.is_cpu and tensor.layout == torch.strided


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    return F.linear(rows.to_mkldnn(), weight, bias).to_dense().view(*inputs.shape[:-1], -1)
