"""How commands print results. Users' text is never read as markup or as a terminal's control codes."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console

from zoo.progress import printable
from zoo.sheets import Sheet


def _console() -> Console:
    plain = Console()
    return Console(markup=False, highlight=False, emoji=False, width=None if plain.is_terminal else 200)


def show(text: str = "") -> None:
    _console().print(printable(text), soft_wrap=True)


def show_piece(text: str) -> None:
    """Print part of a line at once."""
    print(printable(text), end="", flush=True)


def show_json(result: Any) -> None:
    # JSON has no NaN, which stands for what is not known, such as the confidence of a server's answer.
    print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda name: None), indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table of text. Its columns wrap on a narrow terminal, and stay side by side."""
    _console().print(Sheet(header, list(rows), names=len(header)))


def show_blocks(blocks: Iterable[Sheet | str]) -> None:
    for block in blocks:
        if isinstance(block, Sheet):
            _console().print("", block, "")
        else:
            show(block)
