"""Finding the table in a file: its header, and its rows with the numbers that the user sees."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from zoo.errors import ZooError

Row = tuple[int, Mapping[Any, Any]]
IsHeader = Callable[[Sequence[str]], bool]

HEADER_WITHIN = 50
MAX_CELL = 50_000_000  # room for a photo in base64
_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")  # io.StringIO would copy the text, at four bytes a character


def grid_rows(grid: Iterable[Sequence[str]], is_header: IsHeader, name: str) -> list[Row] | None:
    """The rows under the header, or None without one. Cells past its end go under the key None."""
    lines = enumerate(([cell.strip() for cell in cells] for cells in grid), 1)
    header = next((cells for _, cells in islice(lines, HEADER_WITHIN) if is_header(cells)), None)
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
    """CSV and its kin. The delimiter is the one that makes a header of one of the first lines."""
    top = [line[0][:10_000] for line in islice(_LINE.finditer(text), HEADER_WITHIN)]
    for line in top:
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header([cell.strip() for cell in cells]):
                return grid_rows(_cells(text, delimiter, name), is_header, name)
    return None


def _cells(text: str, delimiter: str, name: str) -> Iterator[list[str]]:
    # Strict, because an unclosed quote would otherwise swallow the rows after it in silence.
    lines = (line[0] for line in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, usual_limit = 1, csv.field_size_limit(MAX_CELL)
    try:
        for cells in reader:
            yield cells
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
    """A list of records; or, as programs also write it, that list under a key, keyed by id, or by column.

    Records that are nested under their photo take its fields, and its row number.
    """
    for records in _layouts(parsed, is_header):
        rows = [(number, record) for number, record in enumerate(records, 1) if record not in (None, {})]
        rows = _unnested(rows, is_header) or rows
        if is_header(_columns(record for _, record in rows)):
            for number, record in rows:
                if not isinstance(record, Mapping):
                    raise ZooError(f"Row {number} of {name} is not a record with named fields.")
            return rows
    return None


def _columns(records: Iterable[Any]) -> list[str]:
    return list(map(str, {key: None for record in records if isinstance(record, Mapping) for key in record}))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _unnested(rows: list[Row], is_header: IsHeader) -> list[Row] | None:
    """The records in the one field without which the rows are no table, and with which they are."""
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


def _layouts(parsed: Any, is_header: IsHeader) -> Iterator[list[Any]]:
    if isinstance(parsed, list):
        yield parsed
    if not isinstance(parsed, Mapping):
        return
    values = list(parsed.values())
    lists = [value for value in values if isinstance(value, list)]
    nested = list(filter(_is_records, lists))
    by_photo = bool(nested) and len(lists) == len(values) and not is_header(_columns(nested[0]))
    if len(nested) > 1 and nested[0][0].keys() == nested[1][0].keys() and not by_photo:
        raise ZooError(f"The data holds several splits ({', '.join(map(str, parsed))}). Give one at a time.")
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
