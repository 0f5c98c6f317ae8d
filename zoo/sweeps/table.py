"""What a sweep has found so far."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.evaluation.ranking import Ranking
from zoo.files import PathLike, as_path
from zoo.sheets import Sheet, markdown_text, notebook_html
from zoo.storage.job import Job
from zoo.sweeps import leaderboard
from zoo.sweeps.effects import effects
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.scoring import Scored, score_trials
from zoo.sweeps.trial import Trial


class Table:
    """What `zoo.sweep` returns. Its lists hold plain dicts, and it shows itself in a terminal or a notebook."""

    def __init__(self, trials: Sequence[Trial], folder: SweepFolder | None = None, metric: str = "accuracy") -> None:
        self._ranking, self._folder = (ranking := Ranking(metric)), folder
        scored = score_trials(folder, trials, ranking) if folder else Scored(trials=list(trials), figure=ranking.name)
        self._scored, self.metric = scored, scored.figure
        self._rows = leaderboard.rank(scored.trials, self.metric, lower_is_better=ranking.lower_is_better)
        self._effects = (
            effects(self._rows, scored.sums, scored.questions, percent=ranking.percent) if scored.sums else []
        )

    @classmethod
    def read(cls, folder: PathLike, *, metric: str | None = None) -> "Table":
        """Open the sweep in `folder`, which may still be running. Any `metric` can rank it; by default, its own."""
        stored = SweepFolder(as_path(folder).absolute())
        return cls(stored.trials(), stored, metric or stored.record()["metric"])

    @cached_property
    def trials(self) -> list[dict[str, Any]]:
        """Each has a name, a seed, a status and metrics; a reason if it failed or was skipped; and its run's folder."""
        varied = leaderboard.varied_settings(self._scored.trials)
        hidden = {"qualified", "chosen", "inputs", "order", "ranked_on", "labels"}
        return [
            {"name": trial.name, "label": leaderboard.label(trial, varied), **trial.model_dump(exclude=hidden)}
            | {"run": f"runs/{trial.id}"}
            for trial in self._scored.trials
        ]

    @property
    def leaderboard(self) -> list[dict[str, Any]]:
        """Each model's mean and spread over its finished seeds, best first."""
        return [row.to_dict() for row in self._rows]

    @property
    def effects(self) -> list[dict[str, Any]]:
        """Differences between two parts or settings over matched trials, each with its interval and a sentence."""
        return [{**asdict(each), "detected": each.detected, "sentence": each.sentence} for each in self._effects]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        lists = {"trials": self.trials, "leaderboard": self.leaderboard, "effects": self.effects}
        return {"metric": self.metric, **lists, "notes": self._notes()}

    def to_pandas(self) -> Any:
        """Return the leaderboard as a data frame, with the columns of leaderboard.csv."""
        return leaderboard.figures(self._rows, self.metric, Path("runs")).to_pandas()

    def export(self, folder: PathLike) -> None:
        """Write leaderboard.csv, leaderboard.md, leaderboard.tex and report.html."""
        from zoo.sweeps.page import page

        out, source = as_path(folder).absolute(), self._folder.path if self._folder else Path().absolute()
        runs, notes, sentences = Path(os.path.relpath(source / "runs", out)), self._notes(), self._sentences()
        shown = leaderboard.shown(self._rows, self.metric, self._ranking.percent, runs)
        listed = "\n".join(f"- {each.factor}: {markdown_text(each.sentence)}" for each in self._effects)
        about = {"title": source.name, "sheet": shown, "notes": notes, "sentences": sentences}
        texts = {
            "leaderboard.md": "\n\n".join(filter(None, [shown.markdown(), listed, markdown_text(" ".join(notes))]))
            + "\n",
            "leaderboard.tex": shown.latex(),
            "report.html": page(self._rows, self._effects, self._ranking.percent, unranked=self._unranked(), **about),
        }
        with Job("sweep report", out, inner=out.resolve() == source.resolve()).publishing() as draft:
            leaderboard.figures(self._rows, self.metric, runs).write_csv(draft / "leaderboard.csv")
            for name, text in texts.items():
                (draft / name).write_text(text, encoding="utf-8", errors="replace", newline="")

    def __str__(self) -> str:
        return "\n\n".join(map(str, self._blocks()))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return notebook_html(*self._blocks())

    def _blocks(self) -> list[Sheet | str]:
        sheets = [leaderboard.shown(self._rows, self.metric, self._ranking.percent), self._unranked()]
        sentences = ["\n  ".join([f"{factor}:", *own]) for factor, own in self._sentences().items()]
        return [
            *sheets[:1] * bool(self._rows),
            *sentences,
            *sheets[1:] * bool(sheets[1].rows),
            "\n".join(self._notes()),
        ]

    def _unranked(self) -> Sheet:
        return leaderboard.unranked(self._scored.trials)

    def _sentences(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for effect in self._effects:
            found[effect.factor].append(effect.sentence)
        return found

    def _notes(self) -> list[str]:
        counts = Counter(trial.status for trial in self._scored.trials)
        tally = f"Trials: {', '.join(f'{count:,} {status}' for status, count in sorted(counts.items())) or 'none'}."
        if self._folder is None:
            return [tally]
        record, seeds = self._folder.record(), [len(row.trials) for row in self._rows]
        ranked = f"Ranked by {self.metric} on {f'{self._scored.count:,}' if self._scored.count else 'the'}"
        notes = {
            f"{ranked} test questions, which chose no checkpoint.": record["test data"],
            f"{ranked} validation questions that also chose each checkpoint, which flatters the scores a little. "
            "Add --test for a split that chose nothing.": not record["test data"],
            f"A lower {self.metric} is better.": self._ranking.lower_is_better,
            **dict.fromkeys(self._scored.notes, True),
            "Two seeds say little of luck in training, so intervals are wide. A third narrows them most.": seeds[1:]
            and max(seeds) == 2,
            "These are tiny forms, whose scores say nothing about the real models.": record["identity"]["tiny"],
            "Failed trials are never ranked. Their logs are in logs/, and --retry runs them again.": counts["failed"],
        }
        return [tally, *(note for note, applies in notes.items() if applies)]
