"""A part runs in half precision and on any device, shown without a GPU."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from zoo.testing.checks.base import Mismatch, check, require
from zoo.testing.probe import Probe, probes
from zoo.testing.subject import Subject

_FACTORIES = {"arange", "as_tensor", "empty", "eye", "full", "hann_window", "linspace", "logspace", "ones", "rand"}
_FACTORIES |= {"randint", "randn", "randperm", "tensor", "tril_indices", "triu_indices", "zeros"}
_CROSS_FREELY = {"__getitem__", "__setitem__", "copy_", "_pack_padded_sequence", "view_as", "expand_as", "new_tensor"}
_LIBRARIES = ("torch", "torchvision", "transformers", "timm", "peft")


@check(
    gradients=True, cause="an FFT or a root that needs float32, an epsilon that half precision loses, or mixed dtypes."
)
def bfloat16(subject: Subject) -> None:
    """Outputs and gradients are finite under bfloat16 autocast."""
    for probe in probes(subject, frozen=False):
        probe.model.train()
        with torch.autocast(subject.device.type, dtype=torch.bfloat16):
            live = replace(probe, regions=probe.model.image(probe.pixels))  # so that an encoder gets gradients
            outputs, loss = live.outputs(), live.loss().loss
        for name, rows in outputs.items():
            # A banned token's logit may be -inf.
            require(
                all(row.max().isfinite() if "logits" in name else row.isfinite().all() for row in rows),
                f"{name} is not finite",
            )
        loss.backward()
        for name, weight in probe.model.parts[subject.kind].named_parameters():
            require(weight.grad is None or weight.grad.isfinite().all(), f"the gradient of {name} is not finite")


@check(cause="torch.arange or the like without device=x.device, or a tensor kept as an attribute instead of a buffer.")
def device(subject: Subject) -> None:
    """Every tensor is made on the device of the inputs, or moves with the module."""
    for model in subject.models():
        probe = Probe.of(subject, model.cpu())  # on a real GPU, every other check tries the same
        with _PretendGpu(model.parts[subject.kind]):
            probe.outputs()


class _PretendGpu(TorchFunctionMode):
    """Follows the tensors that would have stayed on the CPU, and objects where one meets any other."""

    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.devices: list[torch.device] = []  # those read from a tensor, rather than written down
        self.stranded: dict[int, tuple[Tensor, str]] = {
            id(value): (value, f"the attribute {name}")
            for module in part.modules()
            for name, value in vars(module).items()
            if isinstance(value, Tensor) and not type(module).__module__.startswith(_LIBRARIES)
        }

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        result, given = func(*args, **kwargs), [*args, *kwargs.values()]
        tensors = list(_tensors(given))
        origins = [self.stranded[id(each)][1] for each in tensors if id(each) in self.stranded]
        if isinstance(result, torch.device) and not origins:
            self.devices.append(result)
        if not isinstance(result, Tensor):
            return result
        places = [
            each for each in given if isinstance(each, torch.device | str) and str(each).startswith(("cpu", "cuda"))
        ]
        follows = any(place is known for place in places for known in self.devices)
        if follows or (name in ("to", "type_as") and len(tensors) == 2 and id(tensors[1]) not in self.stranded):
            return result.clone() if id(result) in self.stranded else result
        if name == "cpu" or places or (name in _FACTORIES and not tensors):
            if where := _caller():
                result = result.clone()
                self.stranded[id(result)] = (result, f"{name}() at {where}")
        elif origins and len(origins) == len(tensors):
            self.stranded[id(result)] = (result, origins[0])
        elif name not in _CROSS_FREELY or id(tensors[0]) in self.stranded:
            for each in tensors:
                if id(each) in self.stranded and each.dim():
                    raise Mismatch(
                        f"a tensor from {self.stranded[id(each)][1]} stays on the CPU, and meets others in {name}"
                    )
        return result


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _caller() -> str | None:
    """Where the call was made, unless in a library, which knows what it keeps on the CPU."""
    frame = sys._getframe(2)
    if frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        return None
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
