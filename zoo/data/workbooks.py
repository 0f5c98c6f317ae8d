"""The table in an xlsx workbook, with each cell as the spreadsheet shows it."""

import datetime
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import openpyxl

from zoo.data.tables import IsHeader, Row, grid_rows
from zoo.errors import ZooError, ZooWarning

MAX_UNPACKED_BYTES = 1_000_000_000
_PLAIN_NUMBER = re.compile(r"([$€£¥]? ?)(?:(#,##0)|(0+))(?:\.(0+))?( ?[%$€£¥]?)")
# What a number format holds that is not shown: other signs' sections, padding, quoting and a currency's locale.
_UNSHOWN = re.compile(r""";.*|[_*].|["\\]|\[\$|(?:-\w+)?\]""")


def workbook_rows(path: Path, is_header: IsHeader) -> list[Row] | None:
    """The rows of the first visible sheet that has a header."""
    try:
        tables = _tables(path, is_header)
    except ZooError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise ZooError(f"Cannot read {path} as an xlsx workbook: {error}") from error
    if len(tables) > 1:
        first, *others = map(repr, tables)
        message = f"Only the sheet {first} of {path} is read, not {', '.join(others)}: one file is one split."
        warnings.warn(message, ZooWarning, stacklevel=2)
    return next(iter(tables.values()), None)


def _tables(path: Path, is_header: IsHeader) -> dict[str, list[Row]]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ZooError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit. Save it as CSV.")
    tables: dict[str, list[Row]] = {}
    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state them wrongly
                grid = ([_shown(cell) for cell in cells] for cells in sheet.iter_rows())
                if (rows := grid_rows(grid, is_header, str(path))) is not None:
                    # A cell beside the table is a note: unlike in CSV, no stray comma can have put it there.
                    tables[sheet.title] = [(n, {k: v for k, v in row.items() if k}) for n, row in rows]
    return tables


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return "#N/A" if value == "#N/A" else ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime.time):
        clock = value.isoformat("seconds" if value.second else "minutes")
        return clock if "hh" in cell.number_format.lower() else clock.removeprefix("0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def _number(value: float, number_format: str) -> str:
    """007, $1.50 and 25% are stored as 7, 1.5 and 0.25, with a format that says how they were typed."""
    plain = _PLAIN_NUMBER.fullmatch(_UNSHOWN.sub("", number_format))
    if not plain:
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    before, grouped, digits, decimals, after = (group or "" for group in plain.groups())
    width = len(digits) + (len(decimals) + 1 if decimals else 0)
    shown = value * 100 if "%" in after else value
    return f"{before}{shown:0{width}{',' if grouped else ''}.{len(decimals)}f}{after}"
