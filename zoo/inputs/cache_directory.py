"""Where the cache lives, what it holds, and how large it may grow. Nothing here imports torch."""

import os
import shutil
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from zoo.data.photo_cache import cache_file
from zoo.errors import ZooError
from zoo.files import cache_folder, read_record

RECORD = "encoder.json"
_LIMIT_GB = 50
_IN_USE_SECONDS = 24 * 3600


def cache_root() -> Path:
    return cache_folder() / "features"


def contents(*, clear: bool = False) -> list[dict[str, Any]]:
    """Each encoder's entries and bytes. Clearing spares other files: ZOO_CACHE may be a folder of the user's."""
    found = []
    for folder in _folders():
        sizes = {file.stem: size for _, size, file in _entries(folder)}
        entries = sum(int(name.partition("-")[2] or 1) for name in sizes)  # a shard's name has its count
        found.append({"encoder": encoder_of(folder), "entries": entries, "bytes": sum(sizes.values())})
        if clear:
            shutil.rmtree(folder, ignore_errors=True)  # a run may be writing there
    if clear:
        for file in (cache_file(), _tally()):
            with suppress(OSError):
                file.unlink()
    return found


def encoder_of(folder: Path) -> str:
    try:
        return str(read_record(folder / RECORD)["encoder"])
    except (ZooError, KeyError):  # cleared while a run was writing
        return "unknown"


def cache_limit() -> float:
    """Return the most bytes that the cache may hold."""
    with suppress(ValueError):
        if (limit := float(os.environ.get("ZOO_CACHE_GB", _LIMIT_GB))) >= 0:
            return limit * 1e9
    raise ZooError(f"ZOO_CACHE_GB must be a number of at least 0, not {os.environ['ZOO_CACHE_GB']!r}.")


def make_room(needed: int, own: Path, keep: Container[str] | None = None) -> bool:
    """Claim `needed` bytes under ZOO_CACHE_GB for the folder `own`, and say whether they can be had.

    Its entries that `keep` names, by default all, are never evicted. A tally spares small jobs a walk of the cache.
    """
    limit, tally = cache_limit(), _tally()
    try:
        with FileLock(tally.with_suffix(".lock")):
            used = None
            with suppress(FileNotFoundError, ValueError):
                used = int(tally.read_bytes())
            if used is None or used + needed > limit:
                used = _evict(limit - needed, own, keep)
            fits = used + needed <= limit
            tally.write_text(str(used + needed * fits))
    except OSError:  # then the entries cannot be written either, and that is reported
        return True
    return fits


def _evict(room: float, own: Path, keep: Container[str] | None) -> int:
    """Shrink the cache to `room` bytes if it can be, and return its size.

    The encoder that was unused longest goes first. One that was used in the last day loses only its oldest entries,
    and a tenth more than is needed, so that the next job finds room.
    """
    found = {
        folder: _entries(folder) for folder in sorted(_folders(), key=lambda each: (each == own, _last_used(each)))
    }
    used = sum(size for entries in found.values() for _, size, _ in entries)
    found[own] = [each for each in found.get(own, ()) if keep is not None and each[2].stem not in keep]
    if used - sum(size for entries in found.values() for _, size, _ in entries) > room:
        return used  # nothing that could go would help
    for folder, entries in found.items():
        if used <= room:
            break
        if folder != own and time.time() - _last_used(folder) > _IN_USE_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
            used -= sum(size for _, size, _ in entries)
            continue
        for _, size, file in sorted(entries):
            if used > 0.9 * room:
                with suppress(OSError):
                    file.unlink()
                    used -= size
    return used


def _tally() -> Path:
    return cache_root().with_suffix(".bytes")


def _folders() -> list[Path]:
    return sorted(cache_root().glob("[0-9a-f]" * 32))


def _entries(folder: Path) -> list[tuple[float, int, Path]]:
    """List when each entry was written, its bytes and its path."""
    entries = []
    with suppress(OSError):  # cleared meanwhile
        for file in folder.glob("*/[!.]*"):
            about = file.stat()
            entries.append((about.st_mtime, about.st_size, file))
    return entries


def _last_used(folder: Path) -> float:
    try:
        return (folder / RECORD).stat().st_mtime
    except OSError:
        return 0.0
