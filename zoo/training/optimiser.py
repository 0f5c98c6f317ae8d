"""One training step: the gradient of some batches, over any number of processes, and the update."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from zoo.errors import ZooError
from zoo.model.model import Model
from zoo.network.batch import Batch
from zoo.network.devices import autocast, pick_dtype
from zoo.training.compiling import Compiled, compiled, why_eager
from zoo.training.settings import Settings

_OPTIMISERS: dict[str, Any] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "adamax": torch.optim.Adamax,
    "rmsprop": torch.optim.RMSprop,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}


StepLosses = tuple[Tensor, dict[str, Tensor]]
"""Still on the device: each row's total, and the step's mean "loss" with a "loss/NAME" for each named term."""


class Optimiser:
    """However a step's rows are split into batches and processes, its gradient is that of their mean loss."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.settings, self.processes, self.device = settings, PartialState().num_processes, model.device
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        if not self.weights:
            raise ZooError(f"Every weight of {model.name} is frozen, so there is nothing to train.")
        self.copies = _pretrained_copies(model)
        dtypes = {pick_dtype(model.device, settings.precision, model), *(each.dtype for each in model.parameters())}
        half = torch.float16 in dtypes  # gradients pass through frozen weights in their own dtype
        self.autocast = partial(autocast, model.device, settings.precision, model)
        # From torch's usual scale of 2**16, a short run would skip its first steps.
        self.scaler = torch.amp.GradScaler(model.device.type, init_scale=2**10, enabled=half)
        self.static = settings.compile and why_eager(model) is None
        self.keeps_gradients = self.static and settings.accumulate > 1
        traced = self.static and not half  # the scaler asks the host whether to skip a step
        self.inner = _optimiser(_groups(model, self.weights, settings), settings, self.device, traced=traced)
        self.update = (
            partial(compiled(Optimiser._update, self.device, fullgraph=False), self) if traced else self._update
        )
        self.model: Any = Compiled(model) if self.static else model
        if self.processes > 1:
            # A head may leave some of a text model unread, as a classifier does LXMERT's last region layers.
            self.model = DistributedDataParallel(self.model, find_unused_parameters=True)

    def step(self, batches: Sequence[Batch], *, idle: bool = False) -> StepLosses:
        losses, count = self.backward(batches, idle=idle)
        self.apply(count)
        return losses

    def backward(self, batches: Sequence[Batch], *, idle: bool = False) -> tuple[StepLosses, Tensor]:
        """Add up the batches' gradients, and return their losses and the count that `apply` takes. No weight changes.

        An idle process has no rows of its own in this step: it runs a batch only to keep pace with the others.
        """
        rows: dict[str, list[Tensor]] = defaultdict(list)
        allocated = self._allocate_gradients()
        if self.static:
            torch.compiler.cudagraph_mark_step_begin()
        for batch in batches:
            with self.model.no_sync() if self.processes > 1 and batch is not batches[-1] else nullcontext():
                with self.autocast():
                    loss = self.model(batch)
                self.scaler.scale(loss.totals.float().sum() * (not idle) / self.settings.rows_per_step).backward()
            terms = {f"loss/{name}": values for name, values in loss.terms.items()}
            for name, values in {"counts": loss.counts, "loss": loss.totals, **terms}.items():
                rows[name].append(values.detach().float() * (not idle))
        for weight, version in allocated:
            if weight.grad is not None and weight.grad._version == version:
                weight.grad = None  # the loss does not depend on it, so it must not decay either
        count, *sums = reduce(torch.stack([torch.cat(each).sum() for each in rows.values()]), "sum")
        means = {name: total / count for name, total in zip(list(rows)[1:], sums, strict=True)}
        return (torch.cat(rows["loss"]), means), count

    def apply(self, count: Tensor) -> None:
        with self._apply_pretrained_lr_to_slices():
            self.update(self.settings.rows_per_step * self.processes / count)
        self.inner.zero_grad(set_to_none=not self.keeps_gradients)

    def state(self) -> dict[str, Any]:
        return {"optimiser": self.inner.state_dict(), "scaler": self.scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        """The moments alone: the learning rates follow from the settings and the step."""
        self.inner.load_state_dict({**self.inner.state_dict(), "state": state["optimiser"]["state"]})
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    def _allocate_gradients(self) -> list[tuple[nn.Parameter, int]]:
        """Give gradients that outlive a CUDA graph's run memory of their own: the next run reuses the graph's pool."""
        if not self.keeps_gradients or any(weight.grad is not None for weight in self.weights):
            return []
        allocated = []
        for weight in self.weights:
            weight.grad = torch.zeros_like(weight)
            allocated.append((weight, weight.grad._version))
        return allocated

    def _update(self, factor: Tensor) -> None:
        self.scaler.unscale_(self.inner)
        self._rescale(factor)
        self.scaler.step(self.inner)
        self.scaler.update()

    @contextmanager
    def _apply_pretrained_lr_to_slices(self) -> Iterator[None]:
        """A tensor has one learning rate. An update is linear in it, so scaling part of one gives that part another."""
        before = [each.clone() for each in self.copies]
        yield
        for each, old in zip(self.copies, before, strict=True):
            each.lerp_(old, 1 - self.settings.pretrained_lr / self.settings.lr)

    def _rescale(self, factor: Tensor) -> None:
        """Turn the summed gradient into the mean and clip it, in one pass."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        if self.settings.clip is not None:
            norm = nn.utils.get_total_norm(gradients) * factor
            factor = factor * (self.settings.clip / (norm + 1e-6)).clamp(max=1)
        for gradient in gradients:
            gradient.mul_(factor)


def _optimiser(groups: list[dict[str, Any]], settings: Settings, device: torch.device, *, traced: bool) -> Any:
    options = {"fused": True} if settings.optimizer in ("adamw", "adam") and not traced else {}
    if traced:  # a rate that is a number would be compiled in, again at each step
        groups = [group | {"lr": torch.tensor(group["lr"])} for group in groups]
        options = {"capturable": True} if device.type == "cuda" and settings.optimizer != "sgd" else {}
    return _OPTIMISERS[settings.optimizer](groups, **options)


def _pretrained_copies(model: Model) -> list[Tensor]:
    if "text" not in model.inherited:
        return []
    return [view.detach() for part in model.parts.values() for view in part.copied_weights() if view.requires_grad]


def _groups(model: Model, weights: list[nn.Parameter], settings: Settings) -> list[dict[str, Any]]:
    pretrained = {id(weight) for kind in model.inherited for weight in model.parts[kind].pretrained_parameters()}
    groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
    for weight in weights:
        rate = settings.pretrained_lr if id(weight) in pretrained else settings.lr
        groups[rate, settings.weight_decay if weight.dim() > 1 else 0.0].append(weight)
    return [{"params": each, "lr": rate, "weight_decay": decay} for (rate, decay), each in groups.items()]
