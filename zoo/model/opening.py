"""Rebuilding a model from its folder."""

from pathlib import Path

from zoo.catalog import lookup
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError
from zoo.inputs.prompts import PLAIN
from zoo.model.model import Model
from zoo.network.assembly import assemble
from zoo.network.blueprint import Blueprint, Choice
from zoo.network.tensors import digest, tensors_of
from zoo.parts.part import Wiring
from zoo.storage import weights
from zoo.storage.manifest import SEEN, WEIGHTS, Manifest


def open_folder(folder: Path) -> Model:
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
    # A chat model that was trained with no prompt has learnt to answer without one.
    model.prompt = manifest.prompt or (PLAIN if model.chat and model.seen else None)
    model.calibration = manifest.calibration
    model.inherited = {kind for kind, part in manifest.parts.items() if part.pretrained}
    model.origin = {kind: manifest.digest for kind in manifest.parts if kind not in manifest.references}
    return model
