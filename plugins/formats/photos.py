"""The many forms that a photo takes in a record: a name, a list of names, pixels or base64."""

import base64
import re
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import unquote

import zoo
from zoo_plugins.formats.cells import as_text, spells_list, unpacked

MAX_BASE64 = 50_000_000
# A data URL, or how JPEG, PNG, GIF, WebP, BMP, TIFF, PDF and AVIF or HEIC begin in base64.
_BASE64 = re.compile(
    r"data:[\w/+.-]*;base64,"
    r"|(?=(?:/9j/|iVBORw0K|R0lGOD|UklGR|Qk[0-3]|SUkq|TU0A|JVBERi0|AAAA..Z0eXA)[A-Za-z0-9+/\s]{32}[A-Za-z0-9+/=\s]*+$)"
)
_LABEL_STUDIO = re.compile(r"/data/(?:upload/\d+/[0-9a-f]{8}-|local-files/\?d=)")
_COCO = re.compile(r"COCO_([a-z]+\d{4})_")
"""COCO names a photo after its split, and keeps it in a folder of that name."""
_SUFFIX = r"\.(?:jpe?g|png|webp|bmp|gif|tiff?|avif|hei[cf]|dcm|pdf(?:#page=\d+)?)"
_AFTER_NAME = re.compile(rf"({_SUFFIX})[\s,;|]+", re.IGNORECASE)
_IS_NAME = re.compile(rf"{_SUFFIX}$", re.IGNORECASE)

File = tuple[zoo.Photo, ...]
"""One photo, or a PDF's pages."""


def files_in(cells: Iterable[Any], source: zoo.Source, *, id: str = "", listed: bool = False) -> list[File]:
    """Find all that these cells name or hold. `id` is for a lone photo without a name.

    In a column that is known to be `listed`, names need no suffix to be told apart.
    """
    items = [item for cell in photos_in(cells) for item in _names(cell, source, listed)]
    return [source.pages(photo_of(item, source, id if id and len(items) == 1 else None)) for item in items]


def _names(cell: Any, source: zoo.Source, listed: bool) -> list[Any]:
    """Divide a text such as `a.jpg; b.jpg` or `[a.jpg, b.jpg]`, unless it is one file's name."""
    if not isinstance(cell, str) or is_base64(cell):
        return [cell]
    if bracketed := (text := cell.strip())[0] + text[-1] == "[]":
        text = text[1:-1]
    marked = _AFTER_NAME.sub("\\1\0", text)
    names = [name.strip() for name in re.split("[\0\n,;|]" if listed or bracketed else "\0", marked) if name.strip()]
    if not names or names == [cell]:
        return names
    if not (listed or bracketed or ("\0" in marked and _IS_NAME.search(names[-1]))):
        return [cell]
    found = [photo_of(name, source).exists() for name in names]
    # Under --images, the whole text may lead to the last of its files, by dropping what look like folders.
    if all(found) and re.search(r"[/\\]", "".join(names[1:])):
        return names
    whole = photo_of(cell, source)
    return [cell] if whole.exists() and PureWindowsPath(names[0]).name in str(whole) else names


def photos_in(cells: Iterable[Any]) -> list[Any]:
    """One cell for each photo, from cells that may be blank or hold lists."""
    found: list[Any] = []
    for cell in cells:
        cell = unpacked(cell) if spells_list(cell) or getattr(cell, "ndim", 0) == 1 else cell
        found += cell if isinstance(cell, list | tuple) else [cell]
    return [cell for cell in found if not (cell is None or isinstance(cell, str | float)) or as_text(cell)]


def photo_of(cell: Any, source: zoo.Source, id: str | None = None) -> zoo.Photo:
    """From a name, a number, pixels, base64, or a record of bytes and a path. `id` is for a photo without a name."""
    if isinstance(cell, Mapping):
        if cell.get("bytes"):
            return source.photo(cell["bytes"], id=stem_of(cell.get("path")) or id)
        cell = cell.get("path") or cell.get("url")
    if cell is None or isinstance(cell, str | int | float):
        cell = as_text(cell).removeprefix("file://")
        if not cell:
            raise zoo.ZooError("No photo is named.")
        if start := _BASE64.match(cell):
            cell = _decoded(cell[start.end() :])
        elif stored := _LABEL_STUDIO.match(cell):
            return source.photo(cell, unquote(cell[stored.end() :]))
        elif split := _COCO.match(cell):
            return source.photo(cell, f"{split[1]}/{cell}")
    return source.photo(cell, id=id if isinstance(cell, bytes) else None)


def is_base64(cell: Any) -> bool:
    """Say whether a cell spells a photo in base64, or a list of such."""
    return isinstance(cell, str) and bool(_BASE64.match(re.split("['\"]", cell[:200].lstrip("['\" "))[0]))


def stem_of(name: Any) -> str:
    return PureWindowsPath(name).stem if isinstance(name, str) else ""


def _decoded(text: str) -> bytes:
    if len(text) > MAX_BASE64:
        raise zoo.ZooError(f"The photo in base64 is over the limit of {MAX_BASE64:,} characters.")
    try:
        return base64.b64decode(text + "==")  # some writers leave the padding out
    except ValueError as error:
        raise zoo.ZooError("The photo's base64 is cut short or damaged.") from error
