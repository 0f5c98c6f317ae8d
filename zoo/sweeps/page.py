"""A conclusion as one self-contained HTML page."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes

from zoo.evaluation.markup import render
from zoo.evaluation.plotting import ACCENT, INK, MUTED, label, plot
from zoo.sweeps.conclusion import Conclusion
from zoo.sweeps.effects import Effect
from zoo.sweeps.leaderboard import Row


def page(conclusion: Conclusion, links: dict[str, str]) -> str:
    rows, effects, metric = conclusion.rows, conclusion.effects, conclusion.metric
    plots = {}
    if effects:
        height = max(3.2, 0.8 + 0.26 * len(effects))
        plots["Effects, with 95% intervals"] = plot(partial(draw_effects, effects=effects), height=height)
    if len(factors := _busiest_factors(rows)) == 2:
        plots[f"Mean {metric} by {' and '.join(factors)}"] = plot(partial(_heat_map, rows=rows, factors=factors))
    if rows:
        plots[f"{metric.capitalize()} against cost, by rank"] = plot(partial(_cost, rows=rows))
    template = Path(__file__).with_name("report.jinja")
    return render(template, conclusion=conclusion, links=links, plots=plots)


def draw_effects(axes: Axes, effects: Sequence[Effect]) -> None:
    axes.axvline(0, color=INK, linewidth=0.8)
    for place, effect in enumerate(effects):
        colour = ACCENT if effect.detected else MUTED
        axes.plot(effect.interval or [effect.points] * 2, [place, place], color=colour, linewidth=2)
        axes.plot(effect.points, place, "o", color=colour)
    axes.set_yticks(range(len(effects)), [f"{label(each.level, 22)} − {label(each.against, 22)}" for each in effects])
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="points", ylim=(len(effects) - 0.5, -0.5))
    axes.grid(axis="x")


def _busiest_factors(rows: Sequence[Row]) -> list[str]:
    """The two slots or settings with the most levels."""
    levels = {factor: len({row.factors[factor] for row in rows}) for factor in (rows[0].factors if rows else ())}
    return sorted((factor for factor in levels if levels[factor] > 1), key=lambda factor: -levels[factor])[:2]


def _heat_map(axes: Axes, rows: Sequence[Row], factors: Sequence[str]) -> None:
    scores = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.trials[0].order):
        if "image" in factors or not row.blind or all(each.blind for each in rows):
            scores[row.factors[factors[0]], row.factors[factors[1]]].append(row.mean)
    down, across = (list(dict.fromkeys(levels)) for levels in zip(*scores, strict=True))
    means = np.array([[fmean(scores.get((a, b), [np.nan])) for b in across] for a in down])
    axes.imshow(means, cmap="Blues", aspect="auto", interpolation="none")
    dark = np.nanmin(means) + 0.6 * (np.nanmax(means) - np.nanmin(means))
    for (y, x), mean in np.ndenumerate(means):
        if np.isfinite(mean):
            axes.text(x, y, f"{mean:.1f}", ha="center", va="center", color="white" if mean > dark else INK)
    axes.set_yticks(range(len(down)), [label(level) for level in down])
    axes.set_xticks(range(len(across)), [label(level, 18) for level in across], rotation=30 * (len(across) > 4))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _cost(axes: Axes, rows: Sequence[Row]) -> None:
    for rank, row in enumerate(rows, 1):
        place = row.seconds / 60, row.mean
        axes.errorbar(*place, yerr=row.spread, marker="o", color=MUTED if row.blind else ACCENT, linewidth=1)
        axes.annotate(str(rank), place, xytext=(5, 3), textcoords="offset points", color=INK)
    blind = "; blind models are grey" * any(row.blind for row in rows)
    axes.set(xlabel=f"minutes of training{blind}", ylabel=rows[0].metric, xlim=(0, None))
    axes.grid()
