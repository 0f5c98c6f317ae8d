"""What a sweep has found so far."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.evaluation.ranking import Ranking
from zoo.files import PathLike, as_path
from zoo.sheets import Sheet, notebook_html
from zoo.sweeps import leaderboard, presenting
from zoo.sweeps.cells import Column
from zoo.sweeps.effects import corrected
from zoo.sweeps.factors import factor_columns, find_baseline, name_defaults
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.standings import Standings
from zoo.sweeps.trial import Trial


class Table:
    """What `zoo.sweep` returns. Its lists hold plain dicts, and it shows itself in a terminal or a notebook."""

    def __init__(
        self,
        trials: Sequence[Trial],
        folder: SweepFolder | None = None,
        metric: str | None = None,
        baseline: str | None = None,
    ) -> None:
        self._folder, self._record = folder, (record := folder.record() if folder else {})
        trials, self._verdict = name_defaults(trials), folder.verdict() if folder else ""
        further = [Column.model_validate(each) for each in record.get("further tests", ())]
        ranking = Ranking(metric or record.get("metric", "accuracy"))
        first = Standings(
            record["test label"] if further else "", trials, ranking, folder.evaluation if folder else None
        )
        self._tests = [first, *(Standings.further(folder, each, trials, metric) for each in further if folder)]
        self._trials, self._rows, self.metric = first.scored.trials, first.rows, first.scored.figure
        self._effects = corrected([each for test in self._tests for each in test.effects])
        wanted = baseline or record.get("baseline")
        self._baseline = find_baseline(trials, wanted) if wanted else None
        base = next(
            (row for row in self._rows if self._baseline and row.key == leaderboard.row_key(self._baseline)), None
        )
        found = {row: effect for test in self._tests if base for row, effect in test.versus(base).items()}
        versus = dict(zip(found, corrected(list(found.values())), strict=True))
        self._scores = [[test.score(row, versus, base) for row in self._rows] for test in self._tests]

    @classmethod
    def read(cls, folder: PathLike, *, metric: str | None = None, baseline: str | None = None) -> "Table":
        """Open the sweep in `folder`, which may still be running.

        Any `metric` can rank it, and any of its models can be the `baseline`. By default, they are its own.
        """
        stored = SweepFolder(as_path(folder).absolute())
        return cls(stored.trials(), stored, metric, baseline)

    @cached_property
    def trials(self) -> list[dict[str, Any]]:
        """Each has a name, a seed, a status and metrics; a reason if it failed or was skipped; and its run's folder."""
        varied = leaderboard.varied_settings(self._trials)
        hidden = {"qualified", "chosen", "inputs", "order", "ranked_on", "labels", "defaults"}
        return [
            {"name": trial.name, "label": leaderboard.label(trial, varied), **trial.model_dump(exclude=hidden)}
            | {"run": f"runs/{trial.id}"}
            for trial in self._trials
        ]

    @property
    def leaderboard(self) -> list[dict[str, Any]]:
        """Each model's mean and spread over its finished seeds, best first."""
        return [row.to_dict() for row in self._rows]

    @property
    def results(self) -> list[dict[str, Any]]:
        """Each model's mean and spread on each test set, with its difference from the baseline."""
        unnamed = self._record.get("test label") or ("test" if self._record.get("test data") else "validation")
        return [
            {"model": row.label, "benchmark": test.label if self._tests[1:] else unnamed}
            | {"metric": test.scored.figure, "score": score.value, "spread": score.margin, **score.figures()}
            | {"status": score.absent or "done"}
            for row, *scores in zip(self._rows, *self._scores, strict=True)
            for test, score in zip(self._tests, scores, strict=True)
        ]

    @property
    def failed(self) -> list[dict[str, Any]]:
        """The finished trials that could not be scored on a test set after the first, each with its `reason`."""
        return [
            {"trial": trial.id, "benchmark": test.label, "reason": trial.reason}
            for test in self._tests[1:]
            for trial in test.scored.trials
            if trial.status == "failed"
        ]

    @property
    def effects(self) -> list[dict[str, Any]]:
        """Differences between two parts or settings over matched trials, each with its interval and a sentence.

        With up to five parts in a slot, every two are compared; with more, each is compared with the first one listed.
        Recipes are also compared whole, and blind models count only for the image slot. Seeds and photos are crossed
        random effects, and a seed counts once, however many pairs share it. `detected` says that the interval excludes
        0, and `significant` that the effect survives Holm's correction.
        """
        return [each.to_dict() | {"sentence": each.sentence} for each in self._effects]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        lists = {name: getattr(self, name) for name in ("trials", "leaderboard", "results", "failed", "effects")}
        notes = [*filter(None, [self._verdict]), *self._advice(), *self._caveats()]
        return {"metric": self.metric, **lists, "notes": notes}

    def to_pandas(self) -> Any:
        """Return the leaderboard as a data frame, with the columns of leaderboard.csv."""
        return self._figures(Path("runs")).to_pandas()

    def export(self, folder: PathLike) -> None:
        """Write the leaderboard and the effects as CSV, Markdown and LaTeX, and as report.html."""
        from zoo.sweeps.page import page

        out, source = as_path(folder).absolute(), self._folder.path if self._folder else Path().absolute()
        runs, sentences = Path(os.path.relpath(source / "runs", out)), defaultdict(list)
        for each in self._effects:
            sentences[", on ".join(filter(None, [each.factor, each.benchmark]))].append(each.sentence)
        shown = self._scores_sheet(out, runs), self._effects_sheet(list(self._caveats()))
        sheets = {"Leaderboard": shown[0], "Effects": shown[1], "Not ranked": leaderboard.unranked(self._trials)}
        title = f"Candidates of the fit {source.resolve().parent.name}" if self._verdict else f"Sweep {source.name}"
        notes = [*self._advice(), "Each seed links to its report and mistakes, and each score to its first seed's."]
        about: dict[str, Any] = {"title": title, "verdict": self._verdict, "notes": notes, "sentences": sentences}
        first = self._tests[0]
        about["plotted_on"] = first.label if self._tests[1:] else None
        plotted = self._rows, self._effects[: len(first.effects)], first.ranking
        sheets["Effects"] = self._effects_sheet([])  # the leaderboard above it has the caveats
        text = page(*plotted, sheets=sheets | {"Failed": self._failures()}, ranks=bool(self._rows), **about)
        presenting.publish(out, source, shown, [self._figures(runs), presenting.figures_sheet(self.effects)], text)

    def blocks(self) -> list[Sheet | str]:
        """Return what a terminal or a notebook shows."""
        sheets = self._scores_sheet(), self._effects_sheet([]), leaderboard.unranked(self._trials), self._failures()
        notes = [*self._advice(), *(() if self._rows else self._caveats())]
        return [*filter(None, [self._verdict]), *(each for each in sheets if each.rows), "\n".join(notes)]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.blocks()))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return notebook_html(*self.blocks())

    def _scores_sheet(self, out: Path | None = None, runs: Path | None = None) -> Sheet:
        names, shared = factor_columns(self._rows)
        scores = [
            presenting.score_cells(own, test.ranking, 2 if test.ranking.percent else 4, out)
            for test, own in zip(self._tests, self._scores, strict=True)
        ]
        details = leaderboard.details(self._rows, self._tests[0].ranking.percent, types=not self._tests[1:])
        header = [*names, *(test.label for test in self._tests), *(name for name, _ in details)]
        rows = list(zip(*names.values(), *scores, *(cells for _, cells in details), strict=True))
        links = [
            {f"seed {e.seed}": (runs / e.id / "evaluation" / "report.html").as_posix() for e in row.trials}
            for row in self._rows
            if runs
        ]
        varied = leaderboard.varied_settings(self._trials)
        baseline = leaderboard.label(self._baseline, varied) if self._baseline else None
        spread = any(score.margin is not None for own in self._scores for score in own)
        caption = [
            "Scores are means over seeds, ± their standard deviation." if spread else "Each model has one seed.",
            *[f"Every model has {', '.join(shared)}."] * bool(shared),
            *presenting.score_caption(self._scores, baseline),
            *self._caveats(),
        ]
        return Sheet(header, rows, links, " ".join(caption), max(len(names), 1))

    def _effects_sheet(self, notes: Sequence[str]) -> Sheet:
        opening = (
            "Each effect is the mean of level minus against, over pairs of models that differ in nothing else, "
            "compared seed by seed. Intervals allow for variation between seeds and between photos."
        )
        if len({row.blind for row in self._rows}) > 1:
            opening += " Blind models count only in the effects of the image encoder."
        return presenting.effects_sheet(self._effects, opening, notes)

    def _figures(self, runs: Path) -> Sheet:
        """Return the leaderboard for programs, with any further test sets and differences in the last columns."""
        more: list[dict[str, Any]] = [{} for _ in self._rows]
        for test, scores in zip(self._tests, self._scores, strict=True):
            for columns, score in zip(more, scores, strict=True):
                own = {"": score.value, "spread": score.margin} if self._tests[1:] else {}
                own |= presenting.flat(score.figures()) if self._baseline else {}
                columns |= {f"{test.label * bool(self._tests[1:])} {name}".strip(): own[name] for name in own}
        return leaderboard.figures(self._rows, self.metric, runs, more, self._scores_sheet().caption)

    def _failures(self) -> Sheet:
        return Sheet(["trial", "failed on", "cause"], [list(each.values()) for each in self.failed], names=3)

    def _advice(self) -> list[str]:
        """Return the notes for whoever runs the sweep, which have no place in a caption."""
        counts = Counter(trial.status for trial in self._trials)
        tally = f"Trials: {', '.join(f'{count:,} {status}' for status, count in sorted(counts.items())) or 'none'}."
        seeds = [len(row.trials) for row in self._rows]
        if self._verdict:  # `zoo fit` has none of the options below
            return [tally, *["The failed trials' logs are in logs/."] * bool(counts["failed"])]
        notes = {
            "Add --test to rank the models on questions that played no part in training.": not self._record.get(
                "test data"
            ),
            "With only two seeds the intervals are wide. A third seed would narrow them a lot.": seeds[1:]
            and max(seeds) == 2,
            "Failed trials are not ranked. Their logs are in logs/, and --retry runs them again.": counts["failed"],
        }
        return [tally, *(note for note, applies in notes.items() if applies and self._folder)]

    def _caveats(self) -> Iterator[str]:
        if self._folder is None:
            return
        first, *further = self._tests
        yield from (f"The {split} data is {about}." for split, about in self._record.get("sources", {}).items())
        ranked = f"Models are ranked by {self.metric} on {f'{first.scored.count:,}' if first.scored.count else 'the'}"
        if self._record["test data"]:
            yield f"{ranked} test questions{f' of {first.label}' * bool(further)}, not by the validation data."
        else:
            yield f"{ranked} validation questions. These also chose the checkpoints, so scores are a little optimistic."
        yield from (
            f"{e.label} is scored by {e.scored.figure} on {e.scored.count:,} questions." for e in further if e.rows
        )
        if any(row.blind for row in self._rows):
            yield "A model whose image is none is blind: it was trained and scored without photos."
        if self._record["identity"]["tiny"]:
            yield f"These are {presenting.TINY}."
        counts = {}
        for test in self._tests:
            where, statuses = f" on {test.label}" * bool(further), Counter(str(e.status) for e in test.scored.trials)
            yield from [f"A lower {test.scored.figure} is better{where}."] * test.ranking.lower_is_better
            yield from (f"{test.label}: {note}" if further else note for note in test.scored.notes)
            for status, words in {"failed": "failed", "waiting": "are unfinished"}.items():
                if statuses[status]:
                    yield f"{statuses[status]:,} of {len(self._trials):,} trials {words}{where}, and are left out."
            own = test.scored.caveats.values()
            counts[f"the worst trial{where}"] = {words: max(e[words] for e in own) for each in own for words in each}
        yield from presenting.caveat_notes(counts)
