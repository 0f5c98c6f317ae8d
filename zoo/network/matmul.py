"""Quicker linear layers on the CPU, where MKL's own choice of kernel is poor."""

import platform
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from zoo.network.forwards import replacing_forward

_SMALLEST_WEIGHT, _FEWEST_ROWS = 2**16, 8
_FEWEST_ROWS_TO_TRANSPOSE = 96  # GPT-2 keeps its weights the other way round, and oneDNN copies them first
_ZEN_5 = 26
"""AMD's first family with full-width AVX-512. Before it oneDNN is no quicker than MKL, and its copies cost a sixth."""
_FEW_ROWS, _ROWS_FOR_BLOCKS, _BLOCK = range(4, 49), range(4, 16), 32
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


def few_rows(parts: Sequence[nn.Module], device: torch.device, rows: int) -> AbstractContextManager[None]:
    """Speed up the parts' linear layers on Intel's processors, for decoding steps of at most `rows` rows.

    Given neither very few rows nor many, MKL first copies the whole weight, which takes longer than the product.
    """
    if rows < _FEW_ROWS.start or device.type != "cpu" or "GenuineIntel" not in _wide_processor():
        return nullcontext()
    layers = (each for part in parts for each in part.modules() if type(each) is nn.Linear)
    return replacing_forward({each for each in layers if each.weight.numel() >= _SMALLEST_WEIGHT}, streamed)


def streamed(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Compute the layer, for a few rows in a form for which MKL reads the weight once, where it lies."""
    weight, count = layer.weight, inputs.numel() // layer.in_features
    if count not in _FEW_ROWS or weight.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        return nn.Linear.forward(layer, inputs)
    rows, whole = inputs.reshape(count, -1), len(weight) // _BLOCK * _BLOCK
    if count in _ROWS_FOR_BLOCKS and whole:
        blocks = weight[:whole].unflatten(0, (-1, _BLOCK))
        outputs = torch.bmm(rows.expand(len(blocks), -1, -1), blocks.mT).transpose(0, 1).flatten(1)
        if whole < len(weight):
            outputs = torch.cat([outputs, rows @ weight[whole:].T], dim=1)
    else:
        outputs = (weight @ rows.T).T.contiguous()
    return (outputs if layer.bias is None else outputs + layer.bias).view(*inputs.shape[:-1], -1)


@cache
def _wide_processor() -> str:
    """Return the processor's description if it has AVX-512, and otherwise nothing."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return ""
    about = Path("/proc/cpuinfo")
    return about.read_text() if about.exists() else platform.processor()


@cache
def _gains() -> bool:
    family = re.search(r"family\W+(\d+)", _wide_processor(), re.IGNORECASE)
    amd = "AuthenticAMD" in _wide_processor() and family is not None and int(family[1]) >= _ZEN_5
    return amd and torch.backends.mkldnn.is_available()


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
