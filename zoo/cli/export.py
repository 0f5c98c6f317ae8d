"""`zoo export`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from zoo.cli.options import Device, Json, Read, reads_data
from zoo.cli.output import show, show_json
from zoo.files import read_record

app = typer.Typer()
_CHECKS = {"made_up": "made-up questions", "data": "of your questions", "int8": "of your questions in int8"}


@app.command()
@reads_data
def export(
    read: Read,
    model: Annotated[str, Argument(help="A saved model, a run, a hub id or a trained recipe.")],
    to: Annotated[str, Option(metavar="onnx|transformers", help="One graph, or one of transformers' own classes.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder, or an earlier export.")],
    data: Annotated[Path | None, Option(metavar="FILE", help="Compare it with the model on these questions.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="The most questions of --data to compare on.")] = 500,
    int8: Annotated[bool, Option("--int8", help="Write model.int8.onnx too. It needs --data.")] = False,
    adapter: Annotated[bool, Option("--adapter", help="Write the LoRA adapter alone, for PEFT.")] = False,
    allow_changes: Annotated[
        int, Option(metavar="N", min=0, help="Keep the export even if this many of the answers compared differ.")
    ] = 0,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Write a model that runs without the zoo, and check that it gives the same answers."""
    from zoo.model.loading import load_or_build

    [rows] = read(data)
    options: dict[str, Any] = {"to": to, "data": rows, "limit": limit, "int8": int8, "adapter": adapter}
    folder = load_or_build(model, device=device).export(out, allow_changes=allow_changes, **options)
    record = read_record(folder / "export.json")
    if json:
        show_json({"folder": str(folder), "name": record["name"], "to": to, "checks": record["checks"]})
        return
    for kind, check in record["checks"].items():
        same, count = check["same_answers"], check["questions"]
        show(f"The same answer as the model on {same:,} of {count:,} {_CHECKS[kind]} ({same / count:.1%}).")
        if ties := check.get("ties"):
            show(f"On {ties} of the others the model itself is tied, within a hundredth of the answer's probability.")
    show(f"The export is in {folder}. Its README.md shows how to run it.")
