"""`zoo.load`: from a folder, a hub id or a trained recipe to a model."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download

from zoo.catalog import lookup
from zoo.catalog.grammar import Term
from zoo.catalog.predictors import open_predictor, predictor_entry
from zoo.errors import ZooError, suggest
from zoo.files import PathLike, as_path
from zoo.inference.predictor import as_predictor
from zoo.migrations import displaced
from zoo.model.building import build
from zoo.model.model import Model
from zoo.model.opening import open_folder
from zoo.network.blueprint import Blueprint
from zoo.network.devices import pick_device
from zoo.parts.checkpoint import Checkpoint
from zoo.parts.part import Wiring
from zoo.parts.peft_adapters import ADAPTER_CONFIG
from zoo.storage import hub
from zoo.storage.manifest import MANIFEST, model_folder

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?:@[\w./-]+)?")
_CONFIG = "config.json"


def load(source: PathLike, *, device: str | torch.device = "auto") -> Model | Any:
    """Load a model from a saved model's folder, a run's folder (its best epoch), a hub id or a trained recipe.

    A folder or a hub id may also hold a model in transformers' layout, or a PEFT adapter. An id may end
    in `@revision`. A predictor's name, such as "openai(url=...,model=...)", gives that `Predictor` instead.

    Loading runs no code from the folder. It refuses options that describe a far larger model than the stored weights
    (eight times as many, and 200 million more), and configurations that name files elsewhere on this machine.
    """
    if (predictor := open_predictor(source)) is not None:
        return predictor
    path, text = as_path(source), str(source)
    target = pick_device(device)
    if name := recipe_for(text):
        return build(name, device=target)
    if os.path.exists(path) or os.path.exists(displaced(path)):  # noqa: PTH110 - a long name is no error here
        return open_folder(model_folder(path), target)
    if recipes := lookup.claims("recipe", text.partition("(")[0]):
        if not any(recipe.trained for recipe in recipes):
            raise ZooError(f"The recipe {text!r} comes untrained. Train it with `zoo train`, or use zoo.build.")
        return build(text, device=target)
    if _is_hub_id(text):
        return open_folder(model_folder(hub.download(text)), target)
    with suppress(ZooError):
        name = text if Blueprint.of(text).comes_trained else None
    if name:
        return build(name, device=target)
    trained = [lookup.label(entry) for entry in lookup.entries("recipe") if entry.trained]
    hint = f" For a trained recipe: {suggest(text, trained)}" if trained else ""
    raise ZooError(
        f"{text!r} is no folder, hub id or trained recipe. To make a model from a name, use zoo.build.{hint}"
    )


def recipe_for(source: str) -> str | None:
    """The name that opens a folder or a hub id in transformers' or PEFT's layout; None for anything else."""
    config = file_of(source, _CONFIG)
    if config is None and file_of(source, ADAPTER_CONFIG):
        config = Checkpoint(source, Wiring()).file(_CONFIG)
    if config is None or (config.parent / MANIFEST).exists():
        return None
    try:
        kind = json.loads(config.read_bytes())["model_type"]
    except (OSError, ValueError, KeyError, TypeError):  # some other program's
        return None
    recipes = lookup.entries("recipe")
    recipe = next((each for wanted in (kind, "*") for each in recipes if wanted in each.opens), None)
    return None if recipe is None else str(Term(lookup.label(recipe), {"model": source}))


def file_of(source: str, name: str) -> Path | None:
    """Return the file of this name in a folder or a hub repository, if it can be had."""
    if not _is_hub_id(source):
        return path if os.path.isfile(path := as_path(source) / name) else None  # noqa: PTH113
    repository, _, revision = source.partition("@")
    try:
        return Path(hf_hub_download(repository, name, revision=revision or None))
    except Exception:  # it is tried as one of the zoo's own next, which says why it cannot be had
        return None


def _is_hub_id(text: str) -> bool:
    return bool(_HUB_ID.fullmatch(text)) and not os.path.exists(text.partition("/")[0])  # noqa: PTH110


def load_or_build(source: PathLike, *, device: str | torch.device = "auto") -> Model:
    """For commands, where one argument may be a stored model or a name."""
    return build(str(source), device=device) if is_name(source) else load(source, device=device)


def load_to_ask(source: PathLike, *, device: str | torch.device = "auto") -> Model | Any:
    """Do as `load_or_build` does, for a command that only asks questions, and so takes a predictor too."""
    return as_predictor(load(source)) if predictor_entry(source) else load_or_build(source, device=device)


def is_name(source: PathLike) -> bool:
    """Whether this is a recipe or parts joined by plus signs, rather than a folder or a hub id."""
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110 - a long name is no error here
        return False
    return "+" in source or source.rstrip().endswith(")") or re.fullmatch(r"[^/\\]+", source) is not None
