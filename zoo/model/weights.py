"""A module's tensors: listing, hashing, writing and strictly reading them."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from zoo.errors import ZooError


def tensors_of(module: nn.Module, *, without: Collection[str] = ()) -> dict[str, Tensor]:
    """The state, less the named children. A tied tensor appears once, under its first name."""
    first: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if name.partition(".")[0] not in without:
            first.setdefault(id(tensor), (name, tensor.detach()))
    return dict(first.values())


def digest(module: nn.Module, *, without: Collection[str] = ()) -> str:
    hasher = hashlib.sha256()
    for name, tensor in tensors_of(module, without=without).items():
        hasher.update(f"{name}{tuple(tensor.shape)}".encode())
        hasher.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()


def write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    try:
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, path)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise ZooError(f"Cannot read the weights in {path}: {error}") from error


def fill(targets: Mapping[str, Tensor], stored: Mapping[str, Tensor], source: Path) -> None:
    """Copy `stored` into `targets`. Their names and shapes must agree exactly."""
    faults = [f"{name} is missing" for name in targets if name not in stored]
    faults += [f"{name} is unexpected" for name in stored if name not in targets]
    faults += [
        f"{name} is {list(stored[name].shape)}, not {list(target.shape)}"
        for name, target in targets.items()
        if name in stored and stored[name].shape != target.shape
    ]
    if faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise ZooError(f"The weights in {source} do not fit the model: {'; '.join(faults[:5])}{more}.")
    for name, target in targets.items():
        target.copy_(stored[name])
