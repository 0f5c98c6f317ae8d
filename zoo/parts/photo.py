"""A photo: an id, with pixels loaded only if asked for."""

import hashlib
import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo.errors import PhotoError, ZooError
from zoo.files import as_path
from zoo.parts import image_files, pdf, pixels

MAX_PHOTOS = 64
"""The most photos and pages that one question may have."""
# A file written this recently could be written again under the same time stamp.
_CLOCK_TICK_NS = 20_000_000


class Photo:
    """Wraps an image: a path, a PIL image, an array ([H,W] or [H,W,C]) or the bytes of an image file.

    `id` is what a data set calls the photo, and what precomputed features are looked up by. It defaults
    to a file's name without its suffix. A photo with an id and no source has no pixels.
    `file.pdf#page=3` is one page of a PDF, and `page` is then 3. A question about a whole PDF is about its `pages`.
    """

    __slots__ = ("_digest", "_document", "_key", "_paged", "id", "page", "source")

    def __init__(self, source: Any = None, *, id: str | None = None) -> None:
        self.source: Path | bytes | Image.Image | None = _source(source)
        self.page: int | None = None
        self._document: Photo | None = None
        if isinstance(self.source, Path):
            file, self.page = pdf.split_page(self.source.name)
            if self.page is not None:
                self.source = self.source.with_name(file)
                self._document = Photo(self.source)
            id = self.source.stem + pdf.page_suffix(self.page) if id is None else id
        self.id: str = id or ""
        self._paged = pdf.is_pdf(self.source)
        self._key: str | None = None
        self._digest: str | None = None

    def __repr__(self) -> str:
        return f"Photo({str(self)!r})"

    def __str__(self) -> str:
        if isinstance(self.source, Path):
            return f"{self.source}{pdf.page_suffix(self.page)}"
        return self.id or "a photo in memory"

    @property
    def key(self) -> str:
        """Return a text that is equal for two mentions of one photo. It reads no file, so it is cheap to group by."""
        if self._key is None:
            if isinstance(self.source, Path):
                self._key = os.path.normpath(self.source.absolute()) + pdf.page_suffix(self.page)
            else:
                self._key = self.id if self.source is None else f"{self.id}:{self.digest()}"
        return self._key

    def digest(self) -> str:
        """Return the SHA-256 of the current content. An unchanged file is read once in a process."""
        if self._document is not None:
            drawn = f"{self._document.digest()} {self.page} {pdf.DPI} {pdf.MAX_SIDE}"
            return hashlib.sha256(drawn.encode()).hexdigest()
        if isinstance(self.source, Image.Image):
            image = self.image()
            return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
        if isinstance(self.source, bytes):
            self._digest = self._digest or hashlib.sha256(self.source).hexdigest()
            return self._digest
        with suppress(OSError, ValueError):  # which opening it reports
            if self.source is not None and (memo := _memo_of(self.key, os.stat(self.key))):  # noqa: PTH116
                return memo[0]
        with self._decoding(), self._stream() as stream:
            memo = _memo_of(self.key, file := os.fstat(stream.fileno()))
            settled = abs(time.time_ns() - file.st_mtime_ns) > _CLOCK_TICK_NS
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        if settled:
            memo.append(digest)
        return digest

    def pages(self, most: int | None = MAX_PHOTOS) -> "tuple[Photo, ...]":
        """Return a PDF's pages, without drawing any, and refuse more than `most`. Anything else is its own one page."""
        if not self._paged or self.page is not None or not self.exists():
            return (self,)
        with self._decoding(), self._stream() as stream:
            count = pdf.count_pages(stream)
        if most is not None and count > most:
            name = self.source.name if isinstance(self.source, Path) else "file.pdf"
            raise ZooError(
                f"{self} has {count:,} pages, and the limit for a question is {most}. "
                f"Name the pages that it is about, as {name}#page=3."
            )
        pages = [Photo(self.source, id=(self.id or "PDF") + pdf.page_suffix(n + 1)) for n in range(count)]
        for number, page in enumerate(pages, 1):
            page.page, page._document = number, self
        return tuple(pages)

    def exists(self) -> bool:
        """Say whether the photo has pixels to read: in memory, or in a file that is there."""
        return os.path.isfile(self.source) if isinstance(self.source, Path) else self.source is not None  # noqa: PTH113

    def check(self) -> None:
        """Raise `ZooError` if the photo is missing, too large, damaged or no image."""
        with self._decoding():
            if isinstance(self.source, Image.Image):
                image_files.check_size(*self.source.size)
                return
            with self._stream() as stream:
                if self.page is None:
                    image_files.verify(stream)
                else:
                    pdf.verify(stream, self.page)

    def image(self) -> Image.Image:
        """Decode the photo as a viewer shows it: upright, in 8-bit RGB, with transparency over white."""
        with self._decoding():
            if isinstance(self.source, Image.Image):
                image_files.check_size(*self.source.size)
                return pixels.as_seen(self.source)
            with self._stream() as stream:
                return image_files.decode(stream) if self.page is None else pdf.render(stream, self.page)

    def preview(self, side: int) -> tuple[Image.Image, int]:
        """Return `image`, reduced towards `side` pixels a side where that is faster, and its area at full size."""
        if isinstance(self.source, Image.Image):
            return self.image(), self.source.width * self.source.height
        if self.page is not None:
            return (image := self.image()), image.width * image.height
        with self._decoding(), self._stream() as stream:
            return image_files.preview(stream, side)

    def is_identifying(self) -> bool:
        """Say whether this is a DICOM marked as showing the patient's details or face, which no report should embed."""
        with suppress(ZooError), self._decoding(), self._stream() as stream:  # what cannot be read shows nothing
            return image_files.is_identifying(stream)
        return False

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except ZooError:
            raise
        except Exception as error:  # each codec has exceptions of its own
            raise PhotoError(f"Cannot read the photo {self}: {str(error).strip().rstrip('.')}.", str(self)) from error

    def _stream(self) -> io.BytesIO | io.BufferedReader:
        if isinstance(self.source, bytes):
            return io.BytesIO(self.source)
        if not isinstance(self.source, Path):
            raise ZooError(f"No file was found for the photo {self}. Name the photos' folder with --images.")
        try:
            return self.source.open("rb")
        except (OSError, ValueError) as error:
            raise ZooError(f"Cannot open the photo {self}: {getattr(error, 'strerror', error)}.") from error


def as_photo(photo: Any) -> Photo:
    return photo if isinstance(photo, Photo) else Photo(photo)


def as_photos(photos: Any) -> tuple[Photo, ...]:
    """Return the photos that a user means by one photo, a PDF, a list of them, or None."""
    if type(photos) is tuple and len(photos) == 1 and type(photos[0]) is Photo:  # as nearly every question has
        return photos[0].pages() if photos[0]._paged else photos
    if isinstance(photos, list | tuple):
        return tuple(each for photo in photos for each in as_photos(photo))
    return () if photos is None else as_photo(photos).pages()


def _memo_of(key: str, file: os.stat_result) -> list[str]:
    return _memo(key, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns)


@lru_cache(maxsize=2**19)
def _memo(*version: str | int) -> list[str]:
    """Holds the digest of one version of a file, once it is known."""
    return []


def _source(source: Any) -> Path | bytes | Image.Image | None:
    if source is None or isinstance(source, Image.Image):
        return source
    if isinstance(source, str | os.PathLike):
        return as_path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "__array__"):
        return pixels.from_array(np.asarray(source))
    raise ZooError(f"A photo is a path, a PIL image, an array or bytes, not {type(source).__name__}.")
