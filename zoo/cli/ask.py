"""`zoo ask`."""

import csv
import math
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
from zoo.cli.output import show, show_json, show_piece
from zoo.cli.photo_words import photos_and_questions
from zoo.errors import ZooError
from zoo.files import as_path, replacing

if TYPE_CHECKING:
    from zoo.data.examples import Example
    from zoo.inference.answer import Answer
    from zoo.labelling.filling import Tally
    from zoo.model.model import Model

app = typer.Typer()
_LISTED = 10
_FOREIGN = "\n  The model was not trained for this question."


@app.command(context_settings={"ignore_unknown_options": True})  # a question may start with a minus sign
def ask(
    model: Annotated[str, Argument(help="A saved model, a run, a hub id or a trained recipe.")],
    photo: Annotated[
        str, Argument(metavar="[PHOTO]...", help="Image files, PDFs or FILE.pdf#page=N; or, with --out, a folder.")
    ],
    questions: Annotated[
        list[str] | None,
        Argument(
            metavar="[QUESTION]...",
            help="Each is about all the photos. With none, a model that was trained on fixed questions answers those.",
        ),
    ] = None,
    listed: Annotated[
        Path | None,
        Option(
            "--questions", metavar="FILE", help="A table of questions, with the columns name, question, type, choices."
        ),
    ] = None,
    choices: Annotated[str | None, Option(metavar="A,B", help='Rank these answers; "quote" one with a comma.')] = None,
    attention: Annotated[Path | None, Option(metavar="PNG", help="Draw where the model looked, in this file.")] = None,
    out: Annotated[
        Path | None, Option(metavar="CSV", help="Write a folder's answers here. A repeat keeps your edits.")
    ] = None,
    wide: Annotated[
        bool | None, Option("--wide/--long", help="Give the table a row for each photo, or one for each answer.")
    ] = None,
    relabel: Annotated[
        bool, Option("--relabel", help="Replace another model's answers in the table, and keep your corrections.")
    ] = False,
    top: Annotated[int, Option(min=1, help="How many answers to show.")] = 3,
    beams: Annotated[int, Option(min=1, help="1 is greedy.")] = 1,
    temperature: Annotated[float, Option(metavar="T", min=0, help="Above 0, a written answer is sampled.")] = 0.0,
    top_p: Annotated[
        float, Option(metavar="P", min=0, max=1, help="Sample among the likeliest tokens that add up to this.")
    ] = 1.0,
    seed: Annotated[int | None, Option(metavar="N", help="Makes a sampled answer repeatable.")] = None,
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
    """Ask questions about some photos, a PDF or none, or about every photo in a folder.

    The first argument after the model is a photo or its id, unless it can only be a question. Those after it are photos
    while they have an image's or a PDF's suffix, or an image's content.
    """
    words = [photo, *(questions or ())]
    if unknown := [word for word in (model, *words) if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", word)]:
        raise ZooError(f"There is no option {unknown[0]}. `zoo ask --help` lists them.")
    candidates = None if choices is None else _split(choices)
    options = {"choices": candidates, "beams": beams, "prompt": prompt, "min_confidence": min_confidence}
    options |= {"max_tokens": max_tokens, "precision": precision}
    if temperature:
        options |= {"temperature": temperature, "top_p": top_p, "seed": seed}
    elif top_p < 1:
        raise ZooError("--top-p narrows sampling, which is off. Add --temperature, as in --temperature 0.7.")
    photos, texts = photos_and_questions(words, needs_photo=out is not None or listed is not None)
    asked: list[Any] | None = list(texts) or None
    if listed is not None:
        from zoo.data.question_files import read_questions

        asked = [*read_questions(listed), *texts]
    attention, out = attention and as_path(attention), out and as_path(out)
    if out is not None or any(map(os.path.isdir, photos)):
        if photos[1:]:
            raise ZooError("A table of answers is about one folder or one PDF. Give it alone, with --out.")
        if attention is not None:
            raise ZooError("--attention draws one photo, so it goes with neither a folder nor --out.")
        _ask_folder(model, photos[0], asked, out, options | {"wide": wide, "relabel": relabel}, device, json)
        return
    if wide is not None or relabel:
        raise ZooError("--wide, --long and --relabel are about a folder's table. Add --out answers.csv.")
    if attention is not None:
        _check_picture_name(attention, photos)
    with _running(model, device) as loaded:
        options |= {"top": top, "attention": attention is not None}
        if asked is None and not (asked := list(getattr(loaded, "questions", {}).values())):
            raise ZooError('There is no question. Put it after the photos, as in: zoo ask MODEL a.jpg "What is this?"')
        answers = loaded.ask(photos, asked, **options) if json else _ask_aloud(loaded, photos, asked, options)
    if json:
        show_json([_record(answer) for answer in answers])
    if attention is not None:
        from zoo.inference.drawing import stack

        with replacing(attention) as draft:
            stack([answer.draw() for answer in answers]).save(draft)


def _ask_aloud(model: "Model", photos: list[Path], questions: list[Any], options: Any) -> list["Answer"]:
    """Print each answer. Those that the model writes are asked in turn, so that they can be read as they grow."""
    from zoo.inference.request import as_examples
    from zoo.inputs.fingerprint import is_fixed
    from zoo.parts.head import GenerativeHead

    writes = isinstance(getattr(model, "head", None), GenerativeHead) and not options["choices"]
    # Named and typed questions have short answers, which are ranked.
    writes = (
        writes
        and all(isinstance(each, str) for each in questions)
        and not any(e.name for e in model.questions.values())
    )
    # A trainable encoder's features are not cached, so questions asked in turn would each encode the photos.
    if not writes or (questions[1:] and photos and not is_fixed(model.image)):
        answers = model.ask(photos, questions, **options)
        for answer in answers:
            show(_described(answer))
        return answers
    examples = as_examples(model, [(photos, question) for question in questions])  # any mistake comes before an answer
    return [_stream(model, example, options) for example in examples]


def _stream(model: "Model", example: "Example", options: Any) -> "Answer":
    pieces: list[str] = []

    def write(piece: str) -> None:
        show_piece(piece if pieces else f"{example.question}\n  {piece}")
        pieces.append(piece)

    try:
        [answer] = model.ask_many([example], on_text=write, **options)
    except BaseException:
        show_piece("\n" * bool(pieces))  # the error gets a line of its own
        raise
    if not pieces:
        show(_described(answer))
    else:
        reply, sent = _reply(answer), "".join(pieces)
        rest = reply.removeprefix(sent) if reply.startswith(sent) else f"\n  {reply}"
        cut = " [the question was too long: its end was not read]" * answer.question_cut
        show_piece(f"{rest}{cut}{_FOREIGN * answer.foreign}\n")
    return answer


def _ask_folder(
    source: str, folder: Path, questions: Any, out: Path | None, options: Any, device: str, json: bool
) -> None:
    from zoo.labelling.folder import ask_folder, review_path, skipped_path

    if out is None:
        raise ZooError("A folder's answers go into a CSV file. Name it, as in --out answers.csv.")
    with _running(source, device) as model:
        outcome = ask_folder(model, folder, questions, out=out, **options)
    if json:
        show_json({"file": str(out), "review": str(review_path(out)), **asdict(outcome)})
        return
    whose = "answers" if outcome.corrected else "model-labelled answers"
    show(f"{outcome.answers:,} {whose} about {outcome.photos:,} photos are in {out}.")
    if outcome.corrected:
        show(f"Your corrections ({outcome.corrected:,}) are kept, with the origin 'user'.")
    if outcome.deleted:
        show(f"The answers that you deleted ({outcome.deleted:,}) stay out. A row that you add again comes back.")
    if outcome.set_aside:
        show(f"{skipped_path(out)} lists edits of yours ({outcome.set_aside:,}) that wait for their photo or question.")
    for note in outcome.notes[:_LISTED]:
        show(note)
    if outcome.reused:
        show(f"{outcome.reused:,} of the questions had been asked by an earlier run.")
    if outcome.unreadable or outcome.unanswered:
        files, unanswered = f"files that were passed over ({len(outcome.unreadable):,})", outcome.unanswered
        show(f"{skipped_path(out)} lists the {files} and unanswered questions ({unanswered:,}).")
    for reason in list(outcome.unreadable.values())[:_LISTED]:
        show(f"  {reason}")
    show(f"{review_path(out)} shows the least confident answers. Correct any in the table, and repeat this command.\n")
    for name, tally in outcome.tally.items():
        show(f"{name}{f': {tally.question}' * (name != tally.question)}\n  {_counts(tally)}")


def _counts(tally: "Tally") -> str:
    counts = [f"{answer[:60]} ({count:,})" for answer, count in tally.answers.items()]
    most = _LISTED if tally.type == "free" else len(counts)
    counts[most:] = [f"and {len(counts) - most:,} other answers"] * (len(counts) > most)
    others = {"empty": tally.empty, "corrected": tally.corrected}
    return "; ".join(filter(None, [", ".join(counts), *(f"{n:,} {what}" for what, n in others.items() if n)]))


@contextmanager
def _running(source: str, device: str) -> Iterator["Model"]:
    from zoo.model.loading import load_to_ask

    model = load_to_ask(source, device=device)
    yield model


def _split(choices: str) -> list[str]:
    if "\n" in choices or "\r" in choices:
        raise ZooError('--choices has a line break. Put commas between the answers, as in --choices "red,blue".')
    try:
        return [each.strip() for each in next(csv.reader([choices], skipinitialspace=True))]
    except csv.Error as error:
        raise ZooError(f"Cannot read --choices: {error}.") from error


def _check_picture_name(picture: Path, photos: list[Path]) -> None:
    if picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ZooError(f"--attention takes the name of a .png or .jpg file, not {str(picture)!r}.")
    if not photos:
        raise ZooError("--attention draws on the photos, and none is given.")
    if any(picture.resolve() == photo.resolve() for photo in photos):
        raise ZooError(f"--attention would overwrite the photo {picture}. Give it another name.")


def _described(answer: "Answer") -> str:
    asked = answer.question if answer.name in ("", answer.question) else f"{answer.name}: {answer.question}"
    cut = " [too long: its end was not read]" * answer.question_cut
    return f"{asked}{cut}\n  {_reply(answer)}{_FOREIGN * answer.foreign}"


def _reply(answer: "Answer") -> str:
    sure = f"{answer.confidence:.0%}" + ("" if answer.calibrated is None else f"; calibrated {answer.calibrated:.0%}")
    others = ", ".join(f"{other.text} ({other.confidence:.0%})" for other in answer.alternatives)
    if answer.name and not (answer.text or answer.abstained):
        return "No answer of the question's type."
    if answer.abstained:
        return f"No answer ({sure}). Likeliest: {others}"
    return (
        f"{answer.text}{' [cut]' * answer.cut}{f' ({sure})' * math.isfinite(answer.confidence)}"
        + f"    or {others}" * bool(others)
    )


def _record(answer: "Answer") -> dict[str, Any]:
    return {
        "name": answer.name,
        "question": answer.question,
        "text": answer.text,
        "confidence": answer.confidence,
        "calibrated": answer.calibrated,
        "abstained": answer.abstained,
        "cut": answer.cut,
        "question_cut": answer.question_cut,
        "foreign": answer.foreign,
        "alternatives": [other._asdict() for other in answer.alternatives],
    }
