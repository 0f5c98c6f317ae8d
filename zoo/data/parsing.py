"""From a file's bytes to text and to JSON, with errors that name the line."""

import codecs
import gc
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from zoo.errors import ZooError

MAX_UNPACKED_BYTES = 1_000_000_000
GZIP = (".gz", ".gzip")
_FENCE = re.compile(r"^(?:```|~~~)", re.MULTILINE)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]|\0{4}")


class TypedNumber(float):
    """A JSON number that prints as it was typed, so that the answer 1.50 does not become 1.5."""

    __slots__ = ("typed",)
    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):  # json would keep the last, and drop a question in silence
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


_DECODER = json.JSONDecoder(parse_float=TypedNumber, object_pairs_hook=_object)


def read_bytes(path: Path) -> bytes:
    """Return the file's content, unpacked if it is named as gzip."""
    try:
        if path.suffix.lower() not in GZIP:
            return path.read_bytes()
        with gzip.open(path) as file:
            content = file.read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ZooError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if len(content) > MAX_UNPACKED_BYTES:
        raise ZooError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit. Unpack it first.")
    return content


def read_text(path: Path, encoding: str | None) -> str:
    try:
        text = read_bytes(path).decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError as error:
        raise ZooError(f"There is no encoding called {encoding!r}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeDecodeError as error:
        start = error.object[:1000]
        if _CONTROL.search(start) and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ZooError(
                f"{path} is not text: it starts with {start[:8]!r}. A binary file is read by its suffix, "
                "which may be .parquet, .xlsx or .gz. Unpack any other archive first."
            ) from error
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ZooError(
            f"{path} is not {encoding or 'UTF-8'} text: line {line} has the byte "
            f"{error.object[error.start]:#04x}. Save it as UTF-8, or name a data file's encoding with --encoding "
            "(Windows programs often write cp1252 or utf-16)."
        ) from error
    if not text or text.isspace():
        raise ZooError(f"{path} is empty.")
    if _FENCE.search(text, 0, 1000) and text.rstrip().rpartition("\n")[2].strip() in ("```", "~~~"):
        raise ZooError(f"{path} is inside a Markdown code fence. Delete the lines with ```, and any text around them.")
    return text


def parse_json(text: str, name: str) -> Any:
    """Parse one JSON document, or JSON Lines into a list with None for each blank line."""
    lines_before = 0
    try:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data" or "\n" in text[: error.pos].strip():
                raise
        documents = []
        for line in re.split(r"\r\n?|\n", text):
            documents.append(_DECODER.decode(line) if line.strip() else None)
            lines_before += 1
        return documents
    except json.JSONDecodeError as error:
        place = f"line {lines_before + error.lineno}, column {error.colno}"
        raise ZooError(f"{name} is not valid JSON: {error.msg.removesuffix(' at')} at {place}.") from error
    except _RepeatedKey as error:
        place = f" in line {lines_before + 1}" if lines_before else ""
        raise ZooError(f"{name} has the key {error.args[0]!r} twice in one object{place}. Keep one.") from error
    except RecursionError as error:
        raise ZooError(f"{name} is nested too deeply: the limit is about 1,000 levels.") from error
    except ValueError as error:
        raise ZooError(f"{name} holds a number too long to read.") from error


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection, which would walk millions of new objects repeatedly and free nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
