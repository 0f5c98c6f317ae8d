"""`start_from`: slots of saved models, as the start of a new one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from zoo.catalog.entry import SLOTS
from zoo.errors import ZooError, suggest
from zoo.files import PathLike, as_path
from zoo.model.model import Model
from zoo.model.opening import open_folder
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice
from zoo.network.tensors import digest, tensors_of
from zoo.parts.image import ImageEncoder
from zoo.parts.part import Part, Wiring
from zoo.parts.quantised import bits_of, expand, packed_for
from zoo.progress import say
from zoo.storage.manifest import Manifest, model_folder
from zoo.storage.provenance import samples

_STANDARDISERS = {"image": "region_standardiser", "text": "pooled_standardiser"}


class Starts:
    """Each saved model is opened as `zoo.load` opens it, so its weights and references are checked in the same way."""

    def __init__(self, paths: Mapping[str, PathLike], blueprint: Blueprint, tiny: bool) -> None:
        if unknown := [slot for slot in paths if slot not in SLOTS]:
            raise ZooError(f"There is no slot {unknown[0]!r} to start from. {suggest(unknown[0], SLOTS)}")
        self.folders = {slot: model_folder(as_path(path)).resolve() for slot, path in paths.items()}
        self.manifests = {folder: Manifest.read(folder) for folder in set(self.folders.values())}
        for slot, folder in self.folders.items():
            blueprint = blueprint.having(_continuing(getattr(blueprint, slot), self.manifests[folder], folder, tiny))
        self.blueprint = blueprint
        with torch.random.fork_rng(devices=[]):
            self.models = {folder: open_folder(folder) for folder in self.manifests}
        self._image: ImageEncoder | None = None
        self._as_built: dict[str, tuple[torch.Size, Tensor]] = {}
        self._afresh: set[str] = set()

    def wiring(self, slot: str) -> Wiring | None:
        """Return where this slot's files come from, if it starts from a saved model."""
        if (folder := self.folders.get(slot)) is None:
            return None
        saved, image = self.models[folder], self._image
        wiring = self.manifests[folder].parts[slot].wiring(folder / slot, saved.head.wiring.tiny)
        same_regions = image is None or (image.source, image.width) == (saved.image.source, saved.image.width)
        return replace(wiring, saved=saved.parts[slot].wiring.saved) if same_regions else wiring

    def fill(self, part: Part) -> None:
        """Load a part as soon as it is built, since a later one may copy its weights."""
        if isinstance(part, ImageEncoder):
            self._image = part
        if (folder := self.folders.get(part.kind)) is None:
            return
        self._as_built |= {f"{part.kind}.{name}": each for name, each in samples(part).items()}
        saved, own = self.models[folder].parts[part.kind], tensors_of(part)
        if bits_of(saved) != bits_of(part):
            expand(saved)
        given = packed_for(part, saved.weights_for(part))
        unfilled = [name for name in own if name not in given or given[name].shape != own[name].shape]
        if afresh := self._fresh(part, saved, unfilled) if unfilled else []:
            self._afresh.add(part.kind)
            say(f"The {part.kind} starts from {folder}. These fit a new neighbour, and start afresh: {_few(afresh)}.")
        if unused := sorted(given.keys() - part.state_dict().keys()):
            say(f"The {part.kind} starts from {folder}, and has no place for these: {_few(unused)}.")
        part.keep_in_float32(name for name, tensor in given.items() if tensor.dtype == torch.float32)
        for name, tensor in tensors_of(part).items():
            if name not in unfilled:
                if part.revision and not tensor.equal(given[name].to(tensor)):
                    part.revision = None  # the hub no longer has its weights
                tensor.copy_(given[name])

    def finish(self, model: Model) -> None:
        """Hand on what the saved models hold outside their parts."""
        model.provenance.built |= self._as_built  # a saved model's weights count as changed, as after `zoo.load`
        for slot, folder in self.folders.items():
            model.origin[slot] = self.manifests[folder].digest
            model.inherited |= self.models[folder].inherited & {slot}
        if "fusion" in self.folders and model.blueprint.fusion.traits.connects:
            saved = self.models[self.folders["fusion"]]
            if _ends(saved) != _ends(model):
                say(f"The connector was trained in {saved.name}. Between other parts it has to be aligned anew.")
        for slot, name in _STANDARDISERS.items():
            if (own := getattr(model, name)) is not None and (supplier := self._supplier(model, slot)) is not None:
                own.load_state_dict(getattr(supplier, name).state_dict())
        if "text" in self.folders:
            model.prompt = self.models[self.folders["text"]].prompt
        if "head" in self.folders:
            model.max_tokens = self.models[self.folders["head"]].max_tokens
        if len(self.folders) == len(SLOTS) and len(self.models) == 1 and not self._afresh:
            (saved,) = self.models.values()
            model.trained, model.seen, model.repertoire = saved.trained, saved.seen, saved.repertoire

    def _fresh(self, part: Part, saved: Part, unfilled: list[str]) -> list[str]:
        """Return those of `unfilled` that stay random. Refuse unless a new neighbour explains each of them."""
        folder, own = self.folders[part.kind], tensors_of(part)
        with torch.device("meta"):
            among_old = tensors_of(type(part)(part.spec, replace(saved.wiring, pretrained=False)))
        if faults := [name for name in unfilled if name in among_old and among_old[name].shape == own[name].shape]:
            raise ZooError(
                f"The {part.kind} in {folder} has no weights that fit {_few(faults)}. Give this one the options that "
                f"it has there: {getattr(self.models[folder].blueprint, part.kind)}."
            )
        released = set(part.pretrained_parameters()) if part.kind in self.models[folder].inherited else set()
        lost = [name for name, weight in part.named_parameters() if name in unfilled and weight in released]
        if lost and not part.wiring.pretrained:
            raise ZooError(
                f"Here the {part.kind} needs pretrained weights that {folder} does not hold: {_few(lost)}. "
                f"Keep the neighbours that it had in {self.models[folder].name}, or leave out start_from.{part.kind}."
            )
        if len(unfilled) == len(own) and not self.blueprint.image.traits.blind:
            raise ZooError(f"None of the {part.kind} weights in {folder} has the shape that this model needs.")
        return [name for name in unfilled if name not in lost]

    def _supplier(self, model: Model, slot: str) -> Model | None:
        """Find a saved model that standardised this very part: it started from it, or has its options and weights."""
        part = model.parts[slot]
        candidates = [self.models[self.folders[slot]]] if slot in self.folders else self.models.values()
        for saved in candidates:
            theirs, own = (getattr(each, _STANDARDISERS[slot]) for each in (saved, model))
            if theirs is None or slot in self._afresh or next(theirs.buffers()).shape != next(own.buffers()).shape:
                continue
            if slot in self.folders or (
                saved.parts[slot].spec == part.spec and digest(saved.parts[slot]) == digest(part)
            ):
                return saved
        return None


def _ends(model: Model) -> list[object]:
    """Return what a connector's weights are fitted to: each tower's layer, and the language model."""
    members = (*model.blueprint.image.members, model.blueprint.text)
    return [getattr(each.spec, key, None) for each in members for key in ("model", "layer")]


def _continuing(choice: Choice, manifest: Manifest, folder: Path, tiny: bool) -> Choice:
    """Check that the saved part can start this one. A `model` that is left out becomes the saved part's."""
    slot = choice.entry.kind
    saved = manifest.parts[slot].choice(slot)
    refusal = (
        f"The {slot} of {folder} is a {'tiny ' * manifest.tiny}{saved.entry.name}, which cannot start this {choice}."
    )
    if manifest.tiny != tiny or len(saved.members) != len(choice.members):
        raise ZooError(refusal)
    return Choice.joining([_like_saved(*pair, refusal) for pair in zip(choice.members, saved.members, strict=True)])


def _like_saved(choice: Choice, saved: Choice, refusal: str) -> Choice:
    source, same_word = getattr(saved.spec, "model", None), saved.entry == choice.entry
    same_model = same_word or source == getattr(choice.spec, "model", None)
    if saved.part_class is not choice.part_class or not same_model:
        raise ZooError(refusal)
    if same_word and "model" in saved.options and "model" not in choice.options:
        options = {"model": saved.options["model"], **choice.options}
        return replace(choice, spec=choice.spec.model_copy(update={"model": source}), options=options)
    return choice


def _few(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
