"""`zoo fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import zoo
from zoo.cli.options import (
    Device,
    Json,
    Read,
    SkipBad,
    Tiny,
    reads_data,
)
from zoo.cli.output import show, show_json

app = typer.Typer()


@app.command()
@reads_data
def fit(
    read: Read,
    file: Annotated[Path, Argument(metavar="FILE", help="The training questions.")],
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    minutes: Annotated[float, Option(metavar="N", help="The time allowed, downloads aside.")] = 10,
    val: Annotated[Path | None, Option(metavar="FILE", help="Ranks the models; by default, held-out photos.")] = None,
    candidates: Annotated[
        list[str] | None,
        Option("--try", metavar="MODEL", help="A name, run or hub id to try, in place of the usual ones. Repeatable."),
    ] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Chooses the model; by default, the data's own.")] = None,
    seed: Annotated[int, Option(help="Seeds new weights, the order of rows and dropout.")] = 0,
    skip_bad: SkipBad = False,
    tiny: Tiny = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Choose and train the best model that fits the time. Repeat the command to resume it."""
    from zoo.fitting.summary import report

    data, validation = read(file, val)
    from zoo.training.cpu_tuning import reuse_memory

    reuse_memory()
    choices: dict[str, Any] = {"minutes": minutes, "candidates": candidates or None, "metric": metric, "seed": seed}
    run = zoo.fit(data, out=out, val=validation, skip_bad=skip_bad, tiny=tiny, device=device, **choices)
    if json:
        show_json({"name": run.model.name, "folder": str(out), "metrics": run.metrics, **run.selection})
    else:
        show(f"{report(run.selection)}\n\nThe run is in {out}.")
