"""One table record, for the terminal, CSV, Markdown, LaTeX, HTML and pandas. In each, users' text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rich import box
from rich.console import Console
from rich.table import Table

from zoo.errors import ZooError
from zoo.files import replacing
from zoo.progress import printable

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_LATEX = str.maketrans(
    {mark: rf"\text{name}{{}}" for mark, name in (_NAMED | {"`": "asciigrave", "'": "quotesingle"}).items()}
    | {mark: rf"\{mark}" for mark in "&%$#_{}"}
    | {"[": "{[}", "*": "{*}", '"': r"\texttt{\char34}", "±": r"$\pm$"}
)


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are text or numbers. Each row may link to some folders, by their labels."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    links: Sequence[dict[str, str]] = ()

    def __rich__(self) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in self.header:
            table.add_column(printable(name), overflow="fold")
        for row in self.rows:
            table.add_row(*(printable(str(cell)) for cell in row))
        return table

    def __str__(self) -> str:
        Console(file=(text := io.StringIO()), width=10_000, markup=False, emoji=False, force_jupyter=False).print(self)
        return "\n".join(map(str.rstrip, text.getvalue().splitlines()))

    def markdown(self) -> str:
        lines = [[markdown_text(cell) for cell in row] for row in (self.header, *self.rows)]
        for line, links in zip(lines[1:], self.links, strict=False):
            line.append(" ".join(f"[{label}]({quote(path)})" for label, path in links.items()))
        lines[0] += ["runs"] * bool(self.links)
        lines.insert(1, ["---", *["---:"] * (len(lines[0]) - 1)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def latex(self) -> str:
        # Two hyphens or commas in a row would make a dash or a quotation mark.
        texts = (" & ".join(_one_line(cell).translate(_LATEX) for cell in row) for row in (self.header, *self.rows))
        head, *body = (re.sub(r"([-,])(?=\1)", r"\1{}", text) + r" \\" for text in texts)
        for place, links in enumerate(self.links):
            body[place] += f" % {_one_line(' '.join(links.values()))}"
        opening = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"]
        return "\n".join([*opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])

    def __html__(self) -> str:
        lines = [[escape(str(cell)) for cell in row] for row in self.rows]
        for line, links in zip(lines, self.links, strict=False):
            line.append(" ".join(f'<a href="{quote(path)}/">{escape(label)}</a>' for label, path in links.items()))
        head = "".join(f"<th>{escape(name)}</th>" for name in [*self.header, *["runs"] * bool(self.links)])
        body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in line)}</tr>" for line in lines)
        return f"<table>\n<tr>{head}</tr>\n{body}\n</table>"

    def write_csv(self, path: Path) -> None:
        # Excel needs the byte-order mark to read UTF-8. Quoting all text keeps a semicolon from starting a cell.
        with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = (map(safe_cell, row) for row in (self.header, *self.rows))
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(lines)

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ImportError as error:
            raise ZooError("to_pandas needs pandas: pip install pandas") from error
        return pandas.DataFrame(list(map(list, self.rows)), columns=list(self.header))


def notebook_html(*blocks: Sheet | str) -> str:
    """Lay out tables and paragraphs for a notebook. The classes keep MathJax from typesetting "$5 or $6"."""
    parts = (block.__html__() if isinstance(block, Sheet) else f"<p>{escape(block)}</p>" for block in blocks)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def markdown_text(text: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(text))


def safe_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay numbers."""
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def unguarded(value: Any) -> Any:
    """Undo `safe_cell`."""
    return value[1:] if isinstance(value, str) and value.startswith("'") and _needs_guard(value) else value


def _needs_guard(text: str) -> bool:
    text = text.lstrip("'")  # so that an apostrophe of the user's own is kept on the way back
    return text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)


def _one_line(text: Any) -> str:
    return " ".join(str(text).split())
