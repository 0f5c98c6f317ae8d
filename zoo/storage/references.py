"""Pretrained weights that are stored by revision and digest, beneath the few that train."""

import warnings
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.inputs.fingerprint import is_fixed
from zoo.network.network import Network
from zoo.network.tensors import digest_of, tensors_of
from zoo.parts.as_loaded import still_as_loaded
from zoo.parts.memory import HOST, bytes_of, fits
from zoo.parts.part import Part
from zoo.parts.quantised import SCALES
from zoo.storage.manifest import Reference


def fixed_tensors(part: Part) -> dict[str, Tensor]:
    """Return the part's tensors that came from the hub and that training leaves alone."""
    if part.revision and is_fixed(part):
        return tensors_of(part)
    if part.base_revision:
        return {name: weight.detach() for name, weight in part.named_parameters() if not weight.requires_grad}
    return {}


def base_of(part: Part) -> set[str] | None:
    """Name the fixed tensors that can be fetched from the hub again, or return None if the part must be stored whole.

    Its weights may have been changed in memory, or drawn at random. A large network has checksums from when it was
    loaded. Any other part is built once more in RAM to find out, if there is room.
    """
    if not (fixed := fixed_tensors(part)):
        return None
    if (unchanged := still_as_loaded(part, fixed)) is not None:
        return unchanged
    if not fits(bytes_of(tensors_of(part).values()), HOST):
        return None
    try:
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
            torch.default_generator.seed()
            wiring = replace(part.wiring, revision=part.revision or part.base_revision, device=HOST)
            fresh = tensors_of(type(part)(part.spec, wiring))
    except ZooError:
        return None
    if _shapes(fresh) != _shapes(tensors_of(part)):
        return None
    return {name for name, each in fixed.items() if each.dtype == fresh[name].dtype and each.cpu().equal(fresh[name])}


class Sources:
    """Hashes a network's fixed tensors. Large ones take seconds, so one run keeps one of these."""

    def __init__(self, network: Network) -> None:
        self._parts = network.parts
        self._known: dict[tuple[str, ...], str] = {}

    def digests(self) -> dict[str, str]:
        """Return the digest of each slot's fixed tensors, where it has any."""
        fixed = {slot: tensors for slot, part in self._parts.items() if (tensors := fixed_tensors(part))}
        with ThreadPoolExecutor() as pool:
            return dict(zip(fixed, pool.map(self._digest, fixed, fixed.values()), strict=True))

    def reference(self, slot: str, base: Collection[str]) -> Reference:
        part = self._parts[slot]
        tensors = {name: tensor for name, tensor in tensors_of(part).items() if name in base}
        return Reference(revision=str(part.revision or part.base_revision), digest=self._digest(slot, tensors))

    def _digest(self, slot: str, tensors: Mapping[str, Tensor]) -> str:
        if (key := (slot, *tensors)) not in self._known:
            self._known[key] = source_digest(tensors)
        return self._known[key]


def source_digest(tensors: Mapping[str, Tensor]) -> str:
    """Hash pretrained tensors. Quantised ones count by their scales, since a device may round a code its own way."""
    return digest_of({name: tensor for name, tensor in tensors.items() if name + SCALES not in tensors})


def stored_tensors(network: Network, bases: Mapping[str, Collection[str]]) -> dict[str, Tensor]:
    """Return the tensors to store: all except those that `bases` names for each slot."""
    own = {
        f"{slot}.{name}": tensor
        for slot, base in bases.items()
        for name, tensor in tensors_of(network.parts[slot]).items()
        if name not in base
    }
    return tensors_of(network, without=bases) | own


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
