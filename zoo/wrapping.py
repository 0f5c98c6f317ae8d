"""Fitting a table to a narrow screen. A long name breaks after a mark such as + or /, and never within a word."""

import re
from collections.abc import Sequence
from html import escape

from rich.cells import cell_len

_PIECE = re.compile(r"[^\s+,(/&]*?(?:[+,(/&]+|(?<=\w)-(?=\w))\s*|\S+\s*|\s+")
_WORD = re.compile(r"\S+\s*|\s+")
_NARROWEST_NAME, _NARROWEST_OTHER, _LONGEST_PIECE = 16, 24, 40
"""In characters. A difference with its interval fits the second."""
_LONG_WORD = 24
_GAP = 3
"""The characters between two columns."""


def fitted_widths(columns: Sequence[Sequence[str]], names: int, room: int) -> list[int]:
    """Return each column's width. The widest are narrowed until all fit, or until a word would have to break."""
    widths = [max(cell_len(line) for text in column for line in text.split("\n")) for column in columns]
    if (excess := _span(widths) - room) <= 0:
        return widths
    pieces = ([cell_len(each.strip()) for text in column for each in _PIECE.findall(text)] for column in columns)
    least = [
        min(max([_NARROWEST_NAME if place < names else _NARROWEST_OTHER, *lengths]), _LONGEST_PIECE)
        for place, lengths in enumerate(pieces)
    ]
    while excess and (wide := [place for place, width in enumerate(widths) if width > least[place]]):
        widths[max(wide, key=widths.__getitem__)] -= 1
        excess -= 1
    return widths


def column_groups(widths: Sequence[int], names: int, room: int) -> list[list[int]]:
    """Split the columns into tables that each fit. The first `names` columns are repeated in all of them."""
    first = list(range(min(names, len(widths))))
    groups = [first.copy()]
    for place in range(names, len(widths)):
        if groups[-1] != first and _span([widths[each] for each in (*groups[-1], place)]) > room:
            groups.append(first.copy())
        groups[-1].append(place)
    return groups


def wrapped(text: str, width: int) -> str:
    """Break text into lines of at most `width`: at spaces, and within a longer name after its marks."""
    lines = []
    for paragraph in text.split("\n"):
        lines.append("")
        for word in _WORD.findall(paragraph):
            for piece in _PIECE.findall(word) if cell_len(word.rstrip()) > width else [word]:
                if lines[-1] and cell_len((lines[-1] + piece).rstrip()) > width:
                    lines.append("")
                lines[-1] += piece
    return "\n".join(map(str.rstrip, lines))


def breakable_html(text: str) -> str:
    """Escape text for HTML, and let a browser break its long names after their marks."""
    words = (_PIECE.findall(word) if len(word) > _LONG_WORD else [word] for word in _WORD.findall(text))
    return "".join("<wbr>".join(map(escape, pieces)) for pieces in words)


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)
