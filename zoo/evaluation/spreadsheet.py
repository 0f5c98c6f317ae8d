"""CSV files meant for reading, in which no user's text becomes a formula."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from zoo.files import replacing

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def safe_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay numbers."""
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def unguarded(value: Any) -> Any:
    """Undo `safe_cell`."""
    return value[1:] if isinstance(value, str) and value.startswith("'") and _needs_guard(value) else value


def _needs_guard(text: str) -> bool:
    text = text.lstrip("'")  # so that an apostrophe of the user's own is kept on the way back
    return text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Excel needs the byte-order mark to read UTF-8. Quoting all text keeps a semicolon from starting a cell.
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(safe_cell, header))
        writer.writerows(map(safe_cell, row) for row in rows)
