"""From a file's bytes to text and to JSON, with errors that name the line."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from zoo.errors import ZooError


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


_DECODER = json.JSONDecoder(parse_float=TypedNumber)


def read_text(path: Path, encoding: str | None) -> str:
    try:
        return path.read_bytes().decode(encoding or "utf-8").removeprefix("\ufeff")
    except OSError as error:
        raise ZooError(f"Cannot read {path}: {error.strerror}.") from error
    except LookupError as error:
        raise ZooError(f"There is no encoding called {encoding!r}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ZooError(
            f"{path} is not {encoding or 'UTF-8'} text: line {line} has the byte "
            f"{error.object[error.start]:#04x}. Save it as UTF-8, or name its encoding with --encoding "
            "(Windows programs often write cp1252 or utf-16)."
        ) from error


def parse_json(text: str, name: str) -> Any:
    """One JSON document, or for JSON Lines a list of them, with None for a blank line."""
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
    except RecursionError as error:
        raise ZooError(f"{name} is nested too deeply: the limit is about 1,000 levels.") from error
    except ValueError as error:
        raise ZooError(f"{name} holds a number too long to read.") from error


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python's collector would walk millions of new objects again and again, and find no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
