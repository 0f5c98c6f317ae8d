"""The picture of a run's progress."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from zoo.files import replacing
from zoo.training.settings import LOSS


def plot_progress(log: Sequence[Mapping[str, Any]], metric: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    steps, epochs = [line for line in log if "metrics" not in line], [line for line in log if line.get("metrics")]
    panels = figure.subplots(1, 1 if metric == LOSS or not epochs else 2, squeeze=False)[0]
    loss, measured = panels[0], [line for line in epochs if line.get("validation_loss") is not None]
    loss.plot([line["step"] for line in steps], [line["loss"] for line in steps], ".-", markersize=3, label="training")
    if measured:
        loss.plot(
            [line["step"] for line in measured],
            [line["validation_loss"] for line in measured],
            "o-",
            label="validation",
        )
    loss.set(ylabel="loss")
    loss.legend(frameon=False)
    for score in panels[1:]:
        score.plot([line["step"] for line in epochs], [line["metrics"][metric] for line in epochs], "o-", color="C1")
        score.set(ylabel=f"validation {metric}")
    for axes in panels:
        axes.set(xlabel="step")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)
