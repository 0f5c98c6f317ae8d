"""A benchmark's table, computed from the predictions in its cells."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.errors import ZooError, suggest
from zoo.evaluation.intervals import Interval
from zoo.evaluation.markup import render
from zoo.evaluation.ranking import Ranking
from zoo.evaluation.storing import load_stored
from zoo.files import PathLike, as_path
from zoo.sheets import Sheet, notebook_html
from zoo.storage.job import Job
from zoo.sweeps import presenting
from zoo.sweeps.cells import Cells, Column, Outcome, Place
from zoo.sweeps.effects import Effect, Sums, corrected
from zoo.sweeps.presenting import Score

_Key = tuple[str, bool, str]
"""A model's name, whether it is blind, and a benchmark's label."""


@dataclass(kw_only=True)
class _Result:
    outcome: Outcome
    score: Score
    figure: str
    interval: Interval | None = None
    values: dict[str, tuple[float, int]] = field(default_factory=dict)
    """By its id, each question's share in the score, and its group."""
    caveats: dict[str, int] = field(default_factory=dict)
    unanswered: int = 0


class BenchmarkTable:
    """What `zoo.benchmark` returns. Its lists hold plain dicts, and it shows itself in a terminal or a notebook."""

    def __init__(self, folder: Path, record: Mapping[str, Any], metric: str | None, baseline: str | None) -> None:
        self._folder, self._labels, self._blind = folder, record["models"], record["blind"]
        self._columns = [Column.model_validate(each) for each in record["columns"]]
        self._rankings = {each.label: Ranking(metric or each.metric) for each in self._columns}
        self._rows = [(name, blind) for name in self._labels for blind in (False, True)[: 1 + self._blind]]
        self._baseline = find_model(self._labels, baseline) if baseline else record["baseline"]
        self._cells = {
            (name, blind, column.label): self._result(Place(name, column, blind))
            for name, blind in self._rows
            for column in self._columns
        }
        seeing = [key for key in self._cells if not key[1]]
        rivals = [key for key in seeing if self._baseline not in (None, key[0])]
        versus = self._compared({key: (self._baseline, False, key[2]) for key in rivals}, "model")
        for key in seeing:
            cell = self._cells[key]
            cell.score = replace(cell.score, versus=versus.get(key), is_baseline=key[0] == self._baseline)
        twins = {key: (key[0], True, key[2]) for key in seeing if self._blind}
        self._effects = list(self._compared(twins, "photo").values())

    @classmethod
    def read(cls, folder: PathLike, *, metric: str | None = None, baseline: str | None = None) -> "BenchmarkTable":
        """Open the table of the last command in `folder`. By default it has that command's metrics and baseline."""
        job = Job("benchmark", as_path(folder).absolute())
        if "models" not in (record := job.read() or {}):
            raise ZooError(f"{job.folder} holds no benchmark. Make one with `zoo benchmark`.")
        return cls(job.folder, record, metric, baseline)

    @property
    def results(self) -> list[dict[str, Any]]:
        """List each cell, as a dict with these keys.

        - Which it is: `model` (as it was typed), `label`, `benchmark` and `blind`.
        - Its headline: `metric`, `score` (None if it failed) and `interval`.
        - Against the baseline: `difference`, `difference_interval`, `p`, `corrected_p` and `significant`.
        - What was asked: `count`, `unanswered` and `tiny`.
        - Its outcome: `status` (done, failed, waiting or undefined), `reason`, and its evaluation's `folder`.
        """
        return [
            {"model": name, "label": self._labels[name], "benchmark": label, "blind": blind, "metric": cell.figure}
            | {"score": cell.score.value, "interval": cell.interval, **cell.score.figures()}
            | {"count": len(cell.values), "unanswered": cell.unanswered, "tiny": cell.outcome.tiny}
            | {"status": cell.score.absent if cell.outcome.status != "done" else "done"}
            | {"reason": cell.outcome.reason, "folder": cell.outcome.folder or None}
            for (name, blind, label), cell in sorted(self._cells.items(), key=lambda item: item[0][1])
        ]

    @property
    def failed(self) -> list[dict[str, Any]]:
        """Those of `results` that failed, each with its `reason`."""
        return [each for each in self.results if each["status"] == "failed"]

    @property
    def effects(self) -> list[dict[str, Any]]:
        """With `blind`, what the photos add to each model's score on each benchmark."""
        unused = ("pairs", "seeded", "percent", "lower_is_better")
        return [{key: value for key, value in each.to_dict().items() if key not in unused} for each in self._effects]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {"results": self.results, "effects": self.effects, "baseline": self._baseline, "notes": self._notes()}

    def to_pandas(self) -> Any:
        """Return a data frame with a row for each cell, and the columns of leaderboard.csv."""
        return presenting.figures_sheet(self.results, self._scores_sheet().caption).to_pandas()

    def export(self, folder: PathLike) -> None:
        """Write the tables as CSV, Markdown and LaTeX, and as report.html."""
        out = as_path(folder).absolute()
        shown = self._scores_sheet(out), self._effects_sheet(self._notes())
        sheets = {"Scores": shown[0], "What the photos add": self._effects_sheet([]), "Failed": self._failures()}
        about: dict[str, Any] = {"title": f"Benchmark {self._folder.name}", "ranks": False, "sentences": {}}
        about |= {"verdict": "", "notes": ["Each score links to its report and mistakes."]}
        page = render(Path(__file__).with_name("report.jinja"), sheets=sheets, plots={}, **about)
        figures = [presenting.figures_sheet(each) for each in (self.results, self.effects)]
        presenting.publish(out, self._folder, shown, figures, page)

    def blocks(self) -> list[Sheet | str]:
        """Return what a terminal or a notebook shows."""
        return [each for each in (self._scores_sheet(), self._effects_sheet([]), self._failures()) if each.rows]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.blocks()))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return notebook_html(*self.blocks())

    def _result(self, place: Place) -> _Result:
        outcome, ranking = Cells(self._folder).outcome(place), self._rankings[place.column.label]
        if outcome.status == "done":
            try:
                return _scored(self._folder / outcome.folder, outcome, ranking)
            except Exception as error:  # a plugin's metric may raise anything
                outcome = Outcome(status="failed", reason=str(error) or repr(error))
        absent = "failed" if outcome.status == "failed" else "waiting"
        return _Result(outcome=outcome, score=Score(absent=absent), figure=ranking.name)

    def _compared(self, pairs: Mapping[_Key, _Key], factor: str) -> dict[_Key, Effect]:
        """Compare each cell with its partner, on the questions that both have a score for. They are one family."""
        found = {}
        for key, other in pairs.items():
            ours, theirs = self._cells[key].values, self._cells[other].values
            rows = np.array([(*ours[id], theirs[id][0]) for id in ours if id in theirs]).reshape(-1, 3)
            if len(rows := rows[np.isfinite(rows).all(1)]):
                groups = np.unique(rows[:, 1], return_inverse=True)[1]
                a, b = (np.bincount(groups, weights=rows[:, side]) for side in (0, 2))
                sums = Sums({"a": a, "b": b}, np.bincount(groups), self._rankings[key[2]].percent, key[2])
                against = self._cells[other].outcome.shown or self._labels[other[0]]
                names = {"factor": factor, "level": self._labels[key[0]], "against": against}
                found[key] = sums.effect([{0: a - b}], seeded=True, **names)
        return dict(zip(found, corrected(list(found.values())), strict=True))

    def _scores_sheet(self, out: Path | None = None) -> Sheet:
        scores = {each: [self._cells[*row, each].score for row in self._rows] for each in self._rankings}
        cells = [
            presenting.score_cells(scores[label], ranking, 1 if ranking.percent else 3, out)
            for label, ranking in self._rankings.items()
        ]
        names = [[self._labels[name], *["no" if blind else "yes"] * self._blind] for name, blind in self._rows]
        caption = [
            f"The benchmarks are {'; '.join(map(self._about, self._columns))}.",
            "± is the distance to the farther end of the 95% interval, which is clustered by photo or group.",
            *presenting.score_caption(scores.values(), self._labels.get(self._baseline)),
            *self._notes(),
        ]
        rows = [[*own, *others] for own, *others in zip(names, *cells, strict=True)]
        return Sheet(["model", *["photo"] * self._blind, *scores], rows, (), " ".join(caption), 1 + self._blind)

    def _effects_sheet(self, notes: list[str]) -> Sheet:
        opening = "Each difference is the score with photos minus that without, clustered by photo or group."
        sheet = presenting.effects_sheet(self._effects, opening, notes)
        if not sheet.rows:
            return sheet
        place = list(sheet.header).index("factor")  # which is the photo throughout
        header, *rows = ([*row[:place], *row[place + 1 :]] for row in (sheet.header, *sheet.rows))
        header[place] = "model"
        return replace(sheet, header=header, rows=rows, names=sheet.names - 1)

    def _failures(self) -> Sheet:
        rows = [[self._name(key), each.outcome.reason] for key, each in self._cells.items() if each.outcome.reason]
        caption = "Tracebacks are in logs/. Repeat the command to try these again."
        return Sheet(["failed", "cause"], rows, caption=caption, names=2)

    def _about(self, column: Column) -> str:
        if column.reason:
            return f"{column.label} (which could not be read)"
        figures = (cell.figure for key, cell in self._cells.items() if key[2] == column.label and cell.values)
        ranking = self._rankings[column.label]
        count = (
            f"{column.count:,}" if column.count == column.total else f"the first {column.count:,} of {column.total:,}"
        )
        figure, options = next(figures, ranking.name), "".join(ranking.name.partition("(")[1:])
        figure += options * (options not in figure) + ", lower is better" * ranking.lower_is_better
        return f"{column.label} ({figure}, {count} questions)"

    def _name(self, key: _Key) -> str:
        return f"{self._labels[key[0]]}{' without the photo' * key[1]} on {key[2]}"

    def _notes(self) -> list[str]:
        return list(self._caveats())

    def _caveats(self) -> Iterator[str]:
        groups: dict[str, dict[str, None]] = defaultdict(dict)
        asked = {column.label: column.count for column in self._columns}
        for key, cell in self._cells.items():
            if cell.outcome.shown:
                groups[f"In their blind rows, these models got {cell.outcome.shown}"][self._labels[key[0]]] = None
            if cell.outcome.tiny:
                groups[f"These are {presenting.TINY}"][self._labels[key[0]]] = None
            if cell.outcome.status != "done":
                groups["These failed" if cell.outcome.reason else "These are unfinished"][self._name(key)] = None
            elif skipped := asked[key[2]] - len(cell.values):
                groups["Faulty questions that were skipped"][f"{skipped:,} for {self._name(key)}"] = None
        yield from (f"{words}: {'; '.join(names)}." for words, names in groups.items())
        if limited := [each.label for each in self._columns if each.count < each.total]:
            yield f"Only the first questions of {', '.join(limited)} were asked. Do not compare with published scores."
        yield from presenting.caveat_notes({self._name(key): e.caveats for key, e in self._cells.items() if e.caveats})
        for note in dict.fromkeys(note for column in self._columns for note in column.notes):
            yield f"{', '.join(column.label for column in self._columns if note in column.notes)}: {note}"


def find_model(labels: Mapping[str, str], wanted: str) -> str:
    """Return the name of the model that has this name or label."""
    wanted = str(wanted)
    if found := [name for name in labels if name == wanted] or [name for name in labels if labels[name] == wanted]:
        return found[0]
    raise ZooError(f"The baseline {wanted!r} is none of the models. {suggest(wanted, labels.values())}")


def _scored(folder: Path, outcome: Outcome, ranking: Ranking) -> _Result:
    stored = load_stored(folder)
    sheet = ranking.scoresheet(stored.predictions)
    summary, figure = sheet.overall(ranking.name), sheet.first_figure(ranking.name)
    value, interval = float(summary[figure]), summary["intervals"].get(figure)
    margin = max(value - interval[0], interval[1] - value) if interval else None
    score = Score(value=value, margin=margin, report=folder / "report.html")
    shares = zip(sheet.values(figure).tolist(), sheet.groups.tolist(), strict=True)
    return _Result(
        outcome=outcome,
        score=score if math.isfinite(value) else Score(absent="undefined"),
        figure=figure,
        interval=interval,
        values={str(each.id): share for each, share in zip(stored.predictions, shares, strict=True)},
        caveats=presenting.caveats_of(stored),
        unanswered=stored.record.get("unanswered", 0),
    )
