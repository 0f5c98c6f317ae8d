"""`zoo.ask_folder`: from a folder of photos and a few questions to a table of model-labelled answers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.data.examples import Example
from zoo.errors import PhotoError, ZooError
from zoo.evaluation.predicting import Journal, predict
from zoo.evaluation.report import Prediction
from zoo.files import PathLike, as_path
from zoo.inference.predictor import Predictor, as_predictor
from zoo.inputs.prompts import PLAIN
from zoo.labelling.cells import answer_cell, image_cell, question_cell
from zoo.model.loading import load_to_ask
from zoo.model.model import Model
from zoo.parts.image_files import is_image
from zoo.parts.pdf import is_pdf, page_suffix, split_page
from zoo.parts.photo import Photo
from zoo.progress import progress_bar
from zoo.sheets import Sheet
from zoo.storage.job import Job

_BATCH_SIZE, _FEATURE_MEGABYTES = 32, 512


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What `zoo.ask_folder` did."""

    photos: int
    answers: int
    """The table's rows."""
    reused: int
    """Questions that an earlier run had asked."""
    unanswered: int
    """Questions on which the model abstained or said nothing."""
    unreadable: dict[str, str]
    """Each file that was passed over, with the reason."""


def ask_folder(
    model: Any, folder: PathLike, questions: str | Sequence[str], *, out: PathLike, device: str = "auto", **options: Any
) -> Outcome:
    """Ask each question about each photo under `folder`, and write a CSV file. Repeating the call resumes it.

    Each page of a PDF is a photo, and `folder` may be one PDF.

    Args:
        model: A `Predictor`, or whatever `zoo.load` takes, which is then loaded on `device`.
        out: The CSV file. The journal and the list of skipped files go beside it.
        options: `choices`, `beams`, `prompt`, `max_tokens`, `precision`, `min_confidence`, `temperature`, `top_p`
            and `seed`, as in `Model.ask_many`.
    """
    folder, out = as_path(folder), as_path(out)
    if out.suffix.lower() != ".csv":
        raise ZooError("A folder's answers go into a CSV file. Name it, as in --out answers.csv.")
    questions = list(dict.fromkeys(map(str.strip, [questions] if isinstance(questions, str) else questions)))
    if not all(questions):
        raise ZooError("A question is empty.")
    job, (paths, unreadable) = Job.beside(out), _find_photos(folder, out)
    job.check()
    model = load_to_ask(model, device=device) if isinstance(model, str | os.PathLike) else model
    predictor = as_predictor(model)
    for question in questions:
        predictor.check_question(Example(id=0, photo=Photo(), question=question))
    cells = _check(predictor, paths, out.parent.resolve(), unreadable)
    prompt = predictor.prompt_for(choices=bool(options.get("choices")), given=options.get("prompt")) or PLAIN
    identity = {
        **predictor.identity(),
        "the photos' folder": Path(os.path.relpath(folder.resolve(), out.parent.resolve())).as_posix(),
        **{"beams": 1, "min_confidence": 0.0, "precision": "auto", "max_tokens": predictor.token_limit(())},
        **{name: value for name, value in options.items() if value is not None},
        "prompt": None if prompt == (predictor.prompt or PLAIN) else prompt,
    }
    with job.claim(identity), predictor.passing_photos(_FEATURE_MEGABYTES):
        journal = Journal(job.journal, by_name=not predictor.reads_pixels)
        examples = [Example(id=0, photo=photo, question=question) for photo in cells for question in questions]
        reused = sum(key in journal.answers for key in journal.keys(examples))
        predictions = _answer(predictor, examples, journal, unreadable, options)
        recipe = model.blueprint.recipe if isinstance(model, Model) else None
        table, skipped = _sheets(predictions, cells, unreadable, recipe.name if recipe else predictor.name)
        with job.publishing() as draft:
            table.write_csv(draft / out.name)
            if skipped.rows:
                skipped.write_csv(draft / skipped_path(out).name)
    counts = {"answers": len(table.rows), "unanswered": len(predictions) - len(table.rows)}
    return Outcome(photos=len(predictions) // len(questions), reused=reused, unreadable=unreadable, **counts)


def skipped_path(out: Path) -> Path:
    """Return where the files that were passed over, and the unanswered questions, are listed."""
    return out.with_suffix(".skipped.csv")


def _find_photos(folder: Path, out: Path) -> tuple[list[Path], dict[str, str]]:
    """Return the images and PDFs under `folder`, in order; and what else is there and not hidden, with what it is."""

    def refuse(error: OSError) -> None:
        raise ZooError(f"Cannot list {error.filename}: {error.strerror}.")

    if split_page(folder.name)[1] is not None:
        raise ZooError(f"A table of answers is about a folder or a whole PDF. For {folder}, leave out --out.")
    if is_pdf(folder) and os.path.isfile(folder):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return [folder.resolve()], {}
    found, others, own = [], {}, f"{out.resolve().with_suffix('')}."
    for parent, folders, names in os.walk(folder.resolve(), onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in folders if Path(parent, name).is_symlink()):
            others[str(path)] = f"{path} is a link to another folder, which is not followed."
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if is_image(path) or is_pdf(path):
                found.append(path)
            elif not str(path).startswith(own):
                others[str(path)] = f"{path} is no image."
    if not found:
        raise ZooError(f"There are no photos in {folder}.")
    return sorted(found), others


def _check(predictor: Predictor, paths: Sequence[Path], home: Path, unreadable: dict[str, str]) -> dict[Photo, str]:
    """Return each sound photo with its cell in the table, and add the others to `unreadable`."""

    @contextmanager
    def passing_over(name: Path | Photo) -> Iterator[None]:
        try:
            yield
        except ZooError as error:
            unreadable[str(name)] = str(error)

    cells = {}
    with progress_bar("Checking photos", len(paths)) as advance:
        for path in paths:
            with passing_over(path):
                if not path.is_file():
                    raise ZooError(f"{path} is a broken link, or no ordinary file.")
                cell = image_cell(path, home)
                for photo in Photo(path).pages(None):
                    with passing_over(photo):
                        predictor.check_photo(photo)
                        cells[photo] = cell + page_suffix(photo.page)
            advance(1)
    return cells


def _answer(
    predictor: Predictor, examples: list[Example], journal: Journal, unreadable: dict[str, str], options: Any
) -> list[Prediction]:
    """Answer the examples, leaving out any photo that fails to decode. The journal keeps the answers across retries."""
    while examples := [example for example in examples if str(example.photo) not in unreadable]:
        try:
            return predict(predictor, examples, journal=journal, batch_size=_BATCH_SIZE, step=_BATCH_SIZE, **options)
        except PhotoError as error:
            if error.photo in unreadable:
                raise
            unreadable[error.photo] = str(error)
    raise ZooError(f"None of the photos can be read. {[*unreadable.values()][-1]}")


def _sheets(
    predictions: list[Prediction], cells: dict[Photo, str], unreadable: dict[str, str], name: str
) -> tuple[Sheet, Sheet]:
    rows: list[Sequence[Any]] = []
    skipped: list[Sequence[Any]] = [(path, "", reason, None, None) for path, reason in unreadable.items()]
    for each in predictions:
        photo, question, text = each.example.photos[0], each.example.question, each.text.strip()
        sure = [value and round(value, 4) for value in (each.confidence, each.calibrated)]
        if text:
            rows.append((cells[photo], question_cell(question), answer_cell(text), *sure, f"model-labelled by {name}"))
        else:  # a blank answer would stop training
            skipped.append(
                (str(photo), question, "The model abstained." if each.abstained else "The answer was empty.", *sure)
            )
    return (
        Sheet(("image", "question", "answer", "confidence", "calibrated", "origin"), rows),
        Sheet(("image", "question", "reason", "confidence", "calibrated"), skipped),
    )
