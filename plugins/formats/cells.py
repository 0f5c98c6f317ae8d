"""The many forms that a photo, an id or a list of answers takes in one cell of a table."""

import ast
import json
import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

import zoo

_QUOTED = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""")
# As JSON, pandas and NumPy write a list of strings into a cell. NumPy leaves the commas out.
_LIST_OF_QUOTED = re.compile(rf"\[\s*(?:(?:{_QUOTED.pattern})[,\s]*)+\]")
_INTEGER = re.compile(r"(0|[1-9][0-9]{0,17})(\.0)?")
_LONGEST_LIST = 100_000

as_text = zoo.Source.as_text


def photo_of(cell: Any, source: zoo.Source, id: str | None = None) -> zoo.Photo:
    """From a name, a number, pixels, or the hub's record of bytes and path."""
    if isinstance(cell, Mapping):
        if cell.get("bytes"):
            return source.photo(cell["bytes"], id=PureWindowsPath(cell.get("path") or "").stem or id)
        cell = cell.get("path")
    if cell is None or isinstance(cell, str | int | float):
        cell = as_text(cell)
        if not cell:
            raise zoo.ZooError("No photo is named.")
    return source.photo(cell, id=id if isinstance(cell, bytes) else None)


def id_of(cell: Any) -> str | int:
    """Leaderboards want integers, which a CSV file can only spell, and pandas may spell as 12.0."""
    text = as_text(cell)
    return int(whole[1]) if (whole := _INTEGER.fullmatch(text)) else text


def answers_of(cell: Any, *, listed: bool) -> tuple[str, ...]:
    """From one answer, a list of them, or VQA's records. `listed` is for a column named for lists."""
    if isinstance(cell, str):
        cell = _unpacked(cell.strip(), listed)
    if isinstance(cell, Mapping) and "answer" in cell:
        cell = cell["answer"]
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    items = cell if isinstance(cell, list | tuple) else [cell]
    texts = tuple(as_text(item.get("answer", item) if isinstance(item, dict) else item) for item in items)
    return texts if any(texts) else ()


def _unpacked(text: str, listed: bool) -> Any:
    if not (text.startswith("[") and text.endswith("]")) or len(text) > _LONGEST_LIST:
        return text
    quoted = _LIST_OF_QUOTED.fullmatch(text)
    if not (listed or quoted):
        return text
    try:
        try:
            return json.loads(text, parse_float=str)
        except ValueError:
            return list(map(ast.literal_eval, _QUOTED.findall(text))) if quoted else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise zoo.ZooError("The answers look like a list, but not like ['one', 'two'].") from error
