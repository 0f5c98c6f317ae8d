"""Writing weights, and reading them strictly."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from zoo.errors import ZooError
from zoo.network.tensors import digest_of


def write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    metadata = {"order": json.dumps(list(tensors))}  # safetensors sorts them, and their digest depends on the order
    try:
        path.touch()
        mode = path.stat().st_mode
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, path, metadata)
    except SafetensorError as error:
        raise OSError(str(error)) from error
    if path.stat().st_mode != mode:  # safetensors ignores the umask
        path.chmod(mode)


def read_tensors(path: Path, digest: str | None = None) -> dict[str, Tensor]:
    """Read a safetensors file, after verifying it against `digest` if one is given."""
    if digest is not None:
        verify(path, digest)
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - it is no dict


def verify(path: Path, digest: str, *, order: Iterable[str] | None = None) -> None:
    """Raise `ZooError` if the file's tensors do not match `digest`.

    An older file does not record the order of its tensors, and is checked only if `order` gives that.
    """
    with _opened(path) as file:
        recorded = (file.metadata() or {}).get("order")
        names = json.loads(recorded) if recorded else order
        if names is not None and digest_of({name: file.get_tensor(name) for name in names}) != digest:
            raise ZooError(f"The weights in {path} are damaged: they are not those that were saved. Copy them again.")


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


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (OSError, SafetensorError, ValueError, TypeError) as error:
        raise ZooError(f"Cannot read the weights in {path}: {error}") from error
