"""Supplying a set of photos to the model, batch by batch, by the cheapest route."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import torch

from zoo.parts.photo import Photo
from zoo.parts.regions import Regions
from zoo.parts.rows import move, to_device

if TYPE_CHECKING:
    from zoo.model.model import Model

_SLAB = 256


def content_digests(photos: Iterable[Photo]) -> dict[str, str]:
    """Each photo's digest, by its key."""
    return {key: photo.digest() for key, photo in {photo.key: photo for photo in photos}.items()}


class PhotoFeed:
    """Gives cached regions for a frozen encoder, and preprocessed inputs for any other."""

    def __init__(self, model: "Model", photos: Sequence[Photo], digests: Mapping[str, str] | None = None) -> None:
        self.encoder, self.device, self.cache = model.image, model.device, model.feature_cache()
        self.photos = {photo.key: photo for photo in photos}
        self.resident: Regions | None = None
        if self.cache is not None:
            self.digests = digests or content_digests(photos)
            self.cache.fill({self.digests[key]: photo for key, photo in self.photos.items()}, self.device)

    def fetch(self, photos: Sequence[Photo]) -> Regions | list[Any]:
        if self.resident is not None:
            rows = to_device(torch.tensor([self.places[photo.key] for photo in photos]), self.device)
            held = self.resident
            return Regions(features=held.features[rows], mask=held.mask[rows], boxes=held.boxes[rows], grid=held.grid)
        if self.cache is not None:
            return self.cache.read([(self.digests[photo.key], photo) for photo in photos], self.device)
        if not self.encoder.traits_of(self.encoder.spec).needs_pixels:
            return [self.encoder.preprocess(photo) for photo in photos]
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.encoder.preprocess, photos))

    def keep_on_device(self, budget: int) -> None:
        """Hold all the features on the device if they take under `budget` bytes, and all have one shape."""
        photos = list(self.photos.values())
        first = self.fetch(photos[:1]) if self.cache is not None else None
        if not isinstance(first, Regions) or first.features.nbytes * len(photos) > budget:
            return
        features, mask, boxes = (
            torch.empty((len(photos), *like.shape[1:]), dtype=like.dtype, device=self.device)
            for like in (first.features, first.mask, first.boxes)
        )
        for start in range(0, len(photos), _SLAB):
            slab = move(self.fetch(photos[start : start + _SLAB]), self.device)
            assert isinstance(slab, Regions)
            if slab.features.shape[1:] != features.shape[1:] or slab.features.dtype != features.dtype:
                return
            rows = slice(start, start + _SLAB)
            features[rows], mask[rows], boxes[rows] = slab.features, slab.mask, slab.boxes
        self.places = {key: place for place, key in enumerate(self.photos)}
        self.resident = Regions(features=features, mask=mask, boxes=boxes, grid=first.grid)
