"""A photo: an id, with pixels loaded only if asked for."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from zoo.errors import ZooError

MAX_PIXELS = 80_000_000
_UNREADABLE = (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError)
# A file that ends as its format should was not cut short, and need not be decoded to find that out.
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
# ImageOps.exif_transpose does the same, but also rewrites the other tags, and fails on a camera's faulty one.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo:
    """A path, a PIL image, an array ([H,W] or [H,W,C]) or the bytes of an image file.

    `id` is what a data set calls the photo, and what precomputed features are looked up by. It defaults
    to a file's name without its suffix. A photo with an id and no source has no pixels.
    """

    __slots__ = ("_key", "id", "source")

    def __init__(self, source: Any = None, *, id: str | None = None) -> None:
        self.source: Path | bytes | Image.Image | None = _source(source)
        self.id = id if id is not None else self.source.stem if isinstance(self.source, Path) else ""
        self._key: str | None = None

    def __repr__(self) -> str:
        return f"Photo({str(self)!r})"

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else self.id or "a photo in memory"

    @property
    def key(self) -> str:
        """Equal for two mentions of one photo. It reads no file, so it is cheap enough to group by."""
        if self._key is None:
            if isinstance(self.source, Path):
                self._key = os.path.normpath(self.source.absolute())
            else:
                self._key = self.id if self.source is None else f"{self.id}:{self.digest()}"
        return self._key

    def digest(self) -> str:
        """A hash of the content as it is now."""
        if isinstance(self.source, Image.Image):
            image = self.image()
            return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
        with self._stream() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def check(self) -> None:
        """Raise `ZooError` if the photo is missing, too large, cut short or no image."""
        if isinstance(self.source, Image.Image):
            self._within_limit(self.source)
            return
        with self._stream() as stream:
            ending = _ENDINGS.get(self._header(stream).format or "")
            if ending:
                stream.seek(-len(ending), os.SEEK_END)
                if stream.read() == ending:
                    return
        self.image()

    def image(self) -> Image.Image:
        """What a person sees: upright, in 8-bit RGB, with transparency over white."""
        try:
            if isinstance(self.source, Image.Image):
                return _as_seen(self._within_limit(self.source))
            with self._stream() as stream:
                return _as_seen(self._header(stream))
        except _UNREADABLE as error:
            raise ZooError(f"Cannot read the photo {self}: {error}") from error

    def _stream(self) -> io.BytesIO | io.BufferedReader:
        if isinstance(self.source, bytes):
            return io.BytesIO(self.source)
        if not isinstance(self.source, Path):
            raise ZooError(f"No file was found for the photo {self}. Name the photos' folder with --images.")
        try:
            return self.source.open("rb")
        except (OSError, ValueError) as error:
            raise ZooError(f"Cannot open the photo {self}: {getattr(error, 'strerror', error)}.") from error

    def _header(self, stream: io.BytesIO | io.BufferedReader) -> Image.Image:
        try:
            return self._within_limit(Image.open(stream))
        except Image.DecompressionBombError as error:
            raise ZooError(f"The photo {self} is over the limit of {MAX_PIXELS:,} pixels.") from error
        except _UNREADABLE as error:
            raise ZooError(f"Cannot read the photo {self}: it is not an image in a known format.") from error

    def _within_limit(self, image: Image.Image) -> Image.Image:
        if not 0 < image.width * image.height <= MAX_PIXELS:
            raise ZooError(
                f"The photo {self} is {image.width}×{image.height}, outside the limit of {MAX_PIXELS:,} pixels."
            )
        return image


def as_photo(photo: Any) -> Photo:
    return photo if isinstance(photo, Photo) else Photo(photo)


def _source(source: Any) -> Path | bytes | Image.Image | None:
    if source is None or isinstance(source, Image.Image):
        return source
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser()
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "__array__"):
        return _from_array(np.asarray(source))
    raise ZooError(f"A photo is a path, a PIL image, an array or bytes, not {type(source).__name__}.")


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = array.transpose(1, 2, 0)  # torch's channels-first layout
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ZooError(f"An array of shape {array.shape} is not a photo: give [H,W], [H,W,3] or [H,W,4].")
    return Image.fromarray(_eight_bit(array))


def _eight_bit(values: np.ndarray) -> np.ndarray:
    """Deep scans rarely fill their range (12 bits in 16), so they are stretched, as a viewer does."""
    if values.dtype == np.uint8:
        return values
    fractional = values.dtype.kind in "fb"
    values = np.nan_to_num(values.astype(np.float32))
    low, high = min(float(values.min()), 0.0), float(values.max())
    if fractional and low == 0 and high <= 1:
        high = 1
    elif low == 0 and high <= 255:
        high = 255
    return ((values - low) * (255 / max(high - low, 1e-12))).round().astype(np.uint8)


def _as_seen(image: Image.Image) -> Image.Image:
    image.load()  # a TIFF turns itself as it loads, and drops its tag
    if (orientation := image.getexif().get(ExifTags.Base.Orientation)) in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    seen = image.convert("RGB")
    seen.info = {}  # or the tag would turn it again, if it were used as a photo
    return seen
