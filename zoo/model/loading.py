"""`zoo.load`: from a folder, a hub id or a trained recipe to a model."""

import os
import re

import torch

from zoo.catalog import lookup
from zoo.errors import ZooError, suggest
from zoo.files import PathLike, as_path
from zoo.model.building import build
from zoo.model.model import Model
from zoo.model.opening import open_folder
from zoo.network.devices import pick_device
from zoo.storage import hub
from zoo.storage.manifest import model_folder, previous


def load(source: PathLike, *, device: str | torch.device = "auto") -> Model:
    """Open a saved model's folder, a run's folder (its best checkpoint), a hub id or a trained recipe."""
    path, text = as_path(source), str(source)
    target = pick_device(device)
    if os.path.exists(path) or os.path.exists(previous(path)):  # noqa: PTH110 - a long name is no error here
        return open_folder(model_folder(path)).to(target)
    if recipes := lookup.claims("recipe", text.partition("(")[0]):
        if not any(recipe.trained for recipe in recipes):
            raise ZooError(f"The recipe {text!r} comes untrained. Train it with `zoo train`, or use zoo.build.")
        return build(text, device=target)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text) and not path.parent.exists():
        return open_folder(model_folder(hub.download(text))).to(target)
    trained = [lookup.label(entry) for entry in lookup.entries("recipe") if entry.trained]
    hint = f" For a trained recipe: {suggest(text, trained)}" if trained else ""
    raise ZooError(
        f"{text!r} is no folder, hub id or trained recipe. To make a model from a name, use zoo.build.{hint}"
    )


def load_or_build(source: PathLike, *, device: str | torch.device = "auto") -> Model:
    """For commands, where one argument may be a stored model or a name."""
    return build(str(source), device=device) if is_name(source) else load(source, device=device)


def is_name(source: PathLike) -> bool:
    """Whether this is a recipe or parts joined by plus signs, rather than a folder or a hub id."""
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110 - a long name is no error here
        return False
    return "+" in source or source.rstrip().endswith(")") or re.fullmatch(r"[^/\\]+", source) is not None
