"""Finding the copies of a photo: the same file, the same pixels, or the same picture re-encoded or resized."""

import base64
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from zoo.data import likeness
from zoo.data.photo_cache import PhotoCache, photo_cache
from zoo.errors import ZooError
from zoo.parts.photo import Photo
from zoo.progress import progress_bar

_THREADS = min(8, os.cpu_count() or 1)
_MISTAKES = 2
"""How many look-alikes a photo is compared with in vain. It keeps the work linear where all the photos look alike."""


def copy_groups(photos: Sequence[Photo]) -> list[int]:
    """Number the photos in order of first appearance, giving copies of one photo the same number.

    Which photos are together does not depend on their order. One that cannot be read is known by its `key` alone.
    """
    places, contents = _read(photos)
    groups, _ = _group(contents)
    numbers: dict[int | str, int] = {}
    return [
        numbers.setdefault(photo.key if place is None else groups[place], len(numbers))
        for photo, place in zip(photos, places, strict=True)
    ]


def fingerprint(photo: Photo) -> str | None:
    """Return a short text without spaces by which `matching` knows the photo's copies, or None if it is unreadable."""
    return fingerprints([photo])[0]


def fingerprints(photos: Sequence[Photo]) -> list[str | None]:
    """Return each photo's `fingerprint`, faster than one at a time."""
    places, contents = _read(photos)
    return [None if place is None else base64.b85encode(contents[place].sketch).decode() for place in places]


def matching(photos: Sequence[Photo], fingerprints: Iterable[str]) -> list[bool]:
    """Say of each photo whether it is a copy of one that gave any of the fingerprints. Other texts match nothing.

    A fingerprint cannot tell apart photos that differ only in fine detail, such as one form filled in twice.
    So a photo with such a look-alike among `photos` matches only by its exact pixels.
    """
    places, contents = _read(photos)
    groups, ambiguous = _group(contents)
    ours, theirs = _table(each.sketch for each in contents), _table(map(_decoded, sorted(set(fingerprints))))
    both = np.concatenate([ours, theirs])
    alike = likeness.alike_pairs(both, sides=np.arange(len(both)) < len(ours))[:, 0]
    exact = np.flatnonzero(np.isin(ours["pixels"], theirs["pixels"]))
    matched = {groups[place] for place in (set(alike.tolist()) - ambiguous).union(exact.tolist())}
    return [place is not None and groups[place] in matched for place in places]


class _Content(NamedTuple):
    digest: str
    photo: Photo
    sketch: bytes


def _read(photos: Sequence[Photo]) -> tuple[list[int | None], list[_Content]]:
    """Sketch each different content once. Return each photo's place among them, if it has one, and the contents."""
    digests = [_digest(photo) for photo in photos]
    distinct = {digest: photo for digest, photo in zip(digests, photos, strict=True) if digest}
    if not distinct:
        return [None] * len(photos), []
    with photo_cache() as cache:
        sketches = {digest: cache.get(digest) for digest in sorted(distinct)}
        new = [digest for digest, sketch in sketches.items() if sketch is None]
        bar = progress_bar("Looking for copies", len(new), show=len(new) > 100)
        with bar as advance, ThreadPoolExecutor(_THREADS) as pool:
            for digest, sketch in zip(new, pool.map(_sketch, map(distinct.__getitem__, new)), strict=True):
                if sketch:
                    sketches[digest] = sketch
                    cache.put(digest, sketch)
                advance(1)
    contents = [_Content(digest, distinct[digest], sketch) for digest, sketch in sketches.items() if sketch]
    places = {content.digest: place for place, content in enumerate(contents)}
    return [places.get(digest) for digest in digests], contents


def _group(contents: list[_Content]) -> tuple[list[int], set[int]]:
    """Return each content's group, and the contents whose sketches are like those of another group."""
    if not contents:
        return [], set()
    sketches = _table(content.sketch for content in contents)
    pairs, groups, mistakes = likeness.alike_pairs(sketches), _Groups(sketches["area"].tolist()), [0] * len(contents)
    groups.join_equal(dict(enumerate(sketches["pixels"].tolist())))
    with photo_cache() as cache:
        for a, b in zip(pairs[:, 0].data, pairs[:, 1].data, strict=True):  # a list could take gigabytes
            if mistakes[a] >= _MISTAKES or mistakes[b] >= _MISTAKES or groups.largest(a) == groups.largest(b):
                continue
            # Comparing each group's largest photo keeps a blurred copy from linking two that differ.
            one, other = sorted(map(groups.largest, (a, b)))
            if _look_the_same(contents[one], contents[other], cache):
                groups.join(a, b)
            else:
                mistakes[a] += 1
                mistakes[b] += 1
        found = np.array(groups.all())
        ambiguous = set(np.unique(pairs[found[pairs[:, 0]] != found[pairs[:, 1]]]).tolist())
        # Where likeness settles nothing, the same pixels still do, though one file was only previewed.
        unsettled = ambiguous.union(np.flatnonzero(~likeness.has_detail(sketches)).tolist())
        groups.join_equal({place: _whole_pixels(contents[place], cache) for place in sorted(unsettled)})
    return groups.all(), ambiguous


class _Groups:
    """A union-find forest, in which each group's root is its largest photo."""

    def __init__(self, areas: list[int]) -> None:
        self._areas, self._parents = areas, list(range(len(areas)))

    def largest(self, place: int) -> int:
        while (parent := self._parents[place]) != place:
            self._parents[place], place = self._parents[parent], parent
        return place

    def all(self) -> list[int]:
        return [self.largest(place) for place in range(len(self._parents))]

    def join(self, a: int, b: int) -> None:
        lesser, greater = sorted(map(self.largest, (a, b)), key=lambda place: (self._areas[place], place))
        self._parents[lesser] = greater

    def join_equal(self, values: dict[int, int]) -> None:
        first: dict[int, int] = {}
        for place, value in values.items():
            self.join(place, first.setdefault(value, place))


def _digest(photo: Photo) -> str:
    """Hash the photo's content, or return nothing if it has none. Asking first is faster than failing."""
    if photo.exists():
        with suppress(ZooError):
            return photo.digest()
    return ""


def _sketch(photo: Photo) -> bytes | None:
    with suppress(ZooError):
        return likeness.sketch(photo)
    return None


def _look_the_same(a: _Content, b: _Content, cache: PhotoCache) -> bool:
    with suppress(ZooError):
        return any(cache.get_or_compute(a.digest + b.digest, lambda: bytes([likeness.look_the_same(a.photo, b.photo)])))
    return False


def _whole_pixels(content: _Content, cache: PhotoCache) -> int:
    (sketch,) = _table([content.sketch])
    if sketch["reduced"]:
        with suppress(ZooError):
            whole = cache.get_or_compute(f"{content.digest} whole", lambda: likeness.pixel_hash(content.photo.image()))
            return int.from_bytes(whole, "little")
    return int(sketch["pixels"])


def _table(sketches: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(sketches), likeness.SKETCH)


def _decoded(fingerprint: str) -> bytes:
    with suppress(ValueError):
        if len(sketch := base64.b85decode(fingerprint)) == likeness.SKETCH.itemsize:
            return sketch
    return b""
