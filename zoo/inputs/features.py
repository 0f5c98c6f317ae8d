"""The one owner of where a photo's features come from: the encoder, the disk or memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import torch
from torch.utils.data import get_worker_info

from zoo.inputs.feature_cache import BATCH_BYTES, FeatureCache
from zoo.inputs.fingerprint import is_fixed
from zoo.inputs.threads import helper_threads
from zoo.network.batch import ResidentRows
from zoo.network.network import Network
from zoo.parts.memory import free_bytes
from zoo.parts.photo import Photo
from zoo.parts.regions import Regions
from zoo.parts.rows import move

_SLAB = 256
_RESIDENT_ON_CPU = 2**29


def content_digests(photos: Iterable[Photo]) -> dict[str, str]:
    """Each photo's digest, by its key."""
    return {key: photo.digest() for key, photo in {photo.key: photo for photo in photos}.items()}


class FeatureSource:
    """Lives as long as its model, so that the encoder is fingerprinted again only when it changes."""

    def __init__(self) -> None:
        self.cache: FeatureCache | None = None
        self.budget: int | None = None

    def hold_in_memory(self, megabytes: float) -> None:
        """From now on, keep only the latest photos' features, and nothing on disk."""
        self.cache, self.budget = None, int(megabytes * 1e6)

    @contextmanager
    def held_in_memory(self, megabytes: float) -> Iterator[None]:
        before = self.cache, self.budget
        self.hold_in_memory(megabytes)
        try:
            yield
        finally:
            self.cache, self.budget = before

    def feed(self, network: Network, photos: Sequence[Photo], digests: Mapping[str, str] | None = None) -> "PhotoFeed":
        """A frozen encoder's features are in the cache when this returns."""
        if not (is_fixed(network.image) and network.blueprint.image.traits.needs_pixels):
            return PhotoFeed(network, photos, None, {})
        digests = digests or content_digests(photos)
        wanted = {digests[photo.key]: photo for photo in photos}
        if get_worker_info() and network.device.type != "cpu":
            # A DataLoader's worker cannot use the device, so it leaves new photos to the network.
            complete = self.cache is not None and not self.cache.missing(wanted)
            return PhotoFeed(network, photos, self.cache if complete else None, digests)
        if self.cache is None or not self.cache.is_current(network.image):
            self.cache = FeatureCache(network.image, str(network.blueprint.image), network.device, self.budget)
        self.cache.fill(wanted, network.device)
        return PhotoFeed(network, photos, self.cache, digests)


class PhotoFeed:
    """Some photos, batch by batch: as cached regions, or else as the encoder's inputs."""

    def __init__(
        self, network: Network, photos: Sequence[Photo], cache: FeatureCache | None, digests: Mapping[str, str]
    ) -> None:
        self.encoder, self.device, self.cache, self.digests = network.image, network.device, cache, digests
        self.photos = list({photo.key: photo for photo in photos}.values())
        self.places = {photo.key: place for place, photo in enumerate(self.photos)}
        self.resident: Regions | None = None

    def fetch(self, photos: Sequence[Photo]) -> Regions | ResidentRows | list[Any]:
        if self.resident is not None:
            rows = ResidentRows(self.resident, torch.tensor([self.places[photo.key] for photo in photos]))
            return rows.moved(self.device) if self.device.type == "cpu" else rows
        if self.cache is not None:
            return self.cache.read([(self.digests[photo.key], photo) for photo in photos], self.device)
        if not self.encoder.traits_of(self.encoder.spec).needs_pixels:
            return [self.encoder.preprocess(photo) for photo in photos]
        with helper_threads() as pool:
            return list(pool.map(self.encoder.preprocess, photos))

    def keep_on_device(self, budget: int | None = None) -> None:
        """Hold all the features on the device, if they take under `budget` bytes and all have one shape."""
        if self.cache is None or not self.photos:
            return
        if budget is None:
            budget = free_bytes(self.device) // 3
            budget = budget if self.device.type == "cuda" else min(budget, _RESIDENT_ON_CPU)
        photos, slabs = self.photos, list[Regions]()
        largest = max(self.cache.store.size(self.digests[photo.key]) for photo in photos)
        if largest * len(photos) > budget:
            return
        size = min(_SLAB, 1 + BATCH_BYTES // max(1, largest))
        for start in range(0, len(photos), size):
            slab = cast(Regions, self.fetch(photos[start : start + size]))
            first = slabs[0] if slabs else slab
            alike = slab.mask.shape[1] == first.mask.shape[1] and slab.grid == first.grid and not slab.extras
            if slab.features[0].nbytes * len(photos) > budget or not alike:
                return
            slabs.append(move(slab, self.device))
        features, mask, boxes = map(torch.cat, zip(*((s.features, s.mask, s.boxes) for s in slabs), strict=True))
        self.resident = replace(slabs[0], features=features, mask=mask, boxes=boxes)
