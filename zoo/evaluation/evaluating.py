"""`zoo.evaluate`: ask a model every question of a split, and report."""

import os
import random
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from zoo.data.checks import has_answers, usable
from zoo.data.examples import Dataset, Example
from zoo.data.identity import describe_data, file_digests
from zoo.data.reading import read
from zoo.data.splits import one_split
from zoo.errors import ZooError, ZooWarning, noted
from zoo.evaluation.choosing import with_answers, with_rotations
from zoo.evaluation.measuring import MetricNames
from zoo.evaluation.predicting import Journal, answer_limit, benchmark_prompt, predict
from zoo.evaluation.receipts import Receipts
from zoo.evaluation.report import Report
from zoo.evaluation.reporting import answer_notes, report_on
from zoo.evaluation.scoring import choose_columns, choose_metrics, choose_questions
from zoo.evaluation.storing import evaluation_job, store
from zoo.files import PathLike
from zoo.inference.predictor import as_predictor
from zoo.inputs.prompts import check_prompt
from zoo.processes import Processes


def evaluate(
    model: Any,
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
    """Ask a model every question in `data`, and return a `Report` of its answers and scores.

    Repeating the call with the same `out` goes on where it stopped. `help(zoo.final_answer)` says how replies are read.
    A chat model is shown lettered choices as `A. text`, before "Answer with the option's letter from the given choices
    directly.", and its likeliest letter is its answer.

    Args:
        model: Any `Predictor`, or whatever `zoo.load` takes, which is then loaded on `device`.
        data: Whatever `zoo.read` takes. A split without answers gets predictions and no scores.
        beams, batch_size, precision: As in `Model.ask_many`.
        limit: Keep only the first questions.
        longest: Keep the questions whose longest reference has the most words; of equals, the earlier. On VQA v2's
            validation split, 100,000 follows the VGGPT-2 thesis's subset, but drops no grey photo or rare length.
        shuffled: Ask each question again with each of its photos replaced by another, as a baseline.
        metrics: Names to add to the three accuracies. With `out`, the default is length, bleu and wmd.
        skip_bad: Leave out faulty rows.
        out: A folder for report.html, report.json, results.json and the predictions. A line of predictions.jsonl has
            `id`, `photo`, `photo_number`, `question`, `prediction`, `confidence`, `references` and `scores`; and where
            they apply, `read_as`, `choices`, `rotations`, `history`, the types, `fields`, `calibrated`, `cut` and
            `question_cut`. results.json has each reply as it was read, for the questions that were asked. In
            predictions.csv, text that a spreadsheet would run as a formula follows an apostrophe.
        by: Columns of the data to break the scores down by.
        prompt: A template with `{question}`; by default, the model's own. A chat model that has none is asked open
            questions in the data's, or else for brief answers. "{question}" asks them bare.
        rotate: Add MMBench's circular evaluation.
        distributed: Share the work among the processes of a torchrun job, all of which must make the call.
        max_tokens: Where a written answer is cut off. By default it is the data's limit. Where there is none, or the
            model thinks first, it is the model's own, raised to fit the references.
    """
    if min(beams, batch_size) < 1:
        raise ZooError("beams and batch_size must be at least 1.")
    job = evaluation_job(out)
    if prompt is not None:
        check_prompt(prompt)
    whole = one_split(read(data))
    answered = has_answers(whole)
    data = choose_questions(whole, longest, limit)
    run = str(model) if isinstance(model, str | os.PathLike) else ""
    if isinstance(model, str | os.PathLike):
        from zoo.model.loading import load

        model = load(model, device=device)
    predictor = as_predictor(model)
    checks: dict[str, Any] = {"check_photo": predictor.check_photo, "check_example": predictor.check_question}
    data = usable(data, need_answers=answered, skip_bad=skip_bad, **checks)
    chosen = choose_metrics(metrics, plotted=out is not None) if answered else {}
    columns = choose_columns(data, by) if answered else {}
    misleading = _with_wrong_photos(data) if shuffled and answered else None
    if rotate and not any(example.choices and example.answers for example in data):
        raise ZooError("Rotating the choices needs multiple-choice questions with their answers.")
    data = data.subset(map(with_rotations, data)) if rotate else data

    options: dict[str, Any] = {"max_tokens": max_tokens or answer_limit(predictor, data), "prompt": prompt}
    options |= {"beams": beams if beams > 1 else None, "precision": None if precision == "auto" else precision}
    options["open_prompt"] = usual = benchmark_prompt(predictor, data, prompt)
    used = predictor.prompt_for(choices=all(example.choices for example in data), given=prompt or usual)
    processes = Processes.launched(cpu=str(getattr(model, "device", "cpu")) == "cpu") if distributed else Processes()
    with ExitStack() as stack, noted() as notes:
        if usual:
            notes.append("Open questions were asked with the benchmark's own prompt. --prompt changes it.")
        if job:
            asked = {"prompt": used, "rotate": rotate, "data": describe_data(data, file_digests(data))}
            stack.enter_context(processes.led(job.claim(predictor.identity() | options | asked)))
            options["journal"] = Journal(
                job.journal, by_name=not predictor.reads_pixels, blind=not predictor.sees_photos
            )
        predictor.cache_photos(data.photos()[processes.rank :: processes.count])
        options |= {"batch_size": batch_size, "processes": processes, "receipts": stack.enter_context(Receipts())}
        predictions, doubts = with_answers(predict(predictor, data, **options))
        misled = predict(predictor, misleading, label="On shuffled photos", **options) if misleading else []
        for doubt in answer_notes(predictions):
            warnings.warn(doubt, ZooWarning, stacklevel=2)
        report = report_on(
            predictions,
            data,
            chosen,
            model=predictor.name,
            run=run,
            prompt=used,
            shuffled=[each.answer for each in with_answers(misled)[0]],
            notes=[*_prompt_notes(used, prompt or usual or predictor.prompt), *notes, *doubts],
            columns=columns,
            out_of=len(whole),
            seen=predictor.seen,
            closed_list=predictor.answers,
            calibrations=getattr(model, "calibrations", ()),
        )
        if job and processes.rank == 0:
            store(report, data, job)
    return report


def _prompt_notes(used: str | None, given: str | None) -> list[str]:
    if used and not given:
        return [f"This chat model has no prompt, so open questions were asked as {used!r}. --prompt changes that."]
    return [f"The prompt was {used!r}."] if used else []


def _with_wrong_photos(data: Dataset) -> list[Example]:
    """Pair each question with another photo of the split, in the same way on every call."""
    photos = data.photos()
    if len(photos) < 2:
        raise ZooError("Shuffling the photos needs at least two of them.")
    random.Random(0).shuffle(photos)
    swap = {photo.key: photos[place - 1] for place, photo in enumerate(photos)}
    return [
        replace(example, photos=tuple(swap[photo.key] for photo in example.photos), rotations=()) for example in data
    ]
