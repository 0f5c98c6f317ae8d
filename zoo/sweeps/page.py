"""A sweep's findings as one self-contained HTML page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from zoo.evaluation.markup import render
from zoo.evaluation.plotting import ACCENT, INK, MUTED, plot
from zoo.evaluation.ranking import Ranking
from zoo.sweeps.effects import Effect, comparable
from zoo.sweeps.labels import short_labels
from zoo.sweeps.leaderboard import Row
from zoo.wrapping import wrapped

_LINE = 30
"""The characters in one line of a label, which may have two or three."""


def page(rows: Sequence[Row], effects: Sequence[Effect], ranking: Ranking, **blocks: Any) -> str:
    plots, metric = {}, rows[0].metric if rows else ""
    lower = ranking.lower_is_better
    if effects:
        long = any(len(name) > _LINE for each in effects for name in (each.level, each.against))
        height = max(3.2, 0.8 + 0.36 * (1 + long) * len(effects))
        plots["Effects, with 95% intervals; blue ones are significant"] = plot(
            partial(_effects, effects=effects), height=height
        )
    if len(factors := _busiest_factors(rows)) == 2 and len(cells := _matched_cells(rows, factors)) > 1:
        count = len(next(iter(cells.values())))
        title = f"Mean {metric} by {' and '.join(factors)}" + f", over {count:,} matched models" * (count > 1)
        draw = partial(_heat_map, cells=cells, digits=1 if ranking.percent else 3, lower=lower)
        plots[f"{title}; darker is better"] = plot(draw)
    if rows:
        plots[f"Training time and {metric}; numbers are ranks"] = plot(partial(_cost, rows=rows, lower=lower))
    template = Path(__file__).with_name("report.jinja")
    return render(template, plots=plots, **blocks)


def _effects(axes: Axes, effects: Sequence[Effect]) -> None:
    effects = [effect.better_first for effect in effects]
    axes.axvline(0, color=INK, linewidth=0.8)
    for place, effect in enumerate(effects):
        colour = ACCENT if effect.significant else MUTED
        axes.plot(effect.interval or [effect.points] * 2, [place, place], color=colour, linewidth=2)
        axes.plot(effect.points, place, "o", color=colour)
    levels: dict[str, list[str]] = defaultdict(list)
    for each in effects:
        levels[each.factor] += [each.level, each.against]
    short = {factor: short_labels(texts, 2 * _LINE) for factor, texts in levels.items()}
    names = [(short[each.factor][each.level], short[each.factor][each.against]) for each in effects]
    ticks = [("\n− " if len(a + b) > 36 else " − ").join([wrapped(a, _LINE), wrapped(b, _LINE)]) for a, b in names]
    axes.set_yticks(range(len(effects)), ticks)
    axes.tick_params(axis="y", length=0)
    unit = "difference" + " in points" * effects[0].percent + "; lower is better" * effects[0].lower_is_better
    axes.set(xlabel=unit, ylim=(len(effects) - 0.5, -0.5))
    axes.grid(axis="x")


def _busiest_factors(rows: Sequence[Row]) -> list[str]:
    """The two slots or settings with the most levels."""
    levels = {factor: len({row.factors[factor] for row in rows}) for factor in (rows[0].factors if rows else ())}
    return sorted((factor for factor in levels if levels[factor] > 1), key=lambda factor: -levels[factor])[:2]


def _matched_cells(rows: Sequence[Row], factors: Sequence[str]) -> dict[tuple[str, str], list[float]]:
    """The same other parts and settings in every cell: those that were tried in the most cells."""
    tried: dict[tuple[object, ...], dict[tuple[str, str], float]] = defaultdict(dict)
    for row in comparable(rows, factors):
        tried[row.apart_from(*factors)][row.factors[factors[0]], row.factors[factors[1]]] = row.mean
    widest = max(tried.values(), key=len)
    matched = [means for means in tried.values() if means.keys() == widest.keys()]
    return {cell: [means[cell] for means in matched] for cell in widest}


def _heat_map(axes: Axes, cells: Mapping[tuple[str, str], Sequence[float]], digits: int, lower: bool) -> None:
    down, across = (short_labels(levels, 2 * _LINE) for levels in zip(*cells, strict=True))
    means = np.array([[fmean(cells.get((a, b), [np.nan])) for b in across] for a in down])
    merit = -means if lower else means
    axes.imshow(merit, cmap="Blues", aspect="auto", interpolation="none")
    dark = merit > np.nanmin(merit) + 0.6 * (np.nanmax(merit) - np.nanmin(merit))
    for (y, x), mean in np.ndenumerate(means):
        if np.isfinite(mean):
            axes.text(x, y, f"{mean:.{digits}f}", ha="center", va="center", color="white" if dark[y, x] else INK)
    axes.set_yticks(range(len(down)), [wrapped(each, _LINE) for each in down.values()])
    ticks = [wrapped(each, 24) for each in across.values()]
    crowded = len(across) * max(len(line) for tick in ticks for line in tick.split("\n")) > 50
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(across)), ticks, **slant)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _cost(axes: Axes, rows: Sequence[Row], lower: bool) -> None:
    for rank, row in enumerate(rows, 1):
        place = row.seconds / 60, row.mean
        axes.errorbar(*place, yerr=row.spread, marker="o", color=MUTED if row.blind else ACCENT, linewidth=1)
        axes.annotate(str(rank), place, xytext=(5, 3), textcoords="offset points", color=INK)
    blind = "; blind models are grey" * any(row.blind for row in rows)
    axes.set(xlabel=f"minutes of training{blind}", ylabel=rows[0].metric + "; lower is better" * lower)
    axes.set_xlim(0, 1.1 * max(row.seconds for row in rows) / 60 or 1)
    axes.yaxis.set_inverted(lower)
    axes.grid()
