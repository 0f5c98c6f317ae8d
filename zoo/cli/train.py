"""`zoo train`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zoo.cli.options import (
    Device,
    Json,
    Prompt,
    Read,
    SkipBad,
    Tiny,
    reads_data,
)
from zoo.cli.output import show, show_json
from zoo.cli.settings import Assignments, Epochs, Val, gather_settings, read_config

app = typer.Typer()


@app.command()
@reads_data
def train(
    read: Read,
    name: Annotated[str, Argument(help="Four parts, a recipe, or a saved model to fine-tune.")],
    train: Annotated[Path, Option(metavar="FILE", help="The training questions.")],
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    val: Val = None,
    epochs: Epochs = None,
    seed: Annotated[int | None, Option(help="Seeds new weights, the order of rows and dropout.")] = None,
    prompt: Prompt = None,
    config: Annotated[Path | None, Option(metavar="YAML", help="A file of training settings.")] = None,
    assignments: Assignments = None,
    skip_bad: SkipBad = False,
    tiny: Tiny = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Train a model. Repeat the command to resume it."""
    import zoo
    from zoo.training.settings import Settings

    settings = gather_settings(
        read_config(config), assignments, epochs=epochs, seed=seed, prompt=prompt, skip_bad=skip_bad or None
    )
    Settings.of(settings)  # a misspelt key is refused before anything slow
    data, validation = read(train, val)
    from zoo.training.cpu_tuning import reuse_memory

    reuse_memory()
    run = zoo.train(name, data, val=validation, out=out, tiny=tiny, device=device, **settings)
    if int(os.environ.get("RANK", 0)):
        return
    if json:
        result = {"metrics": run.metrics, "best_epoch": run.best_epoch, "history": run.history}
        show_json({"name": run.model.name, "folder": str(out), **result})
    else:
        scores = ", ".join(f"{metric} {value:.2f}" for metric, value in run.metrics.items())
        show(f"Best epoch {run.best_epoch}: {scores} on validation. The run is in {out}.")
