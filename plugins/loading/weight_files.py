"""Weights that were released as one PyTorch file."""

import pickle
from collections.abc import Mapping

import torch
from torch import Tensor, nn

import zoo
from zoo_plugins.paths import local_path

_WAY_OUT = "Give `weights` the file as its authors released it, or leave the option out."


def read_weights(file: str) -> dict[str, Tensor]:
    """A state dict, bare or under "state_dict", without the "module." that training on several GPUs adds."""
    try:
        stored = torch.load(local_path(file), map_location="cpu", weights_only=True)
    except OSError as error:
        raise zoo.ZooError(f"Cannot open the weights {file}: {error.strerror or error}. {_WAY_OUT}") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError) as error:
        cause = "it is damaged, or is not a PyTorch file of plain tensors"
        raise zoo.ZooError(f"Cannot read {file}: {cause}. {_WAY_OUT}") from error
    if isinstance(stored, Mapping):
        stored = stored.get("state_dict", stored)
    if not isinstance(stored, Mapping):
        raise zoo.ZooError(f"{file} holds a {type(stored).__name__}, not named weights. {_WAY_OUT}")
    return {str(name).removeprefix("module."): tensor for name, tensor in stored.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def fill(module: nn.Module, tensors: Mapping[str, Tensor], file: str, model: str) -> None:
    """Load every weight of `module`, with none left over."""
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        fault = str(error).partition("\n")[2].strip().partition("\n")[0][:300]
        raise zoo.ZooError(f"{file} does not hold the weights of this {model}. {fault}\n{_WAY_OUT}") from error
