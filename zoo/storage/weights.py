"""Writing weights, and reading them strictly."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from zoo.errors import ZooError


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
