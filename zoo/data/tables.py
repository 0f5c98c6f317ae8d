"""Finding the table in a file: its header, and its rows with the numbers that the user sees."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from zoo.errors import AmbiguityError, ZooError

Row = tuple[int, Mapping[Any, Any]]
IsHeader = Callable[[Sequence[str]], bool] | None
"""Tells a header from a title. None is for a table without one, whose columns are then called 1, 2, 3."""

HEADER_WITHIN = 50
MAX_CELL = 50_000_000  # room for a photo in base64
_RECORD = dict | Mapping  # a dict is recognised ten times sooner by its own class
_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")  # io.StringIO would copy the text, at four bytes a character


@dataclass(frozen=True)
class Unshown:
    """A workbook's cell whose look cannot be known. It is an error only where its text is needed."""

    reason: str


def grid_rows(grid: Iterable[Sequence[Any]], is_header: IsHeader, name: str) -> list[Row] | None:
    """Return the rows under the header, or None without one. Cells past its end go under the key None."""
    lines = enumerate(grid, 1)
    if is_header is None:
        return [(number, numbered(cells)) for number, cells in lines if any(cells)]
    header = next((cells for _, cells in islice(lines, HEADER_WITHIN) if is_header([*map(str, cells)])), None)
    if header is None:
        return None
    for column, times in Counter(filter(None, header)).items():
        if times > 1:
            raise ZooError(f"{name} has two columns called {column!r}. Rename or remove one.")
    rows: list[Row] = []
    for number, cells in lines:
        # Files that were joined end to end repeat their header.
        if any(cells) and cells != header:
            record: dict[str | None, Any] = dict.fromkeys(header, "")
            record.update(zip(header, cells, strict=False))
            if any(cells[len(header) :]):
                record[None] = cells[len(header) :]
            rows.append((number, record))
    return rows


def delimited_rows(text: str, is_header: IsHeader, name: str) -> list[Row] | None:
    """Read CSV and its kin, with the delimiter that makes a header of one of the first lines."""
    top = [line[0][:10_000] for line in islice(_LINE.finditer(text), HEADER_WITHIN)]
    if is_header is None:
        return grid_rows(_cells(text, _delimiter(top), name), None, name)
    for line in top:
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header([cell.strip() for cell in cells]):
                return grid_rows(_cells(text, delimiter, name), is_header, name)
    return None


def several_parts(name: str, kind: str, parts: Sequence[str]) -> AmbiguityError:
    readings = ((f"To read {part!r}", name, f"{name}:{part}") for part in parts[:10])
    return AmbiguityError(f"{name} holds several {kind}. Name one.", readings)


def numbered(cells: Iterable[Any]) -> dict[str, Any]:
    return {str(number): cell for number, cell in enumerate(cells, 1)}


def _delimiter(lines: list[str]) -> str:
    """Choose a delimiter without a header: the one that divides the most lines, and of equals the rarest in prose."""

    def divides(delimiter: str) -> int:
        return sum(len(next(csv.reader([line], delimiter=delimiter), [])) > 1 for line in lines)

    return max(reversed(_DELIMITERS), key=divides)


def _cells(text: str, delimiter: str, name: str) -> Iterator[list[str]]:
    # Strict, because an unclosed quote would otherwise swallow the rows after it in silence.
    lines = (line[0] for line in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, usual_limit = 1, csv.field_size_limit(MAX_CELL)
    try:
        for cells in reader:
            yield [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error) and reader.line_num == line:
            raise ZooError(f"Line {line} of {name} has a cell over the limit of {MAX_CELL:,} characters.") from error
        raise ZooError(
            f"Cannot read line {line} of {name}: {error}. A cell that starts with a quotation mark must end "
            'with one, and those inside it are doubled, as in """Stop"" sign".'
        ) from error
    finally:
        csv.field_size_limit(usual_limit)


def record_rows(parsed: Any, is_header: IsHeader, name: str) -> list[Row] | None:
    """Read rows from a list of records, from such a list under a key, or from records keyed by id or by column.

    Records that are nested under their photo take its fields, and its row number.
    """
    if is_header is None:
        lists = isinstance(parsed, list) and all(isinstance(cells, list | tuple) for cells in parsed)
        return list(enumerate(map(numbered, parsed), 1)) if lists else None
    for records in _layouts(parsed, is_header, name):
        rows = [(number, record) for number, record in enumerate(records, 1) if record not in (None, {})]
        rows = _unnested(rows, is_header) or rows
        if is_header(_columns(record for _, record in rows)):
            for number, record in rows:
                if not isinstance(record, _RECORD):
                    raise ZooError(f"Row {number} of {name} is not a record with named fields.")
            return rows
    return None


def _columns(records: Iterable[Any]) -> list[str]:
    return list(map(str, {key: None for record in records if isinstance(record, _RECORD) for key in record}))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _unnested(rows: list[Row], is_header: Callable[[Sequence[str]], bool]) -> list[Row] | None:
    """Flatten the records that are nested in one field, if the rows make a table only with them."""
    first = [record for _, record in rows[:HEADER_WITHIN] if isinstance(record, Mapping)]
    for key in dict.fromkeys(key for record in first for key in record if _is_records(record[key])):
        records = [record for _, record in rows if isinstance(record, Mapping)]
        if len(records) < len(rows) or is_header([column for column in _columns(records) if column != key]):
            continue
        inner: list[Row] = []
        for number, record in rows:
            outer = {"image_id" if name == "id" else name: value for name, value in record.items() if name != key}
            nested = record.get(key) or []
            for each in nested if isinstance(nested, list) else [nested]:
                inner.append((number, {**outer, **each} if isinstance(each, Mapping) else each))
        if is_header(_columns(record for _, record in inner)):
            return inner
    return None


def _layouts(parsed: Any, is_header: Callable[[Sequence[str]], bool], name: str) -> Iterator[list[Any]]:
    if isinstance(parsed, list):
        yield parsed
    if not isinstance(parsed, Mapping):
        return
    values = list(parsed.values())
    lists = [value for value in values if isinstance(value, list)]
    nested = list(filter(_is_records, lists))
    by_photo = bool(nested) and len(lists) == len(values) and not is_header(_columns(nested[0]))
    tables = [key for key, value in parsed.items() if _is_records(value) and is_header(_columns(value[:HEADER_WITHIN]))]
    if len(tables) > 1:
        raise several_parts(name, "splits", tables)
    if by_photo and all(re.search(r"[.0-9]", str(key)) for key in parsed):  # names or ids, not "data" or "train"
        yield [{"image": key, "": records} for key, records in parsed.items()]
    yield from nested
    if all(isinstance(value, Mapping) for value in values):
        yield [{"id": key, **record} for key, record in parsed.items()]
        indices = dict.fromkeys(index for column in values for index in column)
        if len(indices) == len(next(iter(values), ())):
            yield [{key: column.get(index) for key, column in parsed.items()} for index in indices]
    elif len(lists) == len(values):
        if len(set(map(len, lists))) == 1:
            yield [dict(zip(parsed, cells, strict=True)) for cells in zip(*lists, strict=True)]
    else:
        yield [parsed]
