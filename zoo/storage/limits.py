"""What keeps a saved model, which may be a stranger's, from taking the machine's memory or reading its files."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from zoo.files import as_path
from zoo.network.choice import Choice

_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.eye, torch.arange, torch.rand, torch.randn}
# A part may build layers and drop them, as VGG does its classifier's 124 million weights.
_TIMES, _SPARE_TENSORS, _SPARE_ELEMENTS = 8, 5000, 200_000_000
_MAX_COUNT = 1_000_000


class Budget(TorchFunctionMode):
    """Stops a build, before it allocates, once it has asked for far more than the stored weights could fill."""

    def __init__(self, stored: Collection[Tensor]) -> None:
        super().__init__()
        self.tensors = _TIMES * len(stored) + _SPARE_TENSORS
        self.elements = _TIMES * sum(tensor.numel() for tensor in stored) + _SPARE_ELEMENTS
        self.applies = True

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self.applies and func in _FACTORIES and kwargs.get("out") is None:
            self.tensors -= 1
            self.elements -= func(*args, **{**kwargs, "device": "meta"}).numel()
            if self.tensors < 0 or self.elements < 0:
                raise ValueError("its options describe a far larger model than its weights")
        return func(*args, **kwargs)


def check_files(folder: Path) -> None:
    """Refuse, among one part's files, the settings that transformers would act on before any tensor is made."""
    for path in folder.rglob("*config.json"):
        for key, value in _items(json.loads(path.read_bytes())):
            if key.startswith(("num_", "n_layer")) and isinstance(value, int) and value > _MAX_COUNT:
                raise ValueError(f"{path.name} has {key}={value}")
            names_files = key in ("vocab", "merges", "init_inputs") or key.endswith(("_file", "_files"))
            if names_files and _existing(value if isinstance(value, list) else [value]):
                raise ValueError(f"{path.name} names a file outside the model, as {key}")


def named_paths(choice: Choice) -> list[Path]:
    """List the local files and folders that a part's options name. Defaults and fixed choices are not paths."""
    if choice.towers:
        return [path for tower in choice.towers for path in named_paths(tower)]
    fields, values = type(choice.spec).model_fields, choice.spec.model_dump(mode="json")
    for key in choice.part_class.path_options:  # as typed, so that a run knows its inputs after its project has moved
        if len(both := _existing([choice.options.get(key), values[key]])) == 2 and both[0].samefile(both[1]):
            values[key] = choice.options[key]
    free = [key for key in values if {str, Path} & {fields[key].annotation, *get_args(fields[key].annotation)}]
    return _existing(values[key] for key in free if values[key] != fields[key].default)


def _existing(values: Iterable[Any]) -> list[Path]:
    paths = (as_path(value) for value in values if value and isinstance(value, str))
    return [path for path in paths if os.path.exists(path)]  # noqa: PTH110 - any text may come here


def _items(record: Any) -> Iterator[tuple[str, Any]]:
    for key, value in record.items() if isinstance(record, dict) else ():
        yield key, value
        yield from _items(value)
