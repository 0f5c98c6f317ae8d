"""Listing and hashing a module's tensors."""

import hashlib
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn


def tensors_of(module: nn.Module, *, without: Collection[str] = ()) -> dict[str, Tensor]:
    """The state, less the named children. A tied tensor appears once, under its first name."""
    first: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if name.partition(".")[0] not in without:
            first.setdefault(id(tensor), (name, tensor.detach()))
    return dict(first.values())


def untied(state: dict[str, Any]) -> dict[str, Any]:
    """Replaces each later mention of a tensor with a copy."""
    first: dict[int, str] = {}
    for name, tensor in state.items():
        if isinstance(tensor, Tensor) and first.setdefault(tensor.data_ptr(), name) != name:
            state[name] = tensor.clone()
    return state


def digest(module: nn.Module) -> str:
    return digest_of(tensors_of(module))


def digest_of(tensors: Mapping[str, Tensor]) -> str:
    """Hash the tensors' names, shapes and bytes, in order."""
    hasher = hashlib.sha256()
    for name, tensor in tensors.items():
        hasher.update(f"{name}{tuple(tensor.shape)}".encode())
        hasher.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()
