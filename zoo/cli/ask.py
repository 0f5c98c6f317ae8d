"""`zoo ask`."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from zoo.cli.options import Device, Json, MaxTokens, Precision
from zoo.cli.output import show, show_json
from zoo.errors import ZooError
from zoo.files import as_path, replacing

if TYPE_CHECKING:
    from zoo.inference.answer import Answer
    from zoo.model.model import Model

app = typer.Typer()
_LISTED = 10


@app.command(context_settings={"ignore_unknown_options": True})  # a question may start with a minus sign
def ask(
    model: Annotated[str, Argument(help="A saved model, a run, a hub id or a trained recipe.")],
    photo: Annotated[Path, Argument(help="An image file; or, with --out, a folder of them.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...", help="The photo is encoded once for all.")],
    choices: Annotated[str | None, Option(metavar="A,B", help='Rank these answers; "quote" one with a comma.')] = None,
    attention: Annotated[Path | None, Option(metavar="PNG", help="Draw where the model looked, in this file.")] = None,
    out: Annotated[
        Path | None, Option(metavar="CSV", help="Write a folder's answers here. Repeat the command to resume it.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many answers to show.")] = 3,
    beams: Annotated[int, Option(min=1, help="1 is greedy.")] = 1,
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help='Put around each question, as in "{question} Answer briefly."')
    ] = None,
    min_confidence: Annotated[
        float, Option(metavar="P", min=0, max=1, help="Abstain below this probability, the calibrated one if any.")
    ] = 0.0,
    max_tokens: MaxTokens = None,
    precision: Precision = "auto",
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Ask questions about a photo, or about every photo in a folder."""
    if unknown := [word for word in (model, str(photo), *questions) if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", word)]:
        raise ZooError(f"There is no option {unknown[0]}. `zoo ask --help` lists them.")
    candidates = None if choices is None else _split(choices)
    options = {"choices": candidates, "beams": beams, "prompt": prompt, "min_confidence": min_confidence}
    options |= {"max_tokens": max_tokens, "precision": precision}
    photo, attention, out = as_path(photo), attention and as_path(attention), out and as_path(out)
    if out is not None or os.path.isdir(photo):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        if attention is not None:
            raise ZooError("--attention draws one photo, so it goes with neither a folder nor --out.")
        _ask_folder(model, photo, questions, out, options, device, json)
        return
    if attention is not None:
        _check_picture_name(attention, photo)
    with _running(model, device) as loaded:
        answers = loaded.ask(photo, questions, top=top, attention=attention is not None, **options)
    if json:
        show_json([_record(answer) for answer in answers])
    else:
        for answer in answers:
            show(_described(answer))
    if attention is not None:
        from zoo.inference.drawing import stack

        with replacing(attention) as draft:
            stack([answer.draw() for answer in answers]).save(draft)


def _ask_folder(
    source: str, folder: Path, questions: list[str], out: Path | None, options: Any, device: str, json: bool
) -> None:
    from zoo.labelling.folder import ask_folder, skipped_path

    if out is None:
        raise ZooError("A folder's answers go into a CSV file. Name it, as in --out answers.csv.")
    with _running(source, device) as model:
        outcome = ask_folder(model, folder, questions, out=out, **options)
    if json:
        show_json({"file": str(out), **asdict(outcome)})
        return
    show(f"{outcome.answers:,} model-labelled answers about {outcome.photos:,} photos are in {out}.")
    if outcome.reused:
        show(f"{outcome.reused:,} of the questions had been asked by an earlier run.")
    if outcome.unreadable or outcome.unanswered:
        files, unanswered = f"files that were passed over ({len(outcome.unreadable):,})", outcome.unanswered
        show(f"{skipped_path(out)} lists the {files} and unanswered questions ({unanswered:,}).")
    for reason in list(outcome.unreadable.values())[:_LISTED]:
        show(f"  {reason}")


@contextmanager
def _running(source: str, device: str) -> Iterator["Model"]:
    from zoo.model.loading import load_or_build
    from zoo.training.cpu_tuning import fast_matmul

    model = load_or_build(source, device=device)
    with fast_matmul(model.device):
        yield model


def _split(choices: str) -> list[str]:
    if "\n" in choices or "\r" in choices:
        raise ZooError('--choices has a line break. Put commas between the answers, as in --choices "red,blue".')
    try:
        return [each.strip() for each in next(csv.reader([choices], skipinitialspace=True))]
    except csv.Error as error:
        raise ZooError(f"Cannot read --choices: {error}.") from error


def _check_picture_name(picture: Path, photo: Path) -> None:
    if picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ZooError(f"--attention takes the name of a .png or .jpg file, not {str(picture)!r}.")
    if picture.resolve() == photo.resolve():
        raise ZooError(f"--attention would overwrite the photo {photo}. Give it another name.")


def _described(answer: "Answer") -> str:
    sure = f"{answer.confidence:.0%}" + ("" if answer.calibrated is None else f"; calibrated {answer.calibrated:.0%}")
    others = ", ".join(f"{other.text} ({other.confidence:.0%})" for other in answer.alternatives)
    if answer.abstained:
        reply = f"No answer ({sure}). Likeliest: {others}"
    else:
        reply = f"{answer.text}{' [cut]' * answer.cut} ({sure})" + f"    or {others}" * bool(others)
    return f"{answer.question}{' [too long: its end was not read]' * answer.question_cut}\n  {reply}"


def _record(answer: "Answer") -> dict[str, Any]:
    return {
        "question": answer.question,
        "text": answer.text,
        "confidence": answer.confidence,
        "calibrated": answer.calibrated,
        "abstained": answer.abstained,
        "cut": answer.cut,
        "question_cut": answer.question_cut,
        "alternatives": [other._asdict() for other in answer.alternatives],
    }
