"""From what a client sent to a photo in memory. No URL is fetched and no path is opened."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress

from PIL import Image

from zoo.errors import ZooError
from zoo.parts.image_files import MAX_PIXELS
from zoo.parts.photo import MAX_PHOTOS, Photo
from zoo.web.decoding import PixelBudget, Upload
from zoo.web.middleware import too_large

# Pillow knows many more, and reads one of them, EPS, by writing it to disk and running Ghostscript on it.
_FORMATS = ("JPEG", "MPO", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "PPM")


def read_photos(
    sent: Sequence[str | bytes], upload_mb: int, budget: PixelBudget, ids: Sequence[str] = ()
) -> list[Photo]:
    """Read a request's photos, each an image file's content: as bytes, in base64, or as a `data:` URL."""
    contents = [each if isinstance(each, bytes) else from_base64(each) for each in sent]
    check_limits(list(map(len, contents)), upload_mb)
    return [_photo(content, id, budget) for content, id in zip(contents, ids or [""] * len(sent), strict=True)]


def check_limits(sizes: Sequence[int], upload_mb: int) -> None:
    """Refuse too many photos, or too many bytes of them, before any is opened."""
    if len(sizes) > MAX_PHOTOS:
        raise ZooError(f"There are {len(sizes):,} photos; the limit is {MAX_PHOTOS}.")
    if sum(sizes) > upload_mb * 2**20:
        raise too_large(upload_mb)


def _photo(content: bytes, id: str, budget: PixelBudget) -> Photo:
    kind, pixels = _header(content)
    if kind not in (*_FORMATS, None):
        raise ZooError(f"The server reads no {kind} files. Send a JPEG or a PNG.")
    photo = Upload(content, id, pixels, budget)
    try:
        photo.check()
    except ZooError as error:
        raise ZooError(str(error).replace(" a photo in memory", "")) from error
    return photo


def from_base64(text: str) -> bytes:
    encoded = text.partition(";base64,")[2] if text.startswith("data:") else text
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError as error:
        raise ZooError(
            "Send the photo itself, in base64 or as a URL that starts `data:image/jpeg;base64,`. "
            "The server fetches no URL and opens no path."
        ) from error


def _header(content: bytes) -> tuple[str | None, int]:
    """Return a file's format and its number of pixels; where Pillow cannot tell, the most that it may have."""
    with suppress(Exception):  # HEIC and DICOM, or damage that `Photo.check` explains
        image = Image.open(io.BytesIO(content))
        return image.format, image.width * image.height
    return None, MAX_PIXELS
