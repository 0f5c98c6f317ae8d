"""`zoo.load`: from a folder, a hub id or a trained recipe to a model."""

import os
import re
from pathlib import Path

import torch

from zoo.catalog import lookup
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError, suggest
from zoo.files import PathLike
from zoo.model.building import build
from zoo.model.model import Model
from zoo.network.assembly import assemble
from zoo.network.blueprint import Blueprint, Choice
from zoo.network.devices import pick_device
from zoo.network.tensors import digest, tensors_of
from zoo.parts.part import Wiring
from zoo.storage import hub, weights
from zoo.storage.manifest import SEEN, WEIGHTS, Manifest, model_folder, previous


def load(source: PathLike, *, device: str | torch.device = "auto") -> Model:
    """Open a saved model's folder, a run's folder (its best checkpoint), a hub id or a trained recipe."""
    path, text = Path(source).expanduser(), str(source)
    target = pick_device(device)
    if os.path.exists(path) or os.path.exists(previous(path)):  # noqa: PTH110 - a long name is no error here
        return _load_folder(model_folder(path)).to(target)
    if recipes := lookup.claims("recipe", text.partition("(")[0]):
        if not any(recipe.trained for recipe in recipes):
            raise ZooError(f"The recipe {text!r} comes untrained. Train it with `zoo train`, or use zoo.build.")
        return build(text, device=target)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text) and not path.parent.exists():
        return _load_folder(model_folder(hub.download(text))).to(target)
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


def _load_folder(folder: Path) -> Model:
    manifest = Manifest.read(folder)
    recipe = next(iter(lookup.claims("recipe", manifest.recipe or "")), None)
    blueprint = Blueprint(**{kind: part.choice(kind) for kind, part in manifest.parts.items()}, recipe=recipe)

    def start(choice: Choice) -> Wiring:
        return manifest.parts[choice.entry.kind].wiring(folder / choice.entry.kind, manifest.tiny)

    try:
        model = Model(blueprint, assemble(blueprint, start))
        if (folder / SEEN).exists():
            model.seen = TrainingSummary.model_validate_json((folder / SEEN).read_bytes())
    except (OSError, ValueError) as error:
        raise ZooError(f"The saved model in {folder} is incomplete or damaged: {error}") from error
    for kind, reference in manifest.references.items():
        if digest(model.parts[kind]) != reference.digest:
            raise ZooError(f"The pretrained {kind} weights are not those that {folder} was trained with.")
    path = folder / WEIGHTS
    weights.fill(tensors_of(model, without=manifest.references), weights.read_tensors(path), path)
    model.trained, model.max_tokens = manifest.trained, manifest.max_tokens
    model.inherited = {kind for kind, part in manifest.parts.items() if part.pretrained}
    model.origin = {kind: manifest.digest for kind in manifest.parts if kind not in manifest.references}
    return model
