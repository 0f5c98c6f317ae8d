"""`zoo calibrate`: fitting a calibration to any model's answers, and storing it."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.checks import usable
from zoo.data.examples import Dataset
from zoo.errors import ZooError
from zoo.evaluation.evaluating import evaluate
from zoo.evaluation.intervals import clusters_of
from zoo.evaluation.reliability import calibration_error
from zoo.evaluation.scoring import choose_questions
from zoo.evaluation.storing import require_writable
from zoo.files import PathLike, as_path, visible
from zoo.inference.calibration import Calibration
from zoo.model.loading import load
from zoo.storage.manifest import MANIFEST, Manifest, model_folder

_FOLDS = 5
_FEWEST_PHOTOS, _FEW_QUESTIONS = _FOLDS, 200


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
    """Store it in the model's own folder, or with a copy of the model in `out`, and return the errors."""
    folder = _own_folder(source) if out is None else _free_folder(as_path(out))
    model = load(source, device=device)
    data = usable(
        choose_questions(data, None, limit), check_photo=model.check_photo, need_answers=True, skip_bad=skip_bad
    )
    # A share among choices is another quantity than an open answer's probability, so the commoner kind is fitted.
    choices = 2 * sum(bool(example.choices) for example in data) > len(data)
    alike = data.subset(example for example in data if bool(example.choices) == choices)
    if len(alike.photos()) < _FEWEST_PHOTOS:
        raise ZooError(f"A calibration needs questions about {_FEWEST_PHOTOS} photos at least, and better hundreds.")

    report = evaluate(model, alike, prompt=prompt, batch_size=batch_size)
    sure = np.array([prediction.confidence for prediction in report.predictions], dtype=float)
    right = np.array(report.scores["accuracy"]) / 100
    # Confidence depends on the prompt, so the two are stored together.
    model.calibration, model.prompt = Calibration.fit(sure.tolist(), right.tolist(), choices=choices), report.prompt
    if out is None:
        Manifest.read(folder).model_copy(update={"calibration": model.calibration, "prompt": model.prompt}).write(
            folder
        )
    else:
        model.save(folder)

    notes = [*data.notes, f"It applies to {'multiple-choice' if choices else 'open'} questions."]
    if len(alike) < len(data):
        notes.append(f"{len(data) - len(alike):,} questions of the other kind were left out.")
    if report.prompt is not None:
        notes.append(f"It holds for the prompt {report.prompt!r}, which is stored with it.")
    if shared := report.training.get("shared_photos"):
        notes.append(f"{shared:,} of these photos were trained on, so the model may be too sure of itself on new ones.")
    if len(alike) < _FEW_QUESTIONS:
        notes.append(f"With under {_FEW_QUESTIONS} questions, the calibration and both errors are rough.")
    return {
        "model": model.name,
        "folder": str(folder),
        "count": len(alike),
        "accuracy": report.metrics["accuracy"],
        "raw_error": calibration_error(sure, right),
        "error": calibration_error(_out_of_fold(sure, right, alike), right),
        "notes": notes,
    }


def _out_of_fold(sure: np.ndarray, right: np.ndarray, data: Dataset) -> np.ndarray:
    """Each confidence, calibrated by a fit to other photos."""
    folds, calibrated = clusters_of(example.photo.key for example in data) % _FOLDS, np.empty_like(sure)
    for held in (folds == fold for fold in range(_FOLDS)):
        calibrated[held] = list(map(Calibration.fit(sure[~held].tolist(), right[~held].tolist()), sure[held]))
    return calibrated


def _own_folder(source: PathLike) -> Path:
    try:
        folder = model_folder(as_path(source))
    except (ZooError, OSError) as error:
        raise ZooError(f"{source} is no saved model's folder to store a calibration in. Add --out DIR.") from error
    if not os.access(folder, os.W_OK):
        raise ZooError(f"{folder} cannot be written. Add --out DIR.")
    return folder


def _free_folder(folder: Path) -> Path:
    """Saving would refuse it too, but only after the work."""
    require_writable(folder)
    if visible(folder) and not (folder / MANIFEST).is_file():
        raise ZooError(f"{folder} holds other files and no saved model. Choose an empty or new folder.")
    return folder
