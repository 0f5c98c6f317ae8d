"""`zoo.ask_folder`: from a folder of photos and a few questions to a table of answers that the user can correct."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.data.examples import Example
from zoo.data.groups import content_hash
from zoo.data.question_files import read_questions
from zoo.data.questions import FREE, Question
from zoo.errors import OtherJobError, PhotoError, ZooError
from zoo.evaluation.predicting import Journal, Key, predict
from zoo.evaluation.report import Prediction
from zoo.files import PathLike, as_path, write_text, writing
from zoo.inference.predictor import Predictor, as_predictor
from zoo.inference.typed import for_reply, is_typed, read_reply
from zoo.inputs.prompts import PLAIN
from zoo.labelling.edits import Slot
from zoo.labelling.filling import Filling, Outcome
from zoo.labelling.keeping import Keeper
from zoo.labelling.photos import find_photos, sound_photos
from zoo.labelling.review import review_page
from zoo.model.loading import load_to_ask
from zoo.model.model import Model
from zoo.parts.photo import Photo
from zoo.storage.job import Job

_BATCH_SIZE, _FEATURE_MEGABYTES = 32, 512


def ask_folder(
    model: Any,
    folder: PathLike,
    questions: Any = None,
    *,
    out: PathLike,
    wide: bool | None = None,
    relabel: bool = False,
    device: str = "auto",
    **options: Any,
) -> Outcome:
    """Ask each question about each photo under `folder`, and write a CSV file.

    Repeating the call keeps what you have corrected in the file, and asks only what is new.
    Each page of a PDF is a photo, and `folder` may be one PDF.

    Subfolders are included, and hidden files are not. Images are known by their content, so DICOM files need no suffix.
    Questions are put as `zoo.evaluate` puts them, and nothing is written to the feature cache. The result counts each
    question's answers, and lists what was skipped.

    The table has `image` (the path from the table's folder), `question`, `answer`, `confidence`, `calibrated` and
    `origin`, and for named questions `question_name` and `type`. `zoo.read` takes it. No cell runs as a formula: the
    answer `=1+1` is written as `["=1+1"]`, such a question follows `<image>`, and such a path follows `./`.

    Args:
        model: A `Predictor`, or whatever `zoo.load` takes, which is then loaded on `device`.
        questions: A question, a list of texts or `Question`s, or the path of a table with the columns name,
            question, type and choices. By default, the model's own `questions`.
        out: The CSV file. The journal, the list of what was skipped and a page of doubtful answers go beside it.
        wide: Write a row for each photo and a column for each question. By default a table keeps its layout.
        relabel: Let another model or other options replace the earlier model's answers. Corrections stay.
        options: `choices`, `beams`, `prompt`, `max_tokens`, `precision`, `min_confidence`, `temperature`, `top_p`
            and `seed`, as in `Model.ask_many`.
    """
    folder, out = as_path(folder), as_path(out)
    if out.suffix.lower() != ".csv":
        raise ZooError("A folder's answers go into a CSV file. Name it, as in --out answers.csv.")
    listed = None if questions is None else read_questions(questions)
    job, (paths, unreadable) = Job.beside(out), find_photos(folder, out)
    job.check()
    if os.path.lexists(out) and not job.read():
        raise ZooError(
            f"{out} was not written by vqa-zoo, or has lost its {job.path.name}, and would be lost. "
            "Move it, or choose another place for the result."
        )
    model = load_to_ask(model, device=device) if isinstance(model, str | os.PathLike) else model
    predictor, asked = as_predictor(model), questions_for(model, listed)
    if options.get("choices") and any(each.type != FREE or each.choices for each in asked):
        raise ZooError("--choices would overrule the questions' own types and choices. Leave it out.")
    ranks = isinstance(model, Model)  # which keeps to a question's type by itself

    def example(photo: Photo, question: Question) -> Example:
        plain = Example(id=0, photo=photo, question=question.text, definition=question)
        return plain if ranks else for_reply(plain, predictor.chat)

    for question in asked:
        predictor.check_question(example(Photo(), question))
    photos = sound_photos(predictor, paths, out.parent.resolve(), unreadable)
    if not photos:
        raise _none_readable(unreadable)
    digests = {image: content_hash(photo) for image, photo in photos.items()}
    identity = _identity(predictor, folder, out, options)
    try:
        job.check(identity)
    except OtherJobError as error:
        if not relabel:
            advice = "Or add --relabel, which replaces the model's answers and keeps your corrections."
            raise OtherJobError(f"{error} {advice}", error.changed) from None
        with job.claim(None):
            (keeper := Keeper(job, out, digests, asked)).recall(Journal(job.journal))
            keeper.read()  # a fault in the table stops it before any answer is given up
            job.update()
            with writing(job.journal):
                job.journal.unlink(missing_ok=True)
            job.update(identity=identity)
    with job.claim(identity), predictor.passing_photos(_FEATURE_MEGABYTES):
        journal, keeper = _Journal(job.journal, by_name=not predictor.reads_pixels), Keeper(job, out, digests, asked)
        keeper.recall(journal)
        examples = {(image, each.key): example(photo, each) for image, photo in photos.items() for each in asked}
        reused = sum(key in journal.answers for key in journal.keys(list(examples.values())))
        found: dict[Slot, Prediction] = {}
        while True:  # the user may save the table while the model is at work
            filling = Filling(*keeper.read(), asked, {k: v for k, v in photos.items() if str(v) not in unreadable})
            if not filling.photos:
                raise _none_readable(unreadable)
            if not (waiting := {slot: examples[slot] for slot in filling.for_model if slot not in found}):
                break
            found |= _answer(predictor, waiting, journal, unreadable, options)
        recipe = model.blueprint.recipe if ranks else None
        found = found if ranks else {slot: _read(each, predictor.chat) for slot, each in found.items()}
        table, skipped = filling.fill(found, recipe.name if recipe else predictor.name, unreadable, wide)
        keeper.draft(table)
        with job.publishing() as draft:
            write_text(draft / review_path(out).name, review_page(out.name, table.labels, asked, photos))
            if skipped.rows:
                skipped.write_csv(draft / skipped_path(out).name)
        keeper.commit(filling.memory(digests))
    return filling.outcome(reused, unreadable)


def questions_for(model: Any, listed: list[Question] | None) -> list[Question]:
    """Return the questions to ask a model: its own if none is listed, and its own wherever one is named."""
    if not isinstance(model, Model):
        if listed is None:
            raise ZooError("There is no question. Put one after the folder, or list them with --questions FILE.")
        return listed
    questions = []
    for question in listed or model.own_questions():
        model.repertoire.require(question.text)
        example = model.repertoire.applied(Example(id=0, question=question.text, definition=question))
        questions.append(replace(example.definition or question, text=example.question))
    return read_questions(questions)


def skipped_path(out: Path) -> Path:
    """Return where the files that were passed over, the unanswered questions and edits without a place are listed."""
    return out.with_suffix(".skipped.csv")


def review_path(out: Path) -> Path:
    """Return where the page of the least confident answers is."""
    return out.with_suffix(".review.html")


class _Journal(Journal):
    def keys(self, examples: Sequence[Example]) -> list[Key]:
        """Add its type to each typed question, so that it is asked again when that changes."""
        return [
            (photo, f"{question}\n{each.definition.type} {each.definition.choices}")
            if each.definition and is_typed(each)
            else (photo, question)
            for (photo, question), each in zip(super().keys(examples), examples, strict=True)
        ]


def _identity(predictor: Predictor, folder: Path, out: Path, options: dict[str, Any]) -> dict[str, Any]:
    prompt = predictor.prompt_for(choices=bool(options.get("choices")), given=options.get("prompt")) or PLAIN
    return {
        **predictor.identity(),
        "the photos' folder": Path(os.path.relpath(folder.resolve(), out.parent.resolve())).as_posix(),
        **{"beams": 1, "min_confidence": 0.0, "precision": "auto", "max_tokens": predictor.token_limit(())},
        **{name: value for name, value in options.items() if value is not None},
        "prompt": None if prompt == (predictor.prompt or PLAIN) else prompt,
    }


def _answer(
    predictor: Predictor, examples: dict[Slot, Example], journal: Journal, unreadable: dict[str, str], options: Any
) -> dict[Slot, Prediction]:
    """Answer the examples, leaving out any photo that fails to decode. The journal keeps the answers across retries."""
    while examples := {slot: each for slot, each in examples.items() if str(each.photo) not in unreadable}:
        try:
            rows = list(examples.values())
            found = predict(predictor, rows, journal=journal, batch_size=_BATCH_SIZE, step=_BATCH_SIZE, **options)
            return dict(zip(examples, found, strict=True))
        except PhotoError as error:
            if error.photo in unreadable:
                raise
            unreadable[error.photo] = str(error)
    return {}


def _read(prediction: Prediction, chat: bool) -> Prediction:
    question = prediction.example.definition
    return replace(prediction, read_as=(question and read_reply(question, prediction.text, lettered=chat)) or "")


def _none_readable(unreadable: dict[str, str]) -> ZooError:
    return ZooError(f"None of the photos can be read. {[*unreadable.values()][-1]}")
