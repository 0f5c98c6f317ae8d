"""From a folder of photos and a few questions to a table of model-labelled answers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.evaluation.spreadsheet import write_csv
from zoo.files import file_digest, replacing
from zoo.labelling.cells import answer_cell, image_cell, question_cell
from zoo.labelling.journal import Journal, Label
from zoo.model.model import Model
from zoo.parts.image_files import is_image
from zoo.parts.photo import Photo
from zoo.progress import progress_bar

BATCH_SIZE = 32
_FEATURE_MEGABYTES = 512
_HEADER = ("image", "question", "answer", "confidence", "calibrated", "origin")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    photos: int
    answers: int
    """The table's rows."""
    reused: int
    """Questions that an earlier run had asked."""
    unanswered: int
    """Questions on which the model abstained or said nothing."""
    unreadable: dict[str, str]
    """Each such file, with the reason."""


class _Entry(NamedTuple):
    photo: Photo
    cell: str
    digest: str


def find_photos(folder: Path) -> tuple[list[Path], dict[str, str]]:
    """Return the images under `folder`, in order; and whatever else is there and not hidden, with what it is."""

    def refuse(error: OSError) -> None:
        raise ZooError(f"Cannot list {error.filename}: {error.strerror}.")

    found, others = [], {}
    for parent, folders, names in os.walk(folder.resolve(), onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in folders if Path(parent, name).is_symlink()):
            others[str(path)] = f"{path} is a link to another folder, which is not followed."
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if is_image(path):
                found.append(path)
            else:
                others[str(path)] = f"{path} is no image."
    if not found:
        raise ZooError(f"There are no photos in {folder}.")
    return sorted(found), others


def skipped_path(out: Path) -> Path:
    """Where the unreadable files and the unanswered questions are listed."""
    return out.with_suffix(".skipped.csv")


def label_photos(
    model: Model,
    paths: Sequence[Path],
    questions: Sequence[str],
    out: Path,
    *,
    passed_over: dict[str, str],
    **options: Any,
) -> Outcome:
    """Answer each question about each photo into `out`, going on from any earlier run. `options` are `ask_many`'s."""
    questions = list(dict.fromkeys(question.strip() for question in questions))
    if not all(questions):
        raise ZooError("A question is empty.")
    options["prompt"] = options.get("prompt") or (model.prompt if options.get("choices") else model.scored_prompt)
    for question in questions:
        model.check_question(Example(id=0, photo=Photo(), question=question))
    journal = Journal(out.with_suffix(".journal.jsonl"), _settings(model, options))
    _refuse_foreign([out, skipped_path(out)], journal)
    entries, unreadable = _check(model, paths, out.parent.resolve())
    unreadable |= {
        path: why for path, why in passed_over.items() if not path.startswith(f"{out.resolve().with_suffix('')}.")
    }
    waiting = [
        (entry, question)
        for entry in {entry.digest: entry for entry in entries}.values()
        for question in questions
        if (entry.digest, question) not in journal.labels
    ]
    reused = sum((entry.digest, question) in journal.labels for entry in entries for question in questions)
    model.features.hold_in_memory(_FEATURE_MEGABYTES)  # each photo is met once, so the disk's cache would only fill
    undecodable = _answer(model, waiting, journal, options)
    unreadable |= {str(entry.photo): undecodable[entry.digest] for entry in entries if entry.digest in undecodable}
    entries = [entry for entry in entries if entry.digest not in undecodable]
    if not entries:
        raise ZooError(f"None of the {len(paths):,} photos can be read. {next(iter(unreadable.values()))}")

    recipe = model.blueprint.recipe
    origin = f"model-labelled by {recipe.name if recipe else model.name}"
    rows: list[Sequence[Any]] = []
    skipped: list[Sequence[Any]] = [(path, "", reason, None, None) for path, reason in unreadable.items()]
    for entry in entries:
        for question in questions:
            label = journal.labels[entry.digest, question]
            sure = round(label.confidence, 4), None if label.calibrated is None else round(label.calibrated, 4)
            if label.text:
                rows.append((entry.cell, question_cell(question), answer_cell(label.text), *sure, origin))
            else:  # a blank answer would stop training
                reason = "The model abstained." if label.abstained else "The answer was empty."
                skipped.append((str(entry.photo), question, reason, *sure))
    _refuse_foreign([out, skipped_path(out)], journal)
    _write(out, _HEADER, rows, journal)
    if skipped:
        _write(skipped_path(out), ("image", "question", "reason", "confidence", "calibrated"), skipped, journal)
    else:
        skipped_path(out).unlink(missing_ok=True)
    unanswered = len(skipped) - len(unreadable)
    return Outcome(photos=len(entries), answers=len(rows), reused=reused, unanswered=unanswered, unreadable=unreadable)


def _settings(model: Model, options: Any) -> dict[str, Any]:
    """All that an answer depends on, beside its photo and question."""
    return {
        "model": model.name,
        "weights": model.manifest().digest[:16],
        "calibration": [each.model_dump() for each in model.calibrations] or None,
        **options,
    }


def _check(model: Model, paths: Sequence[Path], home: Path) -> tuple[list[_Entry], dict[str, str]]:
    entries, unreadable = [], {}
    with progress_bar("Checking photos", len(paths)) as advance:
        for path in paths:
            try:
                if not path.is_file():
                    raise ZooError(f"{path} is a broken link, or no ordinary file.")
                model.check_photo(photo := Photo(path))
                # An encoder of precomputed features knows a photo by its name, and not by its pixels.
                name = "" if model.blueprint.image.traits.needs_pixels else photo.id
                entries.append(_Entry(photo, image_cell(path, home), photo.digest() + name))
            except ZooError as error:
                unreadable[str(path)] = str(error)
            advance(1)
    return entries, unreadable


def _answer(model: Model, waiting: list[tuple[_Entry, str]], journal: Journal, options: Any) -> dict[str, str]:
    """Gives, by digest, the faults of the photos that passed their check and yet could not be decoded."""
    faults: dict[str, str] = {}

    def ask(batch: list[tuple[_Entry, str]]) -> None:
        batch = [(entry, question) for entry, question in batch if entry.digest not in faults]
        answers = model.ask_many([(entry.photo, question) for entry, question in batch], **options) if batch else []
        journal.add(
            Label(entry.digest, question, answer.text.strip(), answer.confidence, answer.calibrated, answer.abstained)
            for (entry, question), answer in zip(batch, answers, strict=True)
        )

    pairs = iter(waiting)
    with progress_bar("Answering", len(waiting)) as advance:
        while batch := list(islice(pairs, BATCH_SIZE)):
            try:
                ask(batch)
            except ZooError:
                if not (found := dict(_decoding_faults({entry for entry, _ in batch}))):
                    raise
                faults |= found
                ask(batch)
            advance(len(batch))
    return faults


def _decoding_faults(entries: Iterable[_Entry]) -> Iterator[tuple[str, str]]:
    for entry in entries:
        try:
            entry.photo.image()
        except ZooError as error:
            yield entry.digest, str(error)


def _refuse_foreign(tables: Iterable[Path], journal: Journal) -> None:
    for table in tables:
        if table.exists() and not (table.is_file() and file_digest(table) in journal.written):
            raise ZooError(f"{table} was not written by this command, or was edited since. Move it, or change --out.")


def _write(table: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], journal: Journal) -> None:
    with replacing(table) as draft:
        write_csv(draft, header, rows)
        journal.claim(file_digest(draft))
