"""Opening, checking and decoding an image file: Pillow's formats, and HEIC and DICOM through extras."""

import re
import sys
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from zoo.parts.pixels import as_seen, eight_bit, rescaled

MAX_PIXELS = 80_000_000
_HEIC = re.compile(rb"....ftyp(?:he[iv][cxms]|m[is]f1(?!.{0,24}avi[fs]))", re.DOTALL)
_DICOM = re.compile(rb".{128}DICM", re.DOTALL)
# In a JPEG's compressed data, 0xff is followed by a zero, a restart marker or more 0xff. Anything else ends it.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_JPEG_END = b"\xff\xd9"
_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B" if sys.byteorder == "little" else ";16L"}


def decode(stream: BinaryIO) -> Image.Image:
    start = stream.read(132)
    stream.seek(0)
    if _DICOM.match(start):
        return _dicom(stream)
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
    if high.max() >= 64:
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
    """Through the scan's own window, if it has one (DICOM PS3.3, C.11)."""
    pydicom = _extra("pydicom", "dicom")
    scan = pydicom.dcmread(stream)
    check_size(scan.Columns, scan.Rows)
    if (frames := int(scan.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"it has {frames:,} frames; save the one that is asked about")
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        return Image.fromarray(eight_bit(pydicom.pixels.apply_color_lut(scan.pixel_array, scan)))
    if scan.SamplesPerPixel > 1:
        return Image.fromarray(eight_bit(scan.pixel_array))
    values = pydicom.pixels.apply_voi_lut(pydicom.pixels.apply_modality_lut(scan.pixel_array, scan), scan)
    levels = rescaled(values.astype(np.float32), float(values.min()), float(values.max()))
    return Image.fromarray(255 - levels if scan.PhotometricInterpretation == "MONOCHROME1" else levels).convert("RGB")


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.replace("_", "-")
        raise ValueError(f"{extra.upper()} files need the `{extra}` extra: pip install {package}") from error
