"""The picture of a run's progress."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from zoo.files import replacing


def plot_progress(log: Sequence[Mapping[str, Any]], metric: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss, score = figure.subplots(1, 2)
    steps, epochs = [line for line in log if "metrics" not in line], [line for line in log if line.get("metrics")]
    loss.plot([line["step"] for line in steps], [line["loss"] for line in steps], marker=".", markersize=3)
    loss.set(xlabel="step", ylabel="training loss")
    score.plot([line["epoch"] for line in epochs], [line["metrics"][metric] for line in epochs], marker="o")
    score.set(xlabel="epoch", ylabel=f"validation {metric}")
    score.locator_params(axis="x", integer=True, min_n_ticks=1)
    for axes in (loss, score):
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)
