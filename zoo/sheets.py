"""One table record, for the terminal, CSV, Markdown, LaTeX, HTML and pandas. In each, users' text stays text."""

import csv
import io
import itertools
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from rich import box
from rich.console import Console, ConsoleOptions
from rich.table import Table
from rich.text import Text

from zoo.errors import ZooError
from zoo.files import replacing
from zoo.progress import printable
from zoo.wrapping import breakable_html, column_groups, fitted_widths, wrapped

MARK = "†"
"""Follows a difference that is significant."""
BOLD_NOTE = "The best score in each column is bold."
"""For a caption. Plain text has no bold type, so it leaves this out and writes "(best)" after such a score."""
_Spelt = TypeVar("_Spelt")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_LATEX = str.maketrans(
    {mark: rf"\text{name}{{}}" for mark, name in (_NAMED | {"`": "asciigrave", "'": "quotesingle"}).items()}
    | {mark: rf"\{mark}" for mark in "&%$#_{}"}
    | {"[": "{[}", "*": "{*}", '"': r"\texttt{\char34}", "±": r"$\pm$", "−": "$-$", MARK: r"$^\dagger$"}
)
_LONGEST_CAPTION = 2000
"""LaTeX first sets a caption on one line, which may not be wider than 5.7 metres."""


@dataclass(frozen=True)
class Cell:
    """Text that may be bold, have a smaller second line, and in HTML lead to a file."""

    text: str
    bold: bool = False
    below: str = ""
    link: str = ""


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are text, numbers or `Cell`s. Each row may link to reports, by their labels."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    links: Sequence[dict[str, str]] = ()
    caption: str = ""
    names: int = 1
    """How many of the first columns name a row, and so are set to the left."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table | Text]:
        plain = not (console.is_terminal or console.is_jupyter)

        def lines(cell: Cell) -> str:
            return printable(cell.text + " (best)" * (cell.bold and plain) + f"\n{cell.below}" * bool(cell.below))

        header, rows = list(map(printable, self.header)), self._spelt(lambda cell: (lines(cell), cell.bold))
        columns = [[name, *(row[place][0] for row in rows if row[place:])] for place, name in enumerate(header)]
        widths = fitted_widths(columns, self.names, options.max_width)
        for number, group in enumerate(column_groups(widths, self.names, options.max_width)):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for place in group:
                table.add_column(Text(wrapped(header[place], widths[place])), overflow="fold")
            for row in rows:
                table.add_row(*(_terminal_cell(*row[place], widths[place]) for place in group if row[place:]))
            yield from [Text()] * bool(number)
            yield table
        if caption := self.caption.replace(BOLD_NOTE, "").replace("  ", " ").strip() if plain else self.caption:
            yield Text(f"\n{printable(caption)}")

    def __str__(self) -> str:
        file = io.StringIO()
        Console(file=file, width=100_000, force_terminal=False, force_jupyter=False).print(self)
        return "\n".join(map(str.rstrip, file.getvalue().splitlines()))

    def markdown(self) -> str:
        lines = [list(map(markdown_text, self.header)), *self._spelt(_markdown_cell)]
        for line, links in zip(lines[1:], self.links, strict=False):
            line.append(" ".join(f"[{label}]({quote(path)})" for label, path in links.items()))
        lines[0] += ["reports"] * bool(self.links)
        lines.insert(1, [*["---"] * self.names, *["---:"] * (len(lines[0]) - self.names)])
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"{table}\n\n{markdown_text(self.caption)}" if self.caption else table

    def latex(self, label: str = "results") -> str:
        """Return a floating table, which shrinks to the line's width if it is wider."""
        rows = [list(map(_latex_text, self.header)), *self._spelt(_latex_cell)]
        head, *body = (" & ".join(row) + r" \\" for row in rows)
        for place, links in enumerate(self.links):
            body[place] += f" % {_one_line(' '.join(links.values()))}"
        caption, *rest = textwrap.wrap(self.caption, _LONGEST_CAPTION, break_on_hyphens=False) or [""]
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table}[htbp]",
            rf"\caption{{{_latex_text(caption)}}}\label{{tab:{label}}}",
            r"\smallskip\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * self.names}{'r' * (len(self.header) - self.names)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"),
            *[rf"\par\smallskip\raggedright {_latex_text(' '.join(rest))}"] * bool(rest),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def __html__(self) -> str:
        lines = self._spelt(_html_cell)
        for line, links in zip(lines, self.links, strict=False):
            line.append(" ".join(f'<a href="{quote(path)}">{escape(label)}</a>' for label, path in links.items()))

        def row(tag: str, cells: Iterable[str]) -> str:
            sides = (' style="text-align: left"' * (0 < place < self.names) for place in itertools.count())
            return (
                f"<tr>{''.join(f'<{tag}{side}>{cell}</{tag}>' for cell, side in zip(cells, sides, strict=False))}</tr>"
            )

        head = row("th", map(escape, [*self.header, *["reports"] * bool(self.links)]))
        table = ['<div class="scrolls"><table>', head, *(row("td", line) for line in lines), "</table></div>"]
        # The caption stands outside the table, so that it stays in view while a wide table scrolls.
        return "\n".join([*table, *[f'<p class="caption">{escape(self.caption)}</p>'] * bool(self.caption)])

    def write_csv(self, path: Path, delimiter: str = ",") -> None:
        # Excel needs the byte-order mark to read UTF-8. Quoting all text keeps a semicolon from starting a cell.
        with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = (map(safe_cell, row) for row in (self.header, *self.rows))
            csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerows(lines)

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ImportError as error:
            raise ZooError("to_pandas needs pandas: pip install pandas") from error
        frame = pandas.DataFrame(list(map(list, self.rows)), columns=list(self.header))
        frame.attrs |= {"caption": self.caption} if self.caption else {}
        return frame

    def _spelt(self, spell: Callable[[Cell], _Spelt]) -> list[list[_Spelt]]:
        return [[spell(cell if isinstance(cell, Cell) else Cell(str(cell))) for cell in row] for row in self.rows]


def notebook_html(*blocks: Sheet | str) -> str:
    """Lay out tables and paragraphs for a notebook. The classes keep MathJax from typesetting "$5 or $6"."""
    paragraph = '<p style="white-space: pre-wrap">{}</p>'.format
    parts = (block.__html__() if isinstance(block, Sheet) else paragraph(escape(block)) for block in blocks)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def markdown_text(text: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(text))


def safe_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay numbers."""
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def unguarded(value: Any) -> Any:
    """Undo `safe_cell`."""
    return value[1:] if isinstance(value, str) and value.startswith("'") and _needs_guard(value) else value


def _terminal_cell(text: str, bold: bool, width: int) -> Text:
    first, *others = wrapped(text, width).partition("\n")
    return Text.assemble((first, "bold" * bold), *others)


def _markdown_cell(cell: Cell) -> str:
    text = f"**{markdown_text(cell.text)}**" if cell.bold else markdown_text(cell.text)
    return f"{text}<br>{markdown_text(cell.below)}" if cell.below else text


def _latex_text(text: str) -> str:
    # Two hyphens or commas in a row would make a dash or a quotation mark.
    return re.sub(r"([-,])(?=\1)", r"\1{}", printable(_one_line(text)).replace("\ufffd", "?").translate(_LATEX))


def _latex_cell(cell: Cell) -> str:
    text = rf"\textbf{{{_latex_text(cell.text)}}}" if cell.bold else _latex_text(cell.text)
    below = rf"\\[-3pt]{{\scriptsize {_latex_text(cell.below)}}}\\[2pt]"
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}{below}\end{{tabular}}" if cell.below else text


def _html_cell(cell: Cell) -> str:
    text = f"<b>{escape(cell.text)}</b>" if cell.bold else breakable_html(cell.text)
    text = f"&emsp;{text.lstrip()}" if text.startswith("  ") else text  # a row that belongs to the one above
    text = f'<a href="{quote(cell.link)}">{text}</a>' if cell.link else text
    return f"{text}<br><small>{escape(cell.below)}</small>" if cell.below else text


def _needs_guard(text: str) -> bool:
    text = text.lstrip("'")  # so that an apostrophe of the user's own is kept on the way back
    return text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)


def _one_line(text: Any) -> str:
    return " ".join(str(text).split())
