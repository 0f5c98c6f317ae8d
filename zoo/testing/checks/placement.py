"""A part runs in half precision and on any device, shown without a GPU."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from zoo.parts.rows import move
from zoo.testing.checks.base import Mismatch, check, require, require_same
from zoo.testing.probe import ROWS, Probe
from zoo.testing.subject import Subject

_FACTORIES = {"arange", "as_tensor", "empty", "eye", "full", "hann_window", "linspace", "logspace", "ones", "rand"}
_FACTORIES |= {"randint", "randn", "randperm", "tensor", "tril_indices", "triu_indices", "zeros"}
_CROSS_FREELY = {"__getitem__", "__setitem__", "copy_", "_pack_padded_sequence", "view_as", "expand_as", "new_tensor"}
_READS = {"item", "tolist", "nonzero", "masked_select", "unique", "_local_scalar_dense", "sym_size"}
_LIBRARIES = ("torch", "torchvision", "transformers", "timm", "peft")


@check(
    gradients=True, cause="an FFT or a root that needs float32, an epsilon that half precision loses, or mixed dtypes."
)
def bfloat16(subject: Subject) -> None:
    """Outputs and gradients are finite under bfloat16 autocast."""
    # On the CPU too: CUDA keeps a Python number in float32 and promotes more operations, which hides such faults.
    for model, place in product(subject.models(frozen=False), dict.fromkeys([torch.device("cpu"), subject.device])):
        probe = Probe.of(subject, model.to(place))
        probe.model.train()
        with torch.autocast(model.device.type, dtype=torch.bfloat16):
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


@check(
    when=lambda subject: subject.device.type != "cpu",
    cause="a kernel that differs there, or a tensor that was left behind on the CPU.",
)
def agreement(subject: Subject) -> None:
    """On the device, outputs are the CPU's; and the loss under bfloat16 is within a tenth of that in float32."""
    for model in subject.models():
        here = Probe.of(subject, model.cpu())
        outputs, loss = here.outputs(), float(here.loss().loss)
        there = Probe.of(subject, model.to(subject.device))
        require_same(outputs, move(there.outputs(), torch.device("cpu")), f"on {subject.device}")
        with torch.autocast(subject.device.type, dtype=torch.bfloat16):
            half = float(there.loss().loss)
        require(abs(half - loss) <= 0.1 * abs(loss), f"a loss of {half:.4g} in bfloat16, and {loss:.4g} in float32")


@check(
    "text",
    "fusion",
    "head",
    when=lambda subject: subject.traits.static,
    cause="item(), tolist(), Tokens.lengths, indexing by a mask, or an `if` on a tensor's value.",
)
def static(subject: Subject) -> None:
    """Batches that are padded to one bucket share one compiled graph, and give their unpadded losses."""
    model, graphs = next(subject.models()), []

    def backend(graph: torch.fx.GraphModule, inputs: Any) -> Any:
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    loss = torch.compile(Probe.loss, backend=backend, fullgraph=True, dynamic=False)
    for rows in (ROWS, (1, 2, 4, 7)):
        probe = Probe.of(subject, model, rows)
        count = max(probe.regions.mask.shape[1], 8)
        regions = replace(
            probe.regions,
            features=F.pad(probe.regions.features, (0, 0, 0, count - probe.regions.mask.shape[1])),
            boxes=F.pad(probe.regions.boxes, (0, 0, 0, count - probe.regions.mask.shape[1])),
            mask=F.pad(probe.regions.mask, (0, count - probe.regions.mask.shape[1])),
        )
        answer = probe.targets.tokens and probe.targets.tokens.bucketed(12, 40, 36)
        question, targets = probe.question.bucketed(28, 28 * len(rows), 36), replace(probe.targets, tokens=answer)
        plain = probe.loss()  # first, since a library may set itself up on its first call
        padded = loss(replace(probe, regions=regions, question=question, targets=targets))
        require_same({"the loss": list(plain.totals)}, {"the loss": list(padded.totals)}, "in a bucket")
    reads = {getattr(node.target, "__name__", node.target) for node in graphs[0].graph.nodes} & _READS
    require(not reads, f"it calls {', '.join(sorted(reads))}")
    require(len(graphs) == 1, "a second batch of the same shapes was compiled again")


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
