"""Where the cache lives, and what it holds. Nothing here imports torch."""

import os
import shutil
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from zoo.files import read_record

FORMAT = 1
RECORD = "encoder.json"


def cache_root() -> Path:
    return Path(os.environ.get("ZOO_CACHE") or user_cache_path("vqa-zoo")).expanduser() / "features"


def contents(*, clear: bool = False) -> list[dict[str, Any]]:
    """Each encoder's entries and bytes. Clearing spares other files: ZOO_CACHE may be a folder of the user's."""
    found = []
    for record in sorted(cache_root().glob(f"{'[0-9a-f]' * 32}/{RECORD}")):
        files = list(record.parent.glob("*/[!.]*.safetensors"))
        entries = sum(int(file.stem.partition("-")[2] or 1) for file in files)  # a shard's name has its count
        size = sum(file.stat().st_size for file in files)
        found.append({"encoder": read_record(record, FORMAT)["encoder"], "entries": entries, "bytes": size})
        if clear:
            shutil.rmtree(record.parent)
    return found
