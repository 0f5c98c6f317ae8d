"""CSV files meant for reading, in which no user's text becomes a formula."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from zoo.files import replacing

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def safe_cell(value: Any) -> Any:
    """Text that a spreadsheet would run gets an apostrophe in front. Numbers stay numbers."""
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{value}"
    return value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Excel needs the byte-order mark to read UTF-8. Quoting all text keeps a semicolon from starting a cell.
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(safe_cell, header))
        writer.writerows(map(safe_cell, row) for row in rows)
