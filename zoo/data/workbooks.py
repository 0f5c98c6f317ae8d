"""The table in an xlsx workbook, with each cell as a spreadsheet shows it."""

import io
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import openpyxl

from zoo.data.parsing import MAX_UNPACKED_BYTES, read_bytes
from zoo.data.tables import IsHeader, Row, Unshown, grid_rows, several_parts
from zoo.errors import ZooError

# These stand for the short date of whichever computer opens the file.
_REGIONAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")


def workbook_rows(path: Path, is_header: IsHeader, sheet: str | None, name: str) -> tuple[list[Row] | None, bool]:
    """Return the rows of the named sheet, or of the only one with a header; and whether `sheet` named one."""
    try:
        sheets = _sheets(path)
        named = [each for each in sheets if sheet and each.title.lower() == sheet.lower()]
        visible = named or [each for each in sheets if each.sheet_state == "visible"]
        tables = {each.title: grid_rows(_grid(each), is_header, str(path)) for each in visible}
    except ZooError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise ZooError(f"Cannot read {path} as an xlsx workbook: {error}") from error
    if len(filled := [title for title, rows in tables.items() if rows]) > 1:
        raise several_parts(name.removesuffix(f":{sheet}"), "sheets", filled)
    if not filled:
        return [] if [] in tables.values() else None, bool(named)
    # A cell beside the table is a note: unlike in CSV, no stray comma can have put it there.
    rows = [(number, {key: cell for key, cell in row.items() if key}) for number, row in tables[filled[0]] or ()]
    return list(rows), bool(named)


def _sheets(path: Path) -> list[Any]:
    file = io.BytesIO(read_bytes(path))
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ZooError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit. Save it as CSV.")
        merged = any(b"mergeCell " in archive.read(name) for name in archive.namelist() if "worksheets/" in name)
    # The read-only mode is far quicker, and knows nothing of merged cells.
    return list(openpyxl.load_workbook(file, read_only=not merged, data_only=True).worksheets)


def _grid(sheet: Any) -> Iterator[list[Any]]:
    above: dict[tuple[int, int], Any] = {}
    if sheet.parent.read_only:
        sheet.reset_dimensions()  # some programs state them wrongly
    else:
        for area in sheet.merged_cells.ranges:
            above |= dict.fromkeys(area.left, area.start_cell)
    for row, cells in enumerate(sheet.iter_rows(), 1):
        yield [_shown(above.get((row, column), cell)) for column, cell in enumerate(cells, 1)]


def _shown(cell: Any) -> str | Unshown:
    value = cell.value
    if value is None or cell.data_type == "e":
        return "#N/A" if value == "#N/A" else ""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).upper()
    if cell.number_format in ("General", "@") and isinstance(value, int | float):
        return f"{value:.15g}" if isinstance(value, float) else str(value)  # a spreadsheet's own precision
    if cell.number_format not in _REGIONAL_DATES:
        try:
            return str(_formatter().format(cell.number_format, value)).strip()
        except Exception:  # ssf has no error class of its own
            pass
    return Unshown(f"What the cell {cell.coordinate} shows depends on the computer that opens it. Save it as CSV.")


@cache
def _formatter() -> Any:
    from ssf import SSF

    return SSF(locale_support=False, errors="raise")
