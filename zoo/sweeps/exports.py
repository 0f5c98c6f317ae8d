"""A conclusion as plain text, CSV, Markdown and LaTeX. In each, users' text stays text."""

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from zoo.errors import ZooError, ZooWarning
from zoo.evaluation.spreadsheet import write_csv
from zoo.files import file_digest, updating, write_text
from zoo.sweeps.conclusion import UNRANKED_HEADER, Conclusion
from zoo.sweeps.trial import Trial

# The files of a report, and how each has always begun.
_OPENINGS = {
    "leaderboard.csv": r'"?model"?,.*,"?trainable"?,"?seconds"?,"?runs"?\n',
    "leaderboard.md": r"\| model \| .* \| trainable \| training \| runs \|\n",
    "leaderboard.tex": r"% Needs \\usepackage\{booktabs\}\.\n\\begin\{tabular\}",
    "report.html": r"(?s)<!doctype html>\n.*<title>Sweep .*<h1>Sweep ",
}
_LATEX = {
    **{mark: rf"\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
}


def write_all(conclusion: Conclusion, folder: Path) -> None:
    from zoo.sweeps.page import page

    for name in () if folder == conclusion.source else _OPENINGS:
        if os.path.lexists(folder / name) and not _is_exported(folder / name):
            raise ZooError(f"{folder / name} is not from a sweep, and would be lost. Choose another folder.")
    runs = {trial.id: _run(conclusion, trial, folder) for trial in conclusion.trials}
    links = {id: quote(run) for id, run in runs.items()}
    exported = [name for name in _OPENINGS if _is_exported(folder / name)]
    with updating(folder, kind="sweep report", editable=_OPENINGS, unlisted=lambda _: exported) as draft:
        _write_csv(conclusion, runs, draft / "leaderboard.csv")
        write_text(draft / "leaderboard.md", _markdown(conclusion, links))
        write_text(draft / "leaderboard.tex", _latex(conclusion))
        write_text(draft / "report.html", page(conclusion, links))
        digests = {name: file_digest(draft / name) for name in _OPENINGS}
    for name, digest in digests.items():
        if not (folder / name).is_file() or file_digest(folder / name) != digest:
            message = f"{folder / name} was edited, so it is left as it is. Delete it to get the current one."
            warnings.warn(message, ZooWarning, stacklevel=3)


def _is_exported(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return re.match(_OPENINGS[path.name], file.read(2**16)) is not None
    except OSError:
        return False


def text(conclusion: Conclusion) -> str:
    blocks = []
    if conclusion.rows:
        blocks.append(_columns([conclusion.header, *map(conclusion.cells, conclusion.rows)]))
    blocks += ["\n  ".join([f"{factor}:", *sentences]) for factor, sentences in conclusion.sentences.items()]
    if unranked := conclusion.unranked:
        blocks.append(_columns([UNRANKED_HEADER, *unranked]))
    return "\n\n".join([*blocks, "\n".join(conclusion.notes)])


def _columns(lines: Sequence[Sequence[str]]) -> str:
    lines = [list(map(_one_line, line)) for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _write_csv(conclusion: Conclusion, runs: dict[str, str], path: Path) -> None:
    rows = conclusion.rows
    factors, types = list(rows[0].factors) if rows else [], conclusion.all_types
    header = ["model", *factors, conclusion.metric, "spread", "seeds", *types, "parameters", "trainable", "seconds"]
    lines = (
        [
            *(row.label, *row.factors.values(), row.mean, row.spread, len(row.trials)),
            *map(row.by_type.get, types),
            *(row.trials[0].parameters, row.trials[0].trainable, row.seconds),
            " ".join(runs[trial.id] for trial in row.trials),
        ]
        for row in rows
    )
    write_csv(path, [*header, "runs"], lines)


def _markdown(conclusion: Conclusion, links: dict[str, str]) -> str:
    def escape(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(cell))

    lines = [[*map(escape, conclusion.header), "runs"], ["---", *["---:"] * (len(conclusion.header) - 1), "---"]]
    for row in conclusion.rows:
        runs = " ".join(f"[{trial.seed}]({links[trial.id]})" for trial in row.trials)
        lines.append([*map(escape, conclusion.cells(row)), runs])
    blocks = ["\n".join(f"| {' | '.join(line)} |" for line in lines)]
    blocks.append("\n".join(f"- {each.factor}: {escape(each.sentence)}" for each in conclusion.effects))
    return "\n\n".join(filter(None, [*blocks, escape(" ".join(conclusion.notes))])) + "\n"


def _latex(conclusion: Conclusion) -> str:
    def line(cells: Sequence[str]) -> str:
        text = " & ".join(_one_line(cell).translate(str.maketrans(_LATEX)) for cell in cells)
        return re.sub(r"([-,])(?=\1)", r"\1{}", text) + r" \\"  # two in a row would make a dash or a quotation mark

    body = [
        f"{line(conclusion.cells(row))} % {' '.join(f'runs/{trial.id}' for trial in row.trials)}"
        for row in conclusion.rows
    ]
    opening = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{l{'r' * (len(conclusion.header) - 1)}}}"]
    rules = [r"\toprule", line(conclusion.header), r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*opening, *rules, r"\end{tabular}", ""])


def _run(conclusion: Conclusion, trial: Trial, start: Path) -> str:
    return Path(os.path.relpath(conclusion.source / "runs" / trial.id, start)).as_posix()


def _one_line(text: str) -> str:
    return " ".join(text.split())
