"""`zoo.train`: checking everything that can be checked, and then training."""

import inspect
import math
import os
import tempfile
import warnings
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from zoo.data.checks import ExampleCheck, usable
from zoo.data.examples import Dataset, Example
from zoo.data.groups import shared_photos
from zoo.data.reading import read
from zoo.data.splits import hold_out, one_split, training_splits
from zoo.docstrings import listing
from zoo.errors import ZooError, ZooWarning
from zoo.files import PathLike, as_path
from zoo.inference.predictor import Predictor
from zoo.model.building import build
from zoo.model.loading import is_name, load
from zoo.model.model import Model
from zoo.network.blueprint import Blueprint
from zoo.network.compatibility import require_compatible
from zoo.network.devices import pick_device
from zoo.parts.head import GenerativeHead
from zoo.progress import say
from zoo.storage.job import SELECTION, Job
from zoo.training.continuing import offering_more
from zoo.training.identity import starting
from zoo.training.run import Run
from zoo.training.sampler import epoch_size, with_targets
from zoo.training.session import run_training
from zoo.training.settings import Settings


def train(
    model: Model | PathLike,
    data: Any,
    *,
    val: Any = None,
    out: PathLike | None = None,
    tiny: bool = False,
    pretrained: bool = True,
    device: str | torch.device = "auto",
    **settings: Any,
) -> Run:
    """Train a model, a name or a saved model. Repeating the call resumes the run in `out`.

    Copies of pretrained weights train at `pretrained_lr` too, and GloVe's vectors at `lr`. On multiple-choice data, a
    chat model learns the letter where the file's answers are letters or positions.

    A run is not resumed if anything that its result depends on has changed: the settings, the questions, the photos'
    content, a file that an option names, a plugin's version, frozen pretrained weights or the starting weights. It
    keeps the default settings that it began under. Where epochs are so short that saving would take over 2% of the
    time, some have no checkpoint.

    A refit takes as long again, and has no calibration. The run that chose its length is in `selection/`.

    Args:
        data: The training split, or anything that `zoo.read` takes. For several sets, give `zoo.mix(a, b)`.
        val: Chooses the best epoch. Without it, a tenth of the photos is held out.
        out: The run's folder. Without it, nothing is kept on disk.
        tiny, pretrained: How to build a name.
        device: Where to train; a model that is already built stays where it is unless you say.
        settings: Any of those below. They override a recipe's.
    """
    if isinstance(model, Predictor) and not isinstance(model, Model):
        raise ZooError(f"{model.name} is a predictor: it answers questions, and has no weights to train.")
    if not isinstance(model, Model) and not is_name(model):
        model = load(model, device=device)
    blueprint = model.blueprint if isinstance(model, Model) else Blueprint.of(str(model))
    require_compatible(blueprint)
    folder = None if out is None else as_path(out)
    data, marked = training_splits(read(data))
    val = marked if val is None else one_split(read(val))
    defaults = Settings.defaults()
    if folder is not None:
        (job := Job("run", folder)).check()
        defaults = Job("run", folder / SELECTION).defaults(job.defaults(defaults))  # a refit begins with its selection
    chosen = Settings.of(defaults, blueprint.recipe.training if blueprint.recipe else {}, settings)
    if not isinstance(model, Model):
        model = seeded_build(str(model), chosen, tiny=tiny, pretrained=pretrained, device=device)
    elif chosen.start_from:
        raise ZooError("start_from needs a name. For a model of your own, give it to zoo.build.")
    elif device != "auto":
        model.to(pick_device(device))
    data, val = _splits(model, data, val, chosen)
    if folder is not None:
        with starting(model, folder):
            return _train(model, data, val, chosen, folder, by_reference=False)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ZooError("Training on several processes needs `out`, a folder that they all see.")
    with tempfile.TemporaryDirectory() as scratch:
        return replace(_train(model, data, val, chosen, Path(scratch), by_reference=True), folder=None)


_MEANINGS = {f"{name}={each.default!r}": each.description for name, each in Settings.model_fields.items()}
train.__doc__ = inspect.cleandoc(train.__doc__ or "") + "\n\n" + listing("Settings, with their defaults", _MEANINGS)


def seeded_build(name: str, settings: Settings, **options: Any) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return build(name, start_from={str(slot): path for slot, path in settings.start_from.items()}, **options)


def refit(
    model: Model,
    data: Dataset,
    settings: Settings,
    job: Job,
    *,
    epochs: int,
    metrics: Mapping[str, float],
    chosen_by: str | None,
    by_reference: bool = False,
) -> Run:
    """Train on every row, for the epochs that validation chose. With none, the start is saved as it is."""
    say(f"Refitting on all {len(data):,} questions." if epochs else "The start was best, so the refit trains nothing.")
    settings = settings.model_copy(update={"epochs": epochs, "refit": True})
    selected = {"metrics": metrics, "chosen_by": chosen_by}
    return run_training(model, data, data[:0], settings, job, by_reference=by_reference, selected=selected)


def _train(model: Model, data: Dataset, val: Dataset, settings: Settings, out: Path, *, by_reference: bool) -> Run:
    job = Job("run", out / SELECTION if settings.refit else out)
    with offering_more(job, settings, out):
        if not settings.refit:
            return run_training(model, data, val, settings, job, by_reference=by_reference)
        held_out = run_training(deepcopy(model), data, val, settings, job, by_reference=True)
    epochs, steps, metrics, chosen_by = held_out.best_epoch, held_out.best_step, held_out.metrics, held_out.chosen_by
    del held_out  # its model would double the memory
    rows = data.subset([*data, *val])
    if steps and (settings.max_steps or settings.validate_every):  # it may have been kept in the middle of an epoch
        settings = settings.model_copy(update={"max_steps": math.ceil(steps * epoch_size(rows) / epoch_size(data))})
    return refit(model, rows, settings, Job("run", out), epochs=epochs, metrics=metrics, chosen_by=chosen_by)


def _splits(model: Model, data: Dataset, val: Dataset | None, settings: Settings) -> tuple[Dataset, Dataset]:
    learnable = answer_check(model, settings)
    check = partial(usable, check_photo=model.check_photo, need_answers=True, skip_bad=settings.skip_bad)
    data = check(data, check_example=learnable)
    if val is None:
        data, val = hold_out(data, settings.holdout)
    else:
        val = check(val, check_example=learnable if settings.refit else model.check_question)
        warn_of_overlap(data, val, "validation")
    if model.trained and model.seen and (seen := model.seen.shared_photos(val)):
        message = f"This model was trained before on {seen:,} of the validation photos, which may flatter the scores."
        warnings.warn(message, ZooWarning, stacklevel=3)
    return data, val


def answer_check(model: Model, settings: Settings) -> ExampleCheck:
    """Return a check that refuses a row whose question, or whose answer to learn, the model has no room for."""
    if not isinstance(model.head, GenerativeHead) or model.head.tokenizer.answer_room(1) is None:
        return model.check_question
    encode, room_after = cache(model.head.tokenizer.encode_answer), model.head.tokenizer.answer_room

    def check(example: Example) -> None:
        model.check_question(example)
        for row in with_targets(model.pose([example]), settings):
            answers = row.answers if settings.target == "random" else [row.answer]
            room = room_after(len(model.text.tokenizer.encode_question(row.question.strip()).ids)) or 0
            if (length := 1 + max(len(encode(answer.strip())) for answer in answers)) > room:  # 1 for the stop
                raise ZooError(f"The answer has {length:,} tokens, and this model has room for {room:,}.")

    return check


def warn_of_overlap(data: Dataset, other: Dataset, name: str) -> None:
    if overlap := shared_photos(other, data):
        message = f"{overlap:,} {name} photos are in the training data too, which may flatter the scores."
        warnings.warn(message, ZooWarning, stacklevel=4)
