"""The many forms that an id or a list takes in one cell of a table."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import zoo

Record = Mapping[Any, Any]
Row = tuple[int, Record]

_QUOTED = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""")
# As JSON, pandas and NumPy write a list of strings into a cell. NumPy leaves the commas out.
_LIST_OF_QUOTED = re.compile(rf"\[\s*(?:(?:{_QUOTED.pattern})[,\s]*)+\]")
_INTEGER = re.compile(r"(0|[1-9][0-9]{0,17})(\.0)?")
_LONGEST_LITERAL = 100_000

as_text = zoo.Source.as_text


def first_record(source: zoo.Source) -> Record:
    """The first record of a list, bare or under a key, by which a format knows its files."""
    parsed = source.parsed
    for records in parsed.values() if isinstance(parsed, Mapping) else [parsed]:
        first = next((record for record in records if record is not None), None) if isinstance(records, list) else None
        if isinstance(first, Mapping):
            return first
    return {}


def faulty(source: zoo.Source, row: int, error: zoo.ZooError, id: str | int = "") -> zoo.Example:
    """Make what stands for a row that cannot be read. It keeps its id, so that a prediction for it is known."""
    return zoo.Example(id=id, photo=source.photo(), question="", row=row, problem=str(error))


def first_cell(record: Record, names: Sequence[str]) -> Any:
    for name in names:
        if (cell := record.get(name)) is not None and not (isinstance(cell, str) and not cell):
            return cell
    return None


def column_names(rows: Sequence[Row]) -> list[Any]:
    return list(dict.fromkeys(name for _, record in rows for name in record))


def warn(message: str) -> None:
    warnings.warn(message, zoo.ZooWarning, stacklevel=3)


def id_of(cell: Any) -> str | int:
    """Leaderboards want integers, which a CSV file can only spell, and pandas may spell as 12.0."""
    text = as_text(cell)
    return int(whole[1]) if (whole := _INTEGER.fullmatch(text)) else text


def answers_of(cell: Any, *, listed: bool) -> tuple[str, ...]:
    """Read one answer, a list of them, or VQA's records. Text may spell a list only in a column that is `listed`."""
    cell = unpacked(cell) if listed or not isinstance(cell, str) else cell
    if isinstance(cell, Mapping) and "answer" in cell:
        cell = cell["answer"]
    items = cell if isinstance(cell, list | tuple) else [cell]
    texts = tuple(as_text(item.get("answer", item) if isinstance(item, dict) else item) for item in items)
    if len(texts) == 1 and "<OR>" in texts[0] and "<AND>" not in texts[0]:  # MM-Vet's way to list them
        return tuple(map(str.strip, texts[0].split("<OR>")))
    return texts if any(texts) else ()


def spells_list(cell: Any) -> bool:
    """Whether this is a list of quoted texts, as `['a', 'b']`. `[1, 2]` may as well be a box."""
    return isinstance(cell, str) and bool(_LIST_OF_QUOTED.fullmatch(cell.strip()))


def unpacked(cell: Any) -> Any:
    """Return the list that an array or a text spells, or else the cell itself."""
    if not isinstance(cell, str):
        return cell.tolist() if hasattr(cell, "tolist") else cell
    text = cell.strip()
    if text.startswith("[") and text.endswith("]"):
        with suppress(zoo.ZooError):  # an interval, or LaTeX
            if spells_list(text):
                return [literal(item) for item in _QUOTED.findall(text)]
            return literal(text) if len(text) <= _LONGEST_LITERAL else text
    return text


def literal(text: str) -> Any:
    """A value as JSON or Python spells it."""
    try:
        try:
            return json.loads(text, parse_float=str)
        except ValueError:
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise zoo.ZooError("A cell looks like a list, but not like ['one', 'two'].") from error
