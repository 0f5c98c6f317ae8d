"""The many forms that a photo takes in a record: a name, pixels, base64, or a tag in the question."""

import base64
import re
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath
from typing import Any

import zoo
from zoo_plugins.formats.cells import as_text, unpacked

MAX_BASE64 = 50_000_000
# A data URL, or how JPEG, PNG, GIF, WebP, BMP, TIFF and AVIF or HEIC begin in base64.
_BASE64 = re.compile(
    r"data:[\w/+.-]*;base64,"
    r"|(?=(?:/9j/|iVBORw0K|R0lGOD|UklGR|Qk[0-3]|SUkq|TU0A|AAAA..Z0eXA)[A-Za-z0-9+/\s]{32}[A-Za-z0-9+/=\s]*+$)"
)
_TAG = re.compile(r"(?:Picture \d+: ?)?<img>([^<>]*)</img>", re.IGNORECASE)
_MARKER = re.compile(
    r"[ \n]?(?:<Img><ImageHere></Img>|(?:Picture \d+: ?)?<img>[^<>]*</img>"
    r"|<\|?(?:image(?:[ _]?\d+|_pad|_placeholder|here)?|vision_start|vision_end|start_of_image)\|?>)",
    re.IGNORECASE,
)


def photos_in(cells: Iterable[Any]) -> list[Any]:
    """One cell for each photo, from cells that may be blank or hold lists."""
    found: list[Any] = []
    for cell in cells:
        cell = unpacked(cell, listed=False) if isinstance(cell, str) or getattr(cell, "ndim", 0) == 1 else cell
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
    return source.photo(cell, id=id if isinstance(cell, bytes) else None)


def is_base64(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_BASE64.match(cell[:200]))


def stem_of(name: Any) -> str:
    return PureWindowsPath(name).stem if isinstance(name, str) else ""


def tagged_photos(text: str) -> list[str]:
    """The names in Qwen-VL's `<img>a.jpg</img>`."""
    return _TAG.findall(text)


def without_markers(text: str) -> str:
    """A question without the placeholders, such as `<image>`, that tell a chat model where the photo goes."""
    return _MARKER.sub("", text).strip() if "<" in text else text


def _decoded(text: str) -> bytes:
    if len(text) > MAX_BASE64:
        raise zoo.ZooError(f"The photo in base64 is over the limit of {MAX_BASE64:,} characters.")
    try:
        return base64.b64decode(text + "==")  # some writers leave the padding out
    except ValueError as error:
        raise zoo.ZooError("The photo's base64 is cut short or damaged.") from error
