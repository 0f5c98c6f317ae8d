"""`zoo ask`."""

import csv
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zoo.cli.options import Device, Json
from zoo.cli.output import show, show_json

app = typer.Typer()


@app.command()
def ask(
    model: Annotated[str, Argument(help="A saved model, a run, a hub id or a trained recipe.")],
    photo: Annotated[Path, Argument(help="An image file.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...", help="The photo is encoded once for all.")],
    choices: Annotated[str | None, Option(metavar="A,B", help='Rank these answers; "quote" one with a comma.')] = None,
    top: Annotated[int, Option(min=1, help="How many answers to show.")] = 3,
    beams: Annotated[int, Option(min=1, help="1 is greedy.")] = 1,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Ask questions about a photo."""
    from zoo.model.loading import load_or_build

    candidates = (
        None if choices is None else [each.strip() for each in next(csv.reader([choices], skipinitialspace=True))]
    )
    answers = load_or_build(model, device=device).ask(photo, questions, choices=candidates, top=top, beams=beams)
    if json:
        show_json(
            [
                {
                    "question": answer.question,
                    "text": answer.text,
                    "confidence": answer.confidence,
                    "alternatives": [other._asdict() for other in answer.alternatives],
                }
                for answer in answers
            ]
        )
        return
    for answer in answers:
        others = ", ".join(f"{other.text} ({other.confidence:.0%})" for other in answer.alternatives)
        show(f"{answer.question}\n  {answer.text} ({answer.confidence:.0%})" + (f"    or {others}" if others else ""))
