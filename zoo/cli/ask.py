"""`zoo ask`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from zoo.cli.options import Device, Json
from zoo.cli.output import show, show_json
from zoo.errors import ZooError
from zoo.files import replacing

if TYPE_CHECKING:
    from zoo.inference.answer import Answer

app = typer.Typer()


@app.command()
def ask(
    model: Annotated[str, Argument(help="A saved model, a run, a hub id or a trained recipe.")],
    photo: Annotated[Path, Argument(help="An image file.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...", help="The photo is encoded once for all.")],
    choices: Annotated[str | None, Option(metavar="A,B", help='Rank these answers; "quote" one with a comma.')] = None,
    attention: Annotated[Path | None, Option(metavar="PNG", help="Draw where the model looked, in this file.")] = None,
    top: Annotated[int, Option(min=1, help="How many answers to show.")] = 3,
    beams: Annotated[int, Option(min=1, help="1 is greedy.")] = 1,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Ask questions about a photo."""
    from zoo.model.loading import load_or_build

    if attention is not None:
        _check_picture_name(attention, photo)
    candidates = (
        None if choices is None else [each.strip() for each in next(csv.reader([choices], skipinitialspace=True))]
    )
    answers = load_or_build(model, device=device).ask(
        photo, questions, choices=candidates, top=top, beams=beams, attention=attention is not None
    )
    if json:
        show_json([_record(answer) for answer in answers])
    else:
        for answer in answers:
            others = ", ".join(f"{other.text} ({other.confidence:.0%})" for other in answer.alternatives)
            show(f"{answer.question}\n  {answer.text} ({answer.confidence:.0%})" + f"    or {others}" * bool(others))
    if attention is not None:
        from zoo.inference.drawing import stack

        with replacing(attention) as draft:
            stack([answer.draw() for answer in answers]).save(draft)


def _check_picture_name(picture: Path, photo: Path) -> None:
    if picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ZooError(f"--attention takes the name of a .png or .jpg file, not {str(picture)!r}.")
    if picture.resolve() == photo.resolve():
        raise ZooError(f"--attention would overwrite the photo {photo}. Give it another name.")


def _record(answer: "Answer") -> dict[str, Any]:
    return {
        "question": answer.question,
        "text": answer.text,
        "confidence": answer.confidence,
        "alternatives": [other._asdict() for other in answer.alternatives],
    }
