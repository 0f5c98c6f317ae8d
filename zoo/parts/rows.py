"""Applying one operation to every tensor in a nest of records, tuples, lists and dicts."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

Nest = TypeVar("Nest")


def select_rows(nest: Nest, rows: Tensor) -> Nest:
    """Index the first (batch) dimension of every tensor in a nested structure by `rows`, which may repeat.

    An object with a `select_rows(rows)` method of its own is asked instead; anything else is kept as it is.
    """
    return cast(Nest, _walk(nest, lambda tensor: tensor.index_select(0, rows), "select_rows", rows))


def move(nest: Nest, device: torch.device) -> Nest:
    return cast(Nest, _walk(nest, lambda tensor: to_device(tensor, device), "moved", device))


def tensors_in(nest: Any) -> list[Tensor]:
    """List the tensors of a nested structure, in order."""
    found: list[Tensor] = []
    _walk(nest, found.append, "", None)
    return found


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda" and tensor.device.type == "cpu":
        # A copy from pageable memory would wait for the GPU's queue to drain.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _walk(nest: Any, change: Callable[[Tensor], Any], method: str, argument: Any) -> Any:
    # A closure that called itself would be a cycle, and keep large tensors alive until the next collection.
    def visit(value: Any) -> Any:
        return _walk(value, change, method, argument)

    if isinstance(nest, Tensor):
        return change(nest)
    if hasattr(nest, method):
        return getattr(nest, method)(argument)
    if is_dataclass(nest) and not isinstance(nest, type):
        return replace(nest, **{f.name: visit(getattr(nest, f.name)) for f in fields(nest) if f.init})
    if isinstance(nest, tuple) and hasattr(nest, "_fields"):
        return type(nest)(*map(visit, nest))
    if isinstance(nest, tuple | list):
        return type(nest)(map(visit, nest))
    if isinstance(nest, dict):
        return {key: visit(item) for key, item in nest.items()}
    return nest
