"""`zoo.build`: from a name to a model."""

from collections.abc import Mapping

import torch

from zoo.catalog.entry import SLOTS
from zoo.errors import ZooError, suggest
from zoo.files import PathLike, as_path
from zoo.model.model import Model
from zoo.network.assembly import assemble
from zoo.network.blueprint import Blueprint, Choice
from zoo.network.compatibility import require_compatible
from zoo.network.devices import pick_device
from zoo.network.tensors import tensors_of
from zoo.parts.part import Wiring
from zoo.progress import say
from zoo.storage.manifest import WEIGHTS, Manifest, model_folder
from zoo.storage.weights import read_tensors


def build(
    name: str,
    *,
    pretrained: bool = True,
    tiny: bool = False,
    device: str | torch.device = "auto",
    start_from: Mapping[str, PathLike] | None = None,
) -> Model:
    """Combine four parts, or follow a recipe.

    Args:
        name: Such as "vgg11+gpt2+coattn(heads=2)+genhead", or "vggpt2".
        pretrained: Start from pretrained weights. A part's own `pretrained` option wins.
        tiny: Build every part's tiny form, which has random weights and downloads nothing.
        device: "auto" picks CUDA, MPS or the CPU.
        start_from: For some slots, a saved model or run whose weights and vocabulary the part starts from.
    """
    blueprint = Blueprint.of(name)
    require_compatible(blueprint)
    target = pick_device(device)
    checkpoints = {slot: _InitCheckpoint(blueprint, slot, path, tiny) for slot, path in (start_from or {}).items()}
    if tiny:
        blueprint = blueprint.tiny()

    def start(choice: Choice) -> Wiring:
        if choice.entry.kind in checkpoints:
            return checkpoints[choice.entry.kind].wiring()
        wanted = pretrained if choice.spec.pretrained is None else choice.spec.pretrained
        return Wiring(tiny=tiny, pretrained=wanted and not tiny)

    model = Model(blueprint, assemble(blueprint, start))
    for checkpoint in checkpoints.values():
        checkpoint.load_into(model)
    model.trained = model.inherited == set(SLOTS) and blueprint.comes_trained
    return model.to(target)


def outline(name: str, *, tiny: bool = False) -> Model:
    """The model's shapes alone. It fetches configurations and tokenizers, but no weights, and holds none."""
    blueprint = Blueprint.of(name)
    require_compatible(blueprint)
    blueprint = blueprint.tiny() if tiny else blueprint
    with torch.device("meta"):
        return Model(blueprint, assemble(blueprint, lambda choice: Wiring(tiny=tiny)))


class _InitCheckpoint:
    """One slot of a saved model, as the start of a new one."""

    def __init__(self, blueprint: Blueprint, slot: str, path: PathLike, tiny: bool) -> None:
        if slot not in SLOTS:
            raise ZooError(f"There is no slot {slot!r} to start from. {suggest(slot, SLOTS)}")
        self.slot, self.folder = slot, model_folder(as_path(path))
        self.manifest = Manifest.read(self.folder)
        self.stored = self.manifest.parts[slot]
        choice: Choice = getattr(blueprint, slot)
        if self.stored.choice(slot).part_class is not choice.part_class or self.manifest.tiny != tiny:
            form = "tiny " if self.manifest.tiny else ""
            raise ZooError(f"The {slot} of {path} is a {form}{self.stored.word}, which cannot start this {choice}.")

    def wiring(self) -> Wiring:
        return self.stored.wiring(self.folder / self.slot, self.manifest.tiny)

    def load_into(self, model: Model) -> None:
        model.origin[self.slot] = self.manifest.digest
        if self.stored.pretrained:
            model.inherited.add(self.slot)
        stored = read_tensors(self.folder / WEIGHTS, self.manifest.digest)
        if self.stored.borrowed and not any(name.startswith(f"{self.slot}.") for name in stored):
            return
        fresh = []
        for name, tensor in (own := tensors_of(model.parts[self.slot])).items():
            given = stored.get(f"{self.slot}.{name}")
            if given is not None and given.shape == tensor.shape:
                tensor.copy_(given)
            elif given is not None or not self.stored.borrowed:
                fresh.append(name)
        if own and len(fresh) == len(own):
            raise ZooError(f"None of the {self.slot} weights in {self.folder} has the shape that this model needs.")
        if fresh:
            say(f"The {self.slot} starts from {self.folder}, but for what does not fit: {', '.join(fresh)}.")
