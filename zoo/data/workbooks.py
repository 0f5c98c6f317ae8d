"""The table in an xlsx workbook, with each cell as it is stored."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

from zoo.data.parsing import MAX_UNPACKED_BYTES, read_bytes
from zoo.data.tables import IsHeader, Row, grid_rows
from zoo.errors import ZooError, ZooWarning


def workbook_rows(path: Path, is_header: IsHeader) -> list[Row] | None:
    """The rows of the first visible sheet that has a header."""
    try:
        tables = list(_tables(path, is_header))
    except ZooError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise ZooError(f"Cannot read {path} as an xlsx workbook: {error}") from error
    if not tables:
        return None
    (title, rows, formatted), *others = tables
    if others:
        unread = ", ".join(repr(title) for title, _, _ in others)
        message = f"Only the sheet {title!r} of {path.name} is read, not {unread}: one file is one split."
        warnings.warn(message, ZooWarning, stacklevel=2)
    if cells := [cell for cell in formatted if rows and cell.row >= rows[0][0]]:
        warnings.warn(
            f"{len(cells):,} cells of {path.name} are read as they are stored, not as their number format shows them: "
            f"{cells[0].coordinate}, in the format {cells[0].number_format}, is read as {_text(cells[0])}. "
            "To keep what is shown, save the sheet as CSV.",
            ZooWarning,
            stacklevel=2,
        )
    return rows


def _tables(path: Path, is_header: IsHeader) -> Iterator[tuple[str, list[Row], list[Any]]]:
    """Each table's title, its rows, and the cells that a spreadsheet may show otherwise."""
    file = io.BytesIO(read_bytes(path))
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ZooError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit. Save it as CSV.")
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
        if sheet.sheet_state == "visible":
            formatted: list[Any] = []
            if (rows := grid_rows(_grid(sheet, formatted), is_header, str(path))) is not None:
                # A cell beside the table is a note: unlike in CSV, no stray comma can have put it there.
                yield sheet.title, [(n, {k: v for k, v in row.items() if k}) for n, row in rows], formatted


def _grid(sheet: Any, formatted: list[Any]) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for cells in sheet.iter_rows():
        formatted += filter(_is_formatted, cells)
        yield list(map(_text, cells))


def _is_formatted(cell: Any) -> bool:
    if cell.value is None or cell.data_type not in ("n", "d"):
        return False
    return cell.number_format not in ("General", "@") and not (cell.number_format == "0" and _text(cell).isdigit())


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return "#N/A" if value == "#N/A" else ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # a spreadsheet's own precision
    if isinstance(value, datetime.time):
        return value.isoformat("seconds" if value.second else "minutes")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
