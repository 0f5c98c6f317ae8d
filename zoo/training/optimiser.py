"""One step of learning: the gradient of some batches, over any number of processes, and the update."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.model.batches import Batch
from zoo.model.devices import autocast, pick_dtype
from zoo.model.model import Model
from zoo.model.products import fast_products
from zoo.model.text_cache import TextCache
from zoo.training.compiling import CompiledLayers
from zoo.training.dropout import quick_dropout
from zoo.training.settings import Settings

_OPTIMISERS: dict[str, Any] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "adamax": torch.optim.Adamax,
    "rmsprop": torch.optim.RMSprop,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}


class Optimiser:
    """However a step's rows are split into batches and processes, its gradient is that of their mean loss."""

    def __init__(
        self, model: Model, settings: Settings, accelerator: Accelerator, text_cache: TextCache | None
    ) -> None:
        self.settings, self.accelerator = settings, accelerator
        eager_cpu = model.device.type == "cpu" and not settings.compile
        self.dropout = partial(quick_dropout, model) if eager_cpu else nullcontext
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        if not self.weights:
            raise ZooError(f"Every weight of {model.name} is frozen, so there is nothing to train.")
        self.inner = _OPTIMISERS[settings.optimizer](_groups(model, self.weights, settings))
        half = pick_dtype(model.device, settings.precision) == torch.float16
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=half)
        self.losses: Any = _Losses(model, settings, text_cache)
        if accelerator.num_processes > 1:
            self.losses = accelerator.prepare_model(self.losses)

    def step(self, batches: Sequence[Batch], rate_factor: float, *, idle: bool = False) -> tuple[Tensor, Tensor]:
        """Returns each row's summed loss, and the step's mean. Nothing here waits for the device.

        An idle process has no rows of its own in this step: it runs a batch only to keep pace with the others.
        """
        totals, terms = [], []
        for batch in batches:
            with self.dropout(), nullcontext() if batch is batches[-1] else self.accelerator.no_sync(self.losses):
                row_totals, row_counts = (each * (not idle) for each in self.losses(batch))
                self.scaler.scale(row_totals.sum() / self.settings.rows_per_step).backward()
            totals.append(row_totals.detach())
            terms.append(row_counts.sum())
        rows = torch.cat(totals)
        total, count = self.accelerator.reduce(torch.stack([rows.sum(), torch.stack(terms).sum().float()]), "sum")
        self.scaler.unscale_(self.inner)
        self._rescale(self.settings.rows_per_step * self.accelerator.num_processes / count)
        for group in self.inner.param_groups:
            group["lr"] = group["peak"] * rate_factor
        self.scaler.step(self.inner)
        self.scaler.update()
        self.inner.zero_grad()
        return rows, total / count

    def state(self) -> dict[str, Any]:
        return {"optimiser": self.inner.state_dict(), "scaler": self.scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    def _rescale(self, factor: Tensor) -> None:
        """Turn the summed gradient into the mean and clip it, in one pass."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        if self.settings.clip is not None:
            norm = nn.utils.get_total_norm(gradients) * factor
            factor = factor * (self.settings.clip / (norm + 1e-6)).clamp(max=1)
        torch._foreach_mul_(gradients, factor)


class _Losses(nn.Module):
    """The model's loss as plain tensors, which is what wrappers for several processes can trace."""

    def __init__(self, model: Model, settings: Settings, text_cache: TextCache | None) -> None:
        super().__init__()
        self.model, self.precision, self.text_cache = model, settings.precision, text_cache
        self.compiled = CompiledLayers(model) if settings.compile else None

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        route = self.compiled.in_use() if self.compiled else fast_products(self.model.head, self.model.device)
        with autocast(self.model.device, self.precision), route:
            loss = self.model(batch, text_cache=self.text_cache)
        return loss.totals.float(), loss.counts


def _groups(model: Model, weights: list[nn.Parameter], settings: Settings) -> list[dict[str, Any]]:
    pretrained = {id(weight) for kind in model.inherited for weight in model.parts[kind].pretrained_parameters()}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for weight in weights:
        rate = settings.pretrained_lr if id(weight) in pretrained else settings.lr
        groups.setdefault((rate, settings.weight_decay if weight.dim() > 1 else 0.0), []).append(weight)
    return [{"params": each, "lr": rate, "peak": rate, "weight_decay": decay} for (rate, decay), each in groups.items()]
