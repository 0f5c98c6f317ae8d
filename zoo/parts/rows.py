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
    def visit(value: Any) -> Any:
        if isinstance(value, Tensor):
            return change(value)
        if hasattr(value, method):
            return getattr(value, method)(argument)
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{f.name: visit(getattr(value, f.name)) for f in fields(value) if f.init})
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return type(value)(*map(visit, value))
        if isinstance(value, tuple | list):
            return type(value)(map(visit, value))
        if isinstance(value, dict):
            return {key: visit(item) for key, item in value.items()}
        return value

    return visit(nest)
