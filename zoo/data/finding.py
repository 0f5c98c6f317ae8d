"""Finding a photo's file from its name in a data file, which may have been written on another computer."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from zoo.parts.pdf import page_suffix
from zoo.parts.photo import Photo

_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".heic", ".heif", ".dcm"}
_PADDED = re.compile(r"0+([0-9]+)|.*_(?=[0-9]{12}$)0*([0-9]+)")  # 00042, and COCO_val2014_000000000042


class PhotoFinder:
    """Looks under `images` if it is given, and otherwise in `home` and its folder `images`."""

    def __init__(self, home: Path, images: Path | None) -> None:
        self._roots = [str(images)] if images else [str(home), str(home / "images")]
        self._moved = images is not None
        self._listings: dict[str, dict[str, list[str]]] = {}
        self._folders: dict[tuple[str, ...], list[str]] = {}
        self._shortened: dict[str, tuple[str, ...]] = {}

    def expected(self, name: str) -> Path:
        """Return the path at which a missing photo should have been."""
        return Path(self._roots[0], name.replace("\\", "/"))

    def find(self, name: str) -> Path | None:
        name = name.replace("\\", "/")
        if name.startswith("~/"):
            name = f"{Path.home()}{name[1:]}"
        absolute = name.startswith("/") or name[1:3] == ":/" or "://" in name
        if absolute and os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            return Path(name)
        steps = tuple([step for step in name.split("/") if step not in ("", ".")])
        # Unless the user has said where the photos went, a file of the same name elsewhere may be another photo.
        for dropped in range(min(len(steps), 50) if self._moved else int(not absolute)):
            for found in self._matches(steps[dropped:]):
                if os.path.isfile(found) and (not dropped or self._is_first_claim(found, steps)):  # noqa: PTH113
                    return Path(found)
        return None

    def _is_first_claim(self, found: str, steps: tuple[str, ...]) -> bool:
        """Say whether no other path was shortened to this file: cats/1.jpg and dogs/1.jpg cannot both be 1.jpg."""
        first = self._shortened.setdefault(found, steps)
        return all(a.lower() == b.lower() for a, b in zip(first[-2::-1], steps[-2::-1], strict=False))

    def _matches(self, steps: tuple[str, ...]) -> list[str]:
        """List what these steps lead to from each root. The way to a folder is followed once for all its photos."""
        if not steps:
            return []
        if (way := steps[:-1]) not in self._folders:
            places = self._roots
            for step in way:
                places = self._children(places, step)
            self._folders[way] = places
        return self._children(self._folders[way], steps[-1])

    def _children(self, folders: list[str], name: str) -> list[str]:
        return [found for folder in folders if (found := self._child(folder, name))] if folders else []

    def _child(self, folder: str, name: str) -> str | None:
        """Find the entry with this name, or else the only one that differs by letter case, a suffix or padding."""
        if name == "..":
            return f"{folder}/.."
        if folder not in self._listings:
            self._listings[folder] = _listing(folder)
        if not (listing := self._listings[folder]):
            return None
        near = listing.get(folded := _folded(name)) or listing.get(f"/{folded}", [])
        if name in near:
            return f"{folder}/{name}"
        return f"{folder}/{near[0]}" if len(near) == 1 else None


def tell_namesakes_apart(photos: Iterable[Photo]) -> None:
    """Add folders to the ids of photos that share a file name, as scan1/a, since an absent photo has only its id."""
    namesakes: dict[str, list[tuple[Photo, Path]]] = {}
    for photo in photos:
        if isinstance(photo.source, Path):
            namesakes.setdefault(photo.id, []).append((photo, photo.source))
    for group in (group for group in namesakes.values() if len(group) > 1):
        for depth in range(2, max(len(path.parts) for _, path in group) + 1):
            ids = ["/".join((*path.parts[-depth:-1], path.stem)) for _, path in group]
            if len(set(ids)) == len(ids):
                break
        else:  # some differ only by their suffix
            ids = ["/".join(path.parts[-2:]) for _, path in group]
        for (photo, path), id in zip(group, ids, strict=True):
            if not os.path.isfile(path):  # noqa: PTH113
                photo.id = id + page_suffix(photo.page)


def _listing(folder: str) -> dict[str, list[str]]:
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except (OSError, ValueError):
        return {}
    listing: dict[str, list[str]] = {}
    for name in names:
        folded = _folded(name)
        listing.setdefault(folded, []).append(name)
        stem, dot, suffix = folded.rpartition(".")
        if dot + suffix in _SUFFIXES:
            listing.setdefault(stem, []).append(name)
            if padded := _PADDED.fullmatch(stem):  # under a key that no name can have, so that it comes second
                listing.setdefault(f"/{padded[1] or padded[2]}", []).append(name)
        elif suffix == "pdf":  # second too, since a scan often lies beside the PDF that it was made from
            listing.setdefault(f"/{stem}", []).append(name)
    return listing


def _folded(name: str) -> str:
    return normalize("NFC", name).lower()
