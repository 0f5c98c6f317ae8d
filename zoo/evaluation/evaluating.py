"""`zoo.evaluate`: ask a model every question of a split, and report."""

import os
import random
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from zoo.data.checks import has_answers, usable
from zoo.data.examples import Dataset, Example
from zoo.data.reading import read
from zoo.data.splits import one_split
from zoo.errors import ZooError, ZooWarning, noted
from zoo.evaluation.answering import Answerer
from zoo.evaluation.choosing import with_rotations
from zoo.evaluation.measuring import MetricNames
from zoo.evaluation.report import Report, nested
from zoo.evaluation.reporting import answer_notes, report_on
from zoo.evaluation.scoring import choose_columns, choose_metrics, choose_questions
from zoo.evaluation.storing import check_folder, store
from zoo.files import PathLike, as_path

if TYPE_CHECKING:
    from zoo.model.model import Model


def evaluate(
    model: "Model | PathLike",
    data: Any,
    *,
    beams: int = 1,
    batch_size: int = 32,
    limit: int | None = None,
    longest: int | None = None,
    shuffled: bool = False,
    metrics: MetricNames | None = None,
    skip_bad: bool = False,
    out: PathLike | None = None,
    device: str = "auto",
    by: str | Iterable[str] = (),
    prompt: str | None = None,
    rotate: bool = False,
    distributed: bool = False,
    max_tokens: int | None = None,
    precision: str = "auto",
) -> Report:
    """Evaluate a model, or whatever `zoo.load` takes (which is then loaded on `device`).

    `limit` keeps the first questions, and `longest` those with the longest answers. `shuffled` asks each
    question again about another photo, as a baseline. `metrics` adds to the three accuracies. `out` is a
    folder for the predictions and the HTML report, which has lengths, BLEU and WMD unless `metrics` is given.
    `by` names columns of the data to break the scores down by. `prompt` is a template with `{question}`; a
    chat model that has none is asked for brief answers. `rotate` adds MMBench's circular evaluation.

    With `distributed`, the processes of a torchrun job share the work, and all of them must call it.
    """
    if min(beams, batch_size) < 1:
        raise ZooError("beams and batch_size must be at least 1.")
    check_folder(out)
    if prompt is not None:
        from zoo.inputs.prompts import check_prompt

        check_prompt(prompt)
    whole = one_split(read(data))
    answered = has_answers(whole)
    data = choose_questions(whole, longest, limit)
    run = str(model) if isinstance(model, str | os.PathLike) else ""
    if isinstance(model, str | os.PathLike):
        from zoo.model.loading import load

        model = load(model, device=device)
    data = usable(
        data,
        check_photo=model.check_photo,
        need_answers=answered,
        skip_bad=skip_bad,
        check_example=model.check_question,
    )
    chosen = choose_metrics(metrics, plotted=out is not None) if answered else {}
    columns = choose_columns(data, by) if answered else {}
    misleading = _with_wrong_photos(data) if shuffled and answered else None
    if rotate and not any(example.choices and example.answers for example in data):
        raise ZooError("Rotating the choices needs multiple-choice questions with their answers.")
    data = data.subset(map(with_rotations, data)) if rotate else data

    options: dict[str, Any] = {
        "beams": beams,
        "max_tokens": max_tokens or model.token_limit(data),
        "precision": precision,
    }
    with noted() as notes:
        ask = Answerer(model, data, prompt=prompt, batch_size=batch_size, distributed=distributed, **options)
        predictions = nested(ask(data.with_rotations(), "Answering"), len(data))
        for doubt in answer_notes(predictions):
            warnings.warn(doubt, ZooWarning, stacklevel=2)
        misled = ask(misleading, "On shuffled photos") if misleading else None
    report = report_on(
        predictions,
        data,
        chosen,
        model=model.name,
        run=run,
        prompt=ask.prompt,
        notes=[*ask.notes(), *notes],
        columns=columns,
        out_of=len(whole),
        seen=model.seen,
        closed_list=model.answers,
        shuffled=[prediction.text for prediction in misled] if misled else None,
    )
    if out is not None and ask.is_main:
        store(report, data, as_path(out))
    return report


def _with_wrong_photos(data: Dataset) -> list[Example]:
    """Each question with a photo of the split that is not its own. The same on every call."""
    photos = data.photos()
    if len(photos) < 2:
        raise ZooError("Shuffling the photos needs at least two of them.")
    random.Random(0).shuffle(photos)
    swap = {photo.key: photos[place - 1] for place, photo in enumerate(photos)}
    return [replace(example, photo=swap[example.photo.key]) for example in data]
