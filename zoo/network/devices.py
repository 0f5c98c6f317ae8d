"""Choosing a device, and the precision to compute in on it."""

import gc
import os
from typing import Literal

import torch
from torch import nn

from zoo.errors import ZooError, suggest

Precision = Literal["auto", "fp32", "bf16", "fp16"]
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(device: str | torch.device = "auto") -> torch.device:
    """The one named here or in ZOO_DEVICE; or else CUDA, MPS or the CPU. Under torchrun, a GPU for each process."""
    device = os.environ.get("ZOO_DEVICE") or device if device == "auto" else device
    if str(device) in ("auto", "cuda") and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
    if device == "auto":
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        cause = str(error).splitlines()[0][:200]
        raise ZooError(f"Cannot use the device {str(device)!r} ({cause}). Try auto or cpu.") from error
    return chosen


def pick_dtype(device: torch.device, precision: str, network: nn.Module) -> torch.dtype:
    """Resolve a precision. "auto" is mixed on CUDA, unless the GPU has only fp16 and `network` may overflow it."""
    if precision == "auto":
        if device.type != "cuda":
            return torch.float32
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        return torch.float32 if _published_in_bf16(network) else torch.float16
    if precision not in _DTYPES:
        raise ZooError(f"There is no precision {precision!r}. {suggest(precision, ['auto', *_DTYPES])}")
    return _DTYPES[precision]


def autocast(device: torch.device, precision: str, network: nn.Module) -> torch.autocast:
    dtype = pick_dtype(device, precision, network)
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype=dtype if mixed else None, enabled=mixed)


def _published_in_bf16(network: nn.Module) -> bool:
    """Nothing kept such a model's activations within fp16's range. `Checkpoint` marks its configuration."""
    configs = (vars(module).get("config") for module in network.modules())
    return any(getattr(config, "published_dtype", None) == "bfloat16" for config in configs)


def release_memory() -> None:
    """Free what a pass that ran out of memory left behind."""
    gc.collect()
    torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an exception class for it.
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    )
