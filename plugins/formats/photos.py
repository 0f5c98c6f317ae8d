"""The many forms that a photo takes in a record: a name, pixels, base64, or a tag in the question."""

import base64
import re
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import unquote

import zoo
from zoo_plugins.formats.cells import as_text, spells_list, unpacked

MAX_BASE64 = 50_000_000
# A data URL, or how JPEG, PNG, GIF, WebP, BMP, TIFF and AVIF or HEIC begin in base64.
_BASE64 = re.compile(
    r"data:[\w/+.-]*;base64,"
    r"|(?=(?:/9j/|iVBORw0K|R0lGOD|UklGR|Qk[0-3]|SUkq|TU0A|AAAA..Z0eXA)[A-Za-z0-9+/\s]{32}[A-Za-z0-9+/=\s]*+$)"
)
_TAG = re.compile(r"(?:Picture \d+: ?)?<img>([^<>]*)</img>", re.IGNORECASE)
_LABEL_STUDIO = re.compile(r"/data/(?:upload/\d+/[0-9a-f]{8}-|local-files/\?d=)")
_NUMBERED_MARKER = re.compile(r"<\|?image[ _]?(\d+)\|?>", re.IGNORECASE)
_MARKER = re.compile(
    r"(?:<Img><ImageHere></Img>|(?:Picture \d+: ?)?<img>[^<>]*</img>"
    r"|<\|?(?:image(?:_pad|_placeholder|here)?|vision_start|vision_end|start_of_image)\|?>)+",
    re.IGNORECASE,
)
# A marker is a word of the sentence if a word comes just before it, or punctuation just after.
_WORD_BEFORE, _RUNS_ON = re.compile(r"\w $"), re.compile(r"[?.,;']")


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
    return source.photo(cell, id=id if isinstance(cell, bytes) else None)


def is_base64(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_BASE64.match(cell[:200]))


def stem_of(name: Any) -> str:
    return PureWindowsPath(name).stem if isinstance(name, str) else ""


def tagged_photos(text: str) -> list[str]:
    """The names in Qwen-VL's `<img>a.jpg</img>`."""
    return _TAG.findall(text)


def without_markers(text: str) -> str:
    """Drop the placeholders, such as `<image>`, that stand around a question. One within it becomes `<image 1>`."""
    if "<" not in text:
        return text

    def placed(marker: re.Match[str]) -> str:
        before, after = text[: marker.start()], text[marker.end() :]
        return "<image 1>" if _WORD_BEFORE.search(before) or _RUNS_ON.match(after) else "\0"

    def numbered(marker: re.Match[str]) -> str:
        subject = re.match(r" [a-z]", text[marker.end() :]) or marker[0] == text.strip()
        return "<image 1>" if subject else placed(marker)

    text = _MARKER.sub(placed, text)
    text = _NUMBERED_MARKER.sub(numbered if set(_NUMBERED_MARKER.findall(text)) == {"1"} else r"<image \1>", text)
    return re.sub(r"[ \n]?\0", "", text).strip()


def _decoded(text: str) -> bytes:
    if len(text) > MAX_BASE64:
        raise zoo.ZooError(f"The photo in base64 is over the limit of {MAX_BASE64:,} characters.")
    try:
        return base64.b64decode(text + "==")  # some writers leave the padding out
    except ValueError as error:
        raise zoo.ZooError("The photo's base64 is cut short or damaged.") from error
