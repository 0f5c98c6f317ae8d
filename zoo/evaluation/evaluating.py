"""`zoo.evaluate`: ask a model every question of a split, and report."""

import os
import random
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from zoo.data.checks import has_answers, usable
from zoo.data.examples import Dataset
from zoo.data.reading import read
from zoo.errors import ZooError
from zoo.evaluation.measuring import MetricNames
from zoo.evaluation.report import Prediction, Report
from zoo.evaluation.reporting import report_on
from zoo.evaluation.scoring import choose_columns, choose_metrics, choose_questions
from zoo.evaluation.storing import check_folder, store
from zoo.files import PathLike, as_path
from zoo.parts.photo import Photo
from zoo.progress import progress_bar

if TYPE_CHECKING:
    from zoo.model.model import Model

# Questions go to the model several batches at a time, which lets it group them and see each photo once.
_BATCHES_A_STEP = 16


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
) -> Report:
    """Evaluate a model, or whatever `zoo.load` takes (which is then loaded on `device`).

    `limit` keeps the first questions, and `longest` those with the longest answers. `shuffled` asks each
    question again about another photo, as a baseline. `metrics` adds to the three accuracies. `out` is a
    folder for the predictions and the HTML report, which has lengths, BLEU and WMD unless `metrics` is given.
    `by` names columns of the data to break the scores down by.
    """
    if min(beams, batch_size) < 1:
        raise ZooError("beams and batch_size must be at least 1.")
    check_folder(out)
    whole = read(data)
    answered = has_answers(whole)
    data = choose_questions(whole, longest, limit)
    run = str(model) if isinstance(model, str | os.PathLike) else ""
    if isinstance(model, str | os.PathLike):
        from zoo.model.loading import load

        model = load(model, device=device)
    data = usable(data, check_photo=model.check_photo, need_answers=answered, skip_bad=skip_bad)
    chosen = choose_metrics(metrics, plotted=out is not None) if answered else {}
    columns = choose_columns(data, by) if answered else {}
    wrong_photos = _wrong_photos(data) if shuffled and answered else None

    model.cache_photos(data.photos())
    predictions = _ask(model, [example.photo for example in data], data, "Answering", batch_size, beams)
    misled = wrong_photos and _ask(model, wrong_photos, data, "On shuffled photos", batch_size, beams)
    report = report_on(
        predictions,
        data,
        chosen,
        model=model.name,
        run=run,
        columns=columns,
        out_of=len(whole),
        seen=model.seen,
        closed_list=model.answers,
        shuffled=[prediction.text for prediction in misled] if misled else None,
    )
    if out is not None:
        store(report, data, as_path(out))
    return report


def _ask(
    model: "Model", photos: Sequence[Photo], data: Dataset, label: str, batch_size: int, beams: int
) -> list[Prediction]:
    """Only text and confidence are kept: attention maps for a whole split would fill the memory."""
    predictions: list[Prediction] = []
    step = batch_size * _BATCHES_A_STEP
    with progress_bar(label, len(data)) as advance:
        for start in range(0, len(data), step):
            part = data[start : start + step]
            pairs = [(photos[start + place], example.question) for place, example in enumerate(part)]
            for example, answer in zip(part, model.ask_many(pairs, batch_size=batch_size, beams=beams), strict=True):
                predictions.append(Prediction(example=example, text=answer.text, confidence=answer.confidence))
            advance(len(part))
    return predictions


def _wrong_photos(data: Dataset) -> list[Photo]:
    """For each question, a photo of the split that is not its own. The same on every call."""
    photos = data.photos()
    if len(photos) < 2:
        raise ZooError("Shuffling the photos needs at least two of them.")
    random.Random(0).shuffle(photos)
    swap = {photo.key: photos[place - 1] for place, photo in enumerate(photos)}
    return [swap[example.photo.key] for example in data]
