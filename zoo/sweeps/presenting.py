"""What sweeps' and benchmarks' tables share: scores, differences, effects and captions as a paper prints them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.evaluation.ranking import Ranking
from zoo.evaluation.storing import Stored
from zoo.sheets import BOLD_NOTE, MARK, Cell, Sheet
from zoo.storage.job import Job
from zoo.sweeps.effects import Effect

TINY = "tiny forms, whose scores say nothing about the real models"
_MOST_NAMED = 6


@dataclass(frozen=True, kw_only=True)
class Score:
    """Holds one cell of a table of scores."""

    value: float | None = None
    absent: str = ""
    """What is shown where there is no value."""
    margin: float | None = None
    """What follows ±."""
    report: Path | None = None
    """The page with its mistakes."""
    versus: Effect | None = None
    """Its difference from the baseline."""
    is_baseline: bool = False

    def figures(self) -> dict[str, Any]:
        """Return its difference from the baseline for programs."""
        versus = self.versus.to_dict() if self.versus else {}
        own = {"difference": versus.get("points"), "difference_interval": versus.get("interval")}
        return own | {name: versus.get(name) for name in ("p", "corrected_p", "significant")}


def score_cells(scores: Sequence[Score], ranking: Ranking, digits: int, out: Path | None) -> list[Cell]:
    """Return one benchmark's column. Scores that print as the best one does are bold. Links start from `out`."""
    values = [round(each.value, digits) for each in scores if each.value is not None]
    best, cells = (min if ranking.lower_is_better else max)(values) if values[1:] else None, []
    for each in scores:
        if each.value is None:
            cells.append(Cell(each.absent))
            continue
        text = f"{each.value:.{digits}f}" + ("" if each.margin is None else f" ± {each.margin:.{digits}f}")
        below = "baseline" if each.is_baseline else " ".join(_difference(each.versus, digits)) if each.versus else ""
        link = Path(os.path.relpath(each.report, out)).as_posix() if out and each.report else ""
        cells.append(Cell(text.replace("-", "−"), round(each.value, digits) == best, below.strip(), link))
    return cells


def score_caption(columns: Iterable[Sequence[Score]], baseline: str | None) -> list[str]:
    """Explain the bold type, and the differences from the baseline."""
    columns = list(columns)
    family = [each.versus for column in columns for each in column if each.versus]
    sentences = [BOLD_NOTE] * any(column[1:] for column in columns)
    if family:
        sentences.append(f"The line under a score gives its paired difference from {baseline}, with a 95% interval.")
    elif baseline and sentences:
        sentences.append(f"Nothing can be compared with the baseline, {baseline}.")
    return [*sentences, *_mark_caption(family)]


def effects_sheet(effects: Sequence[Effect], opening: str, notes: Sequence[str]) -> Sheet:
    """Return the table of effects for people, without the columns that would say nothing."""
    rows = []
    for effect in effects:
        (points, interval), p = _difference(effect, 1 if effect.percent else 3), effect.corrected_p
        level, against = (each.removeprefix(f"{effect.factor}=") for each in (effect.level, effect.against))
        named = {"benchmark": effect.benchmark, "factor": effect.factor, "level": level}
        named |= {"against": against, "difference": points, "95% interval": interval}
        shown = "" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"
        rows.append(named | {"corrected p": shown, "pairs": f"{effect.pairs:,}"})
    idle = {"benchmark": len({each.benchmark for each in effects}) < 2, "pairs": all(e.pairs == 1 for e in effects)}
    idle["corrected p"] = all(each.p is None for each in effects)
    header = [name for name in (rows[0] if rows else ()) if not idle.get(name)]
    caption = " ".join([opening, *_mark_caption(effects), *notes])
    return Sheet(header, [[row[name] for name in header] for row in rows], (), caption, 4 - idle["benchmark"])


def figures_sheet(records: Sequence[Mapping[str, Any]], caption: str = "") -> Sheet:
    """Return records as a table for programs, with each interval as two columns."""
    rows = [flat(record) for record in records]
    return Sheet(list(rows[0]) if rows else [], [list(row.values()) for row in rows], caption=caption)


def flat(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record with `low` and `high` in place of each `interval`."""
    found: dict[str, Any] = {}
    for name, value in record.items():
        ends = [name.replace("interval", end) for end in ("low", "high")]
        found |= dict(zip(ends, value or (None, None), strict=True)) if name.endswith("interval") else {name: value}
    return found


def caveats_of(stored: Stored) -> dict[str, int]:
    """Count what a reader should know of one evaluation, by the words that say it."""
    shared = stored.record.get("training", {}).get("shared_photos", 0)
    return {
        "Photos that were in the training data too, which may inflate a score": shared,
        "Replies with no answer, which count as wrong": stored.record.get("unanswered", 0),
        "Replies cut off at the limit on tokens": sum(each.cut for each in stored.predictions),
        "Questions cut to fit the model": sum(each.question_cut for each in stored.predictions),
    }


def caveat_notes(counts: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    """Yield a sentence for each caveat that applies. `counts` holds `caveats_of` each cell, by the cell's name."""
    for words in dict.fromkeys(words for each in counts.values() for words in each):
        cells = sorted(((each[words], name) for name, each in counts.items() if each.get(words)), key=lambda e: -e[0])
        if cells:
            named, rest = [f"{count:,} for {name}" for count, name in cells[:_MOST_NAMED]], cells[_MOST_NAMED:]
            named += [f"and at most {rest[0][0]:,} for each of {len(rest):,} more"] if rest else []
            yield f"{words}: {'; '.join(named)}."


def publish(out: Path, source: Path, shown: Sequence[Sheet], figures: Sequence[Sheet], page: str) -> None:
    """Write a report's files. `shown` and `figures` each hold the scores and then the effects."""
    texts = {"leaderboard.md": "\n\n".join(each.markdown() for each in shown if each.header) + "\n"}
    with Job("sweep report", out, inner=out.resolve() == source.resolve()).publishing() as draft:
        for name, for_people, for_programs in zip(("leaderboard", "effects"), shown, figures, strict=True):
            if for_people.header:
                for_programs.write_csv(draft / f"{name}.csv")
                texts[f"{name}.tex"] = for_people.latex(f"{_label(source)}-{name}")
        for name, text in (texts | {"report.html": page}).items():
            (draft / name).write_text(text, encoding="utf-8", errors="replace", newline="")


def _label(folder: Path) -> str:
    return "".join(each if each.isascii() and each.isalnum() else "-" for each in folder.name)


def _difference(effect: Effect, digits: int) -> tuple[str, str]:
    def signed(value: float) -> str:
        return f"{value:+z.{digits}f}".replace("-", "−")

    interval = f"[{', '.join(map(signed, effect.interval))}]" if effect.interval else ""
    return signed(effect.points) + MARK * effect.significant, interval


def _mark_caption(family: Sequence[Effect]) -> Iterator[str]:
    if tested := sum(each.p is not None for each in family):
        rule = f", after Holm correction for the {tested:,} comparisons in this table; intervals are not corrected"
        yield f"A dagger ({MARK}) marks a difference that is significant at 5%{rule * (tested > 1)}."
    if not all(each.seeded for each in family):
        yield "Differences that rest on one seed are not tested, since their intervals ignore variation between seeds."
