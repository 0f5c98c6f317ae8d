"""Where the feature cache lives, and what it holds. Nothing here imports torch."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from zoo.files import read_record

FORMAT = 1
RECORD = "encoder.json"


@dataclass(frozen=True, kw_only=True)
class Shelf:
    """The features of one encoder, with one set of weights and one preprocessing."""

    encoder: str
    folder: Path
    entries: int
    """Photos, or for a text model questions."""
    bytes: int


def cache_folder() -> Path:
    return Path(os.environ.get("ZOO_CACHE") or user_cache_path("vqa-zoo")).expanduser() / "features"


def shelves() -> list[Shelf]:
    found = []
    for record in sorted(cache_folder().glob(f"*/{RECORD}")):
        if re.fullmatch("[0-9a-f]{32}", record.parent.name):
            sizes = [file.stat().st_size for file in record.parent.glob("*/*.safetensors")]
            encoder = read_record(record, FORMAT)["encoder"]
            found.append(Shelf(encoder=encoder, folder=record.parent, entries=len(sizes), bytes=sum(sizes)))
    return found


def clear() -> list[Shelf]:
    """Delete the shelves and nothing else, since ZOO_CACHE may point into a folder with other files."""
    removed = shelves()
    for shelf in removed:
        shutil.rmtree(shelf.folder)
    return removed
