"""A photo for a server: exactly the pixels that the zoo sees, and nothing else from its file."""

import base64
import io
import re
from contextlib import suppress
from pathlib import Path

from PIL import Image

from zoo.parts.photo import Photo

_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # the others occur within a scan
_SCAN = 0xDA
_TABLES_AND_FRAMES = {0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD}


def as_data_url(photo: Photo) -> str:
    """Return the photo as a PNG; or as its own JPEG without metadata, which is far smaller, if that looks the same."""
    seen = photo.image()
    kind, content = "jpeg", _bare_jpeg(photo, seen)
    if content is None:
        seen.save(stream := io.BytesIO(), "PNG", compress_level=3)
        kind, content = "png", stream.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _bare_jpeg(photo: Photo, seen: Image.Image) -> bytes | None:
    with suppress(OSError, ValueError):
        content = photo.source.read_bytes() if isinstance(photo.source, Path) else photo.source
        if isinstance(content, bytes) and content.startswith(_START):
            image = Image.open(io.BytesIO(bare := _without_metadata(content)))
            if (
                image.mode in ("RGB", "L")
                and image.size == seen.size
                and image.convert("RGB").tobytes() == seen.tobytes()
            ):
                return bare
    return None


def _without_metadata(jpeg: bytes) -> bytes:
    """Keep only the segments that decoding needs. Whatever follows the picture, such as a phone's video, goes too."""
    kept, place = [_START], len(_START)
    while (marker := _MARKER.search(jpeg, place)) and marker[0] != _END:
        place = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        if (code := marker[0][1]) == _SCAN:
            place = following.start() if (following := _MARKER.search(jpeg, place)) else len(jpeg)
        if code == _SCAN or code in _TABLES_AND_FRAMES:
            kept.append(jpeg[marker.start() : place])
    return b"".join([*kept, _END])
