"""Plots for HTML pages: one look, no global state, and users' text drawn as it is."""

import io
import warnings
from collections.abc import Callable, Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.evaluation.markup import data_uri

ACCENT, MUTED, INK = "#2f6db5", "#b4bcc9", "#1c2430"
_STYLE = {
    "text.parse_math": False,  # or the answer "$5 or $6" would be typeset
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser draws the text, so every script has its glyphs
    "svg.hashsalt": "zoo",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.axisbelow": True,
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
}
_LONGEST_LABEL = 28


def plot(draw: Callable[[Axes], object], *, width: float = 5.6, height: float = 3.2) -> str:
    """Call `draw` on fresh axes, and return the plot as the `src` of an `<img>`. Sizes are in inches."""
    picture = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        figure = Figure(figsize=(width, height), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.15, h_pad=0.12)  # type: ignore[union-attr,call-arg]
        draw(figure.subplots())
        figure.savefig(picture, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return data_uri(picture.getvalue(), "image/svg+xml")


def bars(
    axes: Axes, labels: Sequence[str], values: Sequence[float], intervals: Sequence[Sequence[float] | None]
) -> None:
    """Draw horizontal bars from the top down, each with its interval if it has one."""
    axes.barh(range(len(values)), values, height=0.6, color=ACCENT)
    for place, ends in enumerate(intervals):
        if ends:
            axes.plot(ends, [place, place], color=INK, linewidth=1, marker="|", markersize=5)
    axes.set_yticks(range(len(labels)), labels)
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()
    axes.grid(axis="x")


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Shorten a user's text for an axis, and blank the characters that SVG cannot hold."""
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(character if character.isprintable() else " " for character in shown)
