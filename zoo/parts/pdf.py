"""Counting and drawing a PDF's pages, through the `pdf` extra."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image

SIGNATURE = b"%PDF-"
DPI, MAX_SIDE = 144, 2048
_PAGE = re.compile(r"(.*\.pdf)#page=([0-9]{1,9})", re.IGNORECASE | re.DOTALL)
_LOCKED = (4, 5)  # PDFium's errors for a password, and for a security handler that it lacks
# PDFium is not thread-safe, even across documents. Each of its objects is made, used and closed under this lock.
_LOCK = threading.Lock()


def is_pdf(source: object) -> bool:
    """Say whether this is a PDF's path or its bytes. No file is read."""
    if isinstance(source, Path):
        return source.name[-4:].lower() == ".pdf"
    return isinstance(source, bytes) and source.startswith(SIGNATURE)


def split_page(name: str) -> tuple[str, int | None]:
    """Divide `file.pdf#page=3` into the file's name and 3. Any other name has no page."""
    found = _PAGE.fullmatch(name) if "#" in name else None
    return (found[1], int(found[2])) if found else (name, None)


def page_suffix(page: int | None) -> str:
    return "" if page is None else f"#page={page}"


def count_pages(stream: BinaryIO) -> int:
    with _document(stream) as document:
        return len(document)


def verify(stream: BinaryIO, number: int) -> None:
    """Raise what `render` would, without drawing the page."""
    with _page(stream, number):
        pass


def render(stream: BinaryIO, number: int) -> Image.Image:
    """Draw a page, counted from 1, at `DPI`; or smaller, where a side would pass `MAX_SIDE` pixels."""
    with _page(stream, number) as page:
        scale = min(DPI / 72, (MAX_SIDE - 0.5) / max(page.get_size()))  # PDFium's sides are rounded up
        with closing(page.render(scale=scale)) as bitmap:
            return bitmap.to_pil().convert("RGB")


@contextmanager
def _page(stream: BinaryIO, number: int) -> Iterator[Any]:
    with _document(stream) as document:
        document.init_forms()  # or a form's filled fields would be blank
        if not 1 <= number <= len(document):
            raise ValueError(f"the PDF's pages are 1 to {len(document):,}")
        with closing(document[number - 1]) as page:
            yield page


@contextmanager
def _document(stream: BinaryIO) -> Iterator[Any]:
    with _LOCK:
        try:
            import pypdfium2
        except ImportError as error:
            raise ValueError("PDF files need the `pdf` extra: pip install pypdfium2") from error
        try:
            with closing(pypdfium2.PdfDocument(stream)) as document:
                yield document
        except pypdfium2.PdfiumError as error:
            if error.err_code in _LOCKED:
                raise ValueError("the PDF is encrypted. Save a copy without its password") from error
            raise ValueError("it is a damaged PDF, or no PDF at all") from error
