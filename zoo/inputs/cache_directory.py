"""Where the cache lives, what it holds, and how large it may grow. Nothing here imports torch."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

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
        sizes = _sizes(folder)
        entries = sum(int(name.partition("-")[2] or 1) for name in sizes)  # a shard's name has its count
        found.append({"encoder": encoder_of(folder), "entries": entries, "bytes": sum(sizes.values())})
        if clear:
            shutil.rmtree(folder, ignore_errors=True)  # a run may be writing there
    if clear:
        with suppress(OSError):
            cache_file().unlink()
    return found


def encoder_of(folder: Path) -> str:
    try:
        return str(read_record(folder / RECORD)["encoder"])
    except (ZooError, KeyError):  # cleared while a run was writing
        return "unknown"


def make_room(needed: int, keep: Path) -> None:
    """Evict whole encoders, the longest unused first, to stay under ZOO_CACHE_GB. One used in the last day stays."""
    try:
        limit = float(os.environ.get("ZOO_CACHE_GB", _LIMIT_GB)) * 1e9
    except ValueError as error:
        raise ZooError(f"ZOO_CACHE_GB must be a number, not {os.environ['ZOO_CACHE_GB']!r}.") from error
    sizes = {folder: sum(_sizes(folder).values()) for folder in _folders()}
    excess = sum(sizes.values()) + needed - limit
    for folder in sorted(sizes, key=_last_used):
        if excess > 0 and folder != keep and time.time() - _last_used(folder) > _IN_USE_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
            excess -= sizes[folder]


def _folders() -> list[Path]:
    return sorted(cache_root().glob("[0-9a-f]" * 32))


def _sizes(folder: Path) -> dict[str, int]:
    sizes = {}
    with suppress(OSError):  # cleared meanwhile
        for file in folder.glob("*/[!.]*"):
            sizes[file.stem] = file.stat().st_size
    return sizes


def _last_used(folder: Path) -> float:
    try:
        return (folder / RECORD).stat().st_mtime
    except OSError:
        return 0.0
