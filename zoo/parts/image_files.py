"""Opening, checking and decoding an image file: Pillow's formats, and HEIC and DICOM through extras."""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from zoo.parts.dicom import displayed
from zoo.parts.pixels import as_seen, eight_bit

MAX_PIXELS = 80_000_000
_HEIC = re.compile(rb"....ftyp(?:he[iv][cxms]|m[is]f1(?!.{0,24}avi[fs]))", re.DOTALL)
_DICOM = re.compile(rb".{128}DICM", re.DOTALL)
_DICOM_INDEX = b"1.2.840.10008.1.3.10"  # the class of a DICOMDIR, which lists an export's scans
# JPEG, PNG, GIF, TIFF, WebP, AVIF, JPEG 2000, BMP and binary PPM. Pillow's own tests take any text that starts "BM".
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|....ftyp.{0,28}avi[fs]"
    rb"|\0\0\0\x0cjP  |\xffO\xffQ|BM.{12}.\0\0\0|P[456]\s+(?:#[^\n]*\n)*\d+\s+\d+\s",
    re.DOTALL,
)
# In a JPEG's compressed data, 0xff is followed by a zero, a restart marker or more 0xff. Anything else ends it.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_JPEG_END = b"\xff\xd9"
_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B" if sys.byteorder == "little" else ";16L"}


def is_image(path: Path) -> bool:
    """Say whether a file starts as an image does, or has an image's suffix, which a damaged one still has."""
    if path.suffix.lower() in _suffixes():
        return not os.path.isdir(path)  # noqa: PTH112 (Path.is_dir can raise)
    with suppress(OSError, ValueError):
        if path.is_file():  # opening a pipe would wait
            with path.open("rb") as file:
                head = file.read(256)
            return any(kind.match(head) for kind in (_SIGNATURE, _HEIC, _DICOM)) and _DICOM_INDEX not in head
    return False


def is_identifying(stream: BinaryIO) -> bool:
    """Say whether the file is a DICOM whose header says that its pixels show the patient's details or face."""
    if not _DICOM.match(stream.read(132)):
        return False
    stream.seek(0)
    scan = _extra("pydicom", "dicom").dcmread(stream, stop_before_pixels=True)
    return any("YES" in str(scan.get(tag)).upper() for tag in ("BurnedInAnnotation", "RecognizableVisualFeatures"))


def decode(stream: BinaryIO) -> Image.Image:
    start = stream.read(132)
    stream.seek(0)
    if _DICOM.match(start):
        return _dicom(stream)
    if start.startswith(b"%PDF-"):
        raise ValueError("it is not an image but a PDF, whose pages go by names such as file.pdf#page=1")
    if _HEIC.match(start):
        heic = _extra("pillow_heif", "heic").open_heif(stream)
        check_size(*heic.size)
        return as_seen(heic.to_pillow())
    image = _opened(stream)
    if image.format in ("PNG", "TIFF") and image.mode == "RGB" and any(";16" in str(t.args) for t in image.tile):
        return _deep_colour(image, stream)
    return as_seen(image)


def preview(stream: BinaryIO, side: int) -> tuple[Image.Image, int]:
    """Decode a JPEG at a fraction of its size, down to `side`, and any other file whole. Also count all its pixels."""
    is_jpeg = stream.read(2) == b"\xff\xd8"
    stream.seek(0)
    image = _opened(stream) if is_jpeg else decode(stream)
    area = image.width * image.height
    if is_jpeg and (drafted := image.draft(None, (side, side))):
        box = drafted[1]  # the last row and column may lie partly outside the photo
        image = image.resize(image.size, box=box)
    return as_seen(image) if is_jpeg else image, area


def verify(stream: BinaryIO) -> None:
    """Raise what `decode` would. A sound PNG or baseline JPEG is known for one without being decoded."""
    start = stream.read(4)
    stream.seek(0)
    if start == b"\x89PNG":
        _opened(stream).verify()  # every chunk's checksum
        return
    if start.startswith(b"\xff\xd8"):
        _opened(stream)  # which reads up to the compressed data
        marker = _JPEG_MARKER.search(stream.read())
        if marker and marker[0] == _JPEG_END:
            return
        stream.seek(0)
    decode(stream)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"it is {width}×{height}, outside the limit of {MAX_PIXELS:,} pixels")


@cache
def _suffixes() -> set[str]:
    kinds = Image.registered_extensions()
    pillows = {suffix for suffix, kind in kinds.items() if Image.MIME.get(kind, "").startswith("image/")}
    return pillows | {".heic", ".heif", ".dcm"}


def _opened(stream: BinaryIO) -> Any:
    try:
        image = Image.open(stream)
    except Image.DecompressionBombError as error:
        raise ValueError(f"it is over the limit of {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise ValueError("it is not an image in a known format") from error
    check_size(*image.size)
    return image


def _deep_colour(image: Image.Image, stream: BinaryIO) -> Image.Image:
    """Pillow keeps the high byte of 16-bit colour, which is nearly empty where a sensor gave 12 or 14 bits."""
    seen = as_seen(image)
    high = np.asarray(seen, dtype=np.uint16)
    if np.percentile(high, 99.5) >= 64:  # not the highest, which may be a hot pixel
        return seen
    low = _opened(stream)
    low.tile = [tile._replace(args=_swapped(tile.args)) for tile in low.tile]
    return Image.fromarray(eight_bit(high << 8 | np.asarray(as_seen(low))))


def _swapped(arguments: Any) -> Any:
    """A decoder's arguments with the opposite byte order, under which it keeps the low byte."""
    if isinstance(arguments, str):
        return re.sub(";16[BLN]", lambda order: _OTHER_BYTE[order[0]], arguments)
    return _swapped(arguments[0]), *arguments[1:]


def _dicom(stream: BinaryIO) -> Image.Image:
    scan = _extra("pydicom", "dicom").dcmread(stream)
    if "Rows" not in scan:
        raise ValueError("it is a DICOM file that holds no image")
    check_size(scan.Columns, scan.Rows)
    return as_seen(Image.fromarray(displayed(scan)))


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.replace("_", "-")
        raise ValueError(f"{extra.upper()} files need the `{extra}` extra: pip install {package}") from error
