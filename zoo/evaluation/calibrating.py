"""`zoo calibrate`: fitting a calibration to any model's answers, and storing it."""

from pathlib import Path
from typing import Any

import numpy as np

from zoo.catalog.predictors import refuse_predictor
from zoo.data.checks import usable
from zoo.data.examples import Dataset
from zoo.data.groups import groups_of
from zoo.data.splits import one_split
from zoo.errors import ZooError
from zoo.evaluation.evaluating import evaluate
from zoo.evaluation.predicting import benchmark_prompt
from zoo.evaluation.reliability import (
    FEWEST_GROUPS,
    FEWEST_QUESTIONS,
    calibration_error,
    helpful_calibration,
    questions_digest,
)
from zoo.evaluation.scoring import choose_questions
from zoo.files import PathLike, as_path
from zoo.inputs.prompts import PLAIN
from zoo.model.loading import load
from zoo.model.model import Model
from zoo.storage.job import Job
from zoo.storage.ledger import settled
from zoo.storage.manifest import KIND, Manifest, model_folder


def calibrate(
    source: PathLike,
    data: Dataset,
    *,
    out: PathLike | None = None,
    prompt: str | None = None,
    limit: int | None = None,
    skip_bad: bool = False,
    device: str = "auto",
    batch_size: int = 32,
) -> dict[str, Any]:
    """Fit a calibration on `data`, and return the calibration errors.

    It is stored in the model's own folder, or with a copy of the model in `out`.
    """
    refuse_predictor(source)
    (job := Job(KIND, _own_folder(source) if out is None else as_path(out))).check()
    model, data = load(source, device=device), choose_questions(one_split(data), None, limit)
    data = usable(data, check_photo=model.check_photo, need_answers=True, skip_bad=skip_bad)
    with job.claim(None):
        if out is not None and (held := job.read()) and held["digest"] != model.manifest().digest:
            raise ZooError(f"{job.folder} holds another model, which would be lost. Choose an empty or new folder.")
        found = _calibrate(model, data, prompt, batch_size)
        if out is None:
            Manifest.read(job.folder).model_copy(update={"calibrations": model.calibrations}).write(job.folder)
        else:
            model.save(job.folder)
    return {"model": model.name, "folder": str(job.folder), **found}


def _calibrate(model: Model, data: Dataset, prompt: str | None, batch_size: int) -> dict[str, Any]:
    seen = model.seen.trained_on(data) if model.seen else [False] * len(data)
    new = data.subset(example for example, known in zip(data, seen, strict=True) if not known)
    if len(new) < FEWEST_QUESTIONS or len(set(groups_of(new))) < FEWEST_GROUPS:
        raise ZooError(
            f"A calibration needs {FEWEST_QUESTIONS} questions about {FEWEST_GROUPS} photos that the model was "
            f"not trained on; hundreds are better. This data has {len(new):,} such questions, about "
            f"{len(new.photos()):,} photos."
        )
    report = evaluate(model, new, prompt=prompt, batch_size=batch_size)
    sure = np.array([prediction.confidence for prediction in report.predictions], dtype=float)
    right, groups = np.array(report.scores["accuracy"]) / 100, groups_of(new)
    notes, errors, usual = list(data.notes), [], benchmark_prompt(model, new, prompt)
    if len(new) < len(data):
        notes.append(
            f"{len(data) - len(new):,} of {len(data):,} questions were left out, since their photos were trained on."
        )
    # A share among choices is another quantity than an open answer's probability, so each kind has its own.
    for choices in {bool(example.choices) for example in new}:
        rows, kind = np.array([bool(each.choices) == choices for each in new]), "multiple-choice" if choices else "open"
        calibration, error = helpful_calibration(sure[rows], right[rows], groups[rows])
        errors.append(rows.mean() * (error if calibration else calibration_error(sure[rows], right[rows])))
        used = model.prompt_for(choices=choices, given=prompt or (None if choices else usual)) or PLAIN
        if calibration is None:
            notes.append(f"No calibration clearly helps on these {kind} questions, so none is stored for them.")
            continue
        others = (each for each in model.calibrations if (each.choices, each.prompt) != (choices, used))
        conditions = {"choices": choices, "prompt": used, "fitted_on": questions_digest(data, choices=choices)}
        model.calibrations = (*others, calibration.model_copy(update=conditions))
        notes.append(
            f"The calibration applies to {kind} questions" + (f", under the prompt {used!r}." if used != PLAIN else ".")
        )
    errors_found = {"raw_error": calibration_error(sure, right), "error": float(sum(errors))}
    return {"count": len(new), "accuracy": report.metrics["accuracy"], **errors_found, "notes": notes}


def _own_folder(source: PathLike) -> Path:
    try:
        return settled(model_folder(as_path(source)))
    except (ZooError, OSError) as error:
        raise ZooError(f"{source} is no saved model's folder to store a calibration in. Add --out DIR.") from error
