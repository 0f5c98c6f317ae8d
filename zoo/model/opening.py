"""Rebuilding a model from its folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from zoo.catalog import lookup
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError, first_line
from zoo.inputs.prompts import PLAIN
from zoo.model.model import Model
from zoo.network.assembly import anchored, assemble
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice
from zoo.network.tensors import tensors_of
from zoo.parts.memory import HOST, needed_bytes, require_free
from zoo.parts.part import Wiring
from zoo.storage import weights
from zoo.storage.ledger import reading
from zoo.storage.limits import Budget, check_files, named_paths
from zoo.storage.manifest import SEEN, WEIGHTS, Manifest
from zoo.storage.references import Sources, stored_tensors


def placed(model: Model, device: torch.device) -> Model:
    """Move a model to `device`, or refuse if the weights that are not there yet do not fit."""
    require_free(needed_bytes(model, device), device, model.name, "Choose smaller parts, or the device cpu.")
    return model.to(device)


def open_folder(folder: Path, device: torch.device = HOST) -> Model:
    with reading(folder) as source:
        manifest = Manifest.read(source)
        stored = {
            manifest.renamed.get(name, name): each for name, each in weights.read_tensors(source / WEIGHTS).items()
        }
        try:
            model = _assemble(manifest, source, stored, device)
            if (source / SEEN).is_file():
                model.seen = TrainingSummary.model_validate_json((source / SEEN).read_bytes())
        except ZooError:
            raise
        except Exception as error:  # a part and its libraries may raise anything on nonsense in their files
            raise ZooError(f"The saved model in {folder} is incomplete or damaged. {first_line(error)}") from error
        bases = {
            slot: {name for name in tensors_of(model.parts[slot]) if f"{slot}.{name}" not in stored}
            for slot in manifest.references
        }
        for slot, reference in manifest.references.items():
            if Sources(model).reference(slot, bases[slot]).digest != reference.digest:
                raise ZooError(f"The pretrained {slot} weights are not those that {folder} was trained with.")
        targets = stored_tensors(model, bases)
        weights.fill(targets, stored, source / WEIGHTS)
        in_file = {new: old for old, new in manifest.renamed.items()}
        weights.verify(source / WEIGHTS, manifest.digest, order=[in_file.get(name, name) for name in targets])
    model.trained, model.max_tokens = manifest.trained, manifest.max_tokens
    # A chat model that was trained with no prompt has learnt to answer without one.
    model.prompt = manifest.prompt or (PLAIN if model.chat and model.seen else None)
    model.calibrations, model.lettered = manifest.calibrations, manifest.lettered and model.chat
    model.repertoire = manifest.repertoire
    model.inherited = {slot for slot, part in manifest.parts.items() if part.pretrained}
    own = {name.partition(".")[0] for name in stored}
    model.origin = {slot: manifest.digest for slot in manifest.parts if slot in own or slot not in bases}
    return placed(model, device)


def _assemble(manifest: Manifest, folder: Path, stored: Mapping[str, Tensor], device: torch.device) -> Model:
    recipe = next(iter(lookup.claims("recipe", manifest.recipe or "")), None)
    blueprint = Blueprint(**{slot: part.choice(slot) for slot, part in manifest.parts.items()}, recipe=recipe)
    blueprint = anchored(blueprint)
    budget = Budget(stored.values())

    def start(choice: Choice) -> Wiring:
        slot = choice.entry.kind
        part = manifest.parts[slot]
        # A part from the hub is as large as the hub's model, which the folder cannot say.
        budget.applies = not (part.borrowed and all("model" in each.spec for each in part.towers or [part]))
        if part.borrowed and (paths := named_paths(choice)):
            raise ValueError(f"its {slot} is to come from the hub, and names {paths[0]} on this machine")
        check_files(folder / slot)
        saved = {name.partition(".")[2]: each.dtype for name, each in stored.items() if name.startswith(f"{slot}.")}
        return replace(part.wiring(folder / slot, manifest.tiny), saved=saved, device=device)

    with budget:
        parts = assemble(blueprint, start)
    return Model(blueprint, parts)
