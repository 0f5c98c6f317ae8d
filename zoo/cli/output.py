"""How commands print results. Users' text is never read as markup or as a terminal's control codes."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from zoo.progress import printable


def _console() -> Console:
    plain = Console()
    return Console(markup=False, highlight=False, emoji=False, width=None if plain.is_terminal else 200)


def show(text: str = "") -> None:
    _console().print(printable(text), soft_wrap=True)


def show_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(printable(name), overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    _console().print(table)
