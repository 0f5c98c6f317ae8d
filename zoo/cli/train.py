"""`zoo train`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zoo.cli.arguments import continuing_command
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
from zoo.cli.settings import Assignments, Epochs, Train, Val, Weights, gather_settings, mixed, read_config
from zoo.errors import FinishedRunError, ZooError

app = typer.Typer()


@app.command()
@reads_data
def train(
    read: Read,
    name: Annotated[str, Argument(help="Four parts, a recipe, or a saved model to fine-tune.")],
    train: Train,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    weights: Weights = None,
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
    *sets, validation = read(*train, val)
    data = mixed(sets, weights)
    from zoo.training.cpu_tuning import reuse_memory

    reuse_memory()
    try:
        run = zoo.train(name, data, val=validation, out=out, tiny=tiny, device=device, **settings)
    except FinishedRunError as error:
        # The saved model already holds whatever start_from gave it.
        changes: dict[str, object] = {**error.more, **({"start_from": "none"} if "start_from" in settings else {})}
        command = continuing_command(sys.argv[1:], name, error.model, error.out, changes)
        raise ZooError(error.offering(command)) from error
    if int(os.environ.get("RANK", 0)):
        return
    if json:
        result: dict[str, object] = {"metrics": run.metrics, "best_epoch": run.best_epoch, "best_step": run.best_step}
        result |= {"chosen_by": run.chosen_by, "history": run.history}
        show_json({"name": run.model.name, "folder": str(out), **result})
    else:
        scores = ", ".join(f"{metric} {value:.2f}" for metric, value in run.metrics.items() if value is not None)
        show(f"Best epoch {run.best_epoch}: {scores} on validation. The run is in {out}.")
