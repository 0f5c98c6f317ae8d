"""One run in its folder: claiming it, putting the loop together, and recording the result."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.tracking import get_available_trackers
from accelerate.utils import broadcast_object_list

from zoo.data.examples import Dataset
from zoo.errors import ZooError
from zoo.inference.calibration import Calibration
from zoo.inputs.collator import Collator
from zoo.inputs.features import content_digests
from zoo.inputs.prompts import PLAIN
from zoo.inputs.text_cache import TextCache
from zoo.model.loading import load
from zoo.model.model import Model
from zoo.training.checkpoints import Checkpoints
from zoo.training.cpu_tuning import bulk_dropout, fast_matmul, reusing_memory
from zoo.training.identity import run_identity
from zoo.training.loop import Loop
from zoo.training.memory import require_room
from zoo.training.optimiser import Optimiser
from zoo.training.run import Run, RunFolder
from zoo.training.sampler import with_targets
from zoo.training.settings import Settings
from zoo.training.stopping import kept_epoch
from zoo.training.validation import Validation

_RESIDENT_ON_CPU = 2**29
"""The most bytes of features that are held in the host's memory."""


def run_training(
    model: Model,
    data: Dataset,
    val: Dataset,
    settings: Settings,
    out: Path,
    *,
    by_reference: bool = False,
    deadline: float = math.inf,
    metrics: Mapping[str, float] | None = None,
    calibration: Calibration | None = None,
) -> Run:
    """With `by_reference`, frozen pretrained weights are recorded by their revision rather than copied.

    A refit has an empty `val`, and takes the `metrics` and the `calibration` of the run that chose it.
    """
    validation = Validation(val, settings)
    photos = [*data.photos(), *val.photos()]
    digests = content_digests(photos) if model.blueprint.image.traits.needs_pixels else {}
    accelerator, folder = _accelerator(model, settings, out), RunFolder(out)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([model.device] if model.device.type == "cuda" else []))
        stack.enter_context(_frozen(model, settings))
        if settings.gradient_checkpointing:
            stack.enter_context(_recomputing(model))
        stack.enter_context(_claimed(folder, run_identity(model, data, val, digests, settings), accelerator))
        if (result := folder.result()) is not None:
            return Run(model=load(out, device=model.device), folder=out, **result)

        if model.device.type == "cpu":
            stack.enter_context(reusing_memory())
        if model.device.type == "cpu" and not settings.compile:
            stack.enter_context(bulk_dropout(model))
            stack.enter_context(nullcontext() if model.head.wiring.tiny else fast_matmul(model.device))
        torch.manual_seed(settings.seed)
        model.prompt = settings.prompt or model.prompt or (PLAIN if model.chat else None)
        rows, questions = with_targets(model.pose(data), settings), model.pose(val)
        model.grow(rows)
        model.remember(Dataset(with_targets(data, settings)))
        feed = model.features.feed(model, photos, digests)
        cuda = model.device.type == "cuda"
        feed.keep_on_device(budget=torch.cuda.mem_get_info(model.device)[0] // 3 if cuda else _RESIDENT_ON_CPU)
        collator = Collator(model, feed, TextCache.of(model, settings.precision))
        cuts = collator.count_cuts([*model.pose(data), *questions])
        collator.cache_text([*rows, *(() if collator.continued else questions)])
        model.standardise(rows, collator)
        if model.device.type == "cpu":
            require_room(model, settings, collator, rows)
        optimiser = Optimiser(model, settings, accelerator)
        checkpoints = Checkpoints(folder, model, optimiser, by_reference=by_reference)
        if settings.trackers:
            accelerator.init_trackers(out.resolve().name, {"model": model.name, "seed": settings.seed})
            stack.callback(lambda: [tracker.finish() for tracker in accelerator.trackers])
        progress = Loop(
            model=model,
            rows=rows,
            validation=validation,
            collator=collator,
            settings=settings,
            accelerator=accelerator,
            optimiser=optimiser,
            folder=folder,
            checkpoints=checkpoints,
            deadline=deadline,
            calibration=calibration,
        ).run()

        best = kept_epoch(progress.epochs, settings)
        result = {"metrics": metrics or best["metrics"], "best_epoch": best["epoch"], "history": progress.epochs}
        accelerator.wait_for_everyone()
        if best is not progress.epochs[-1]:
            checkpoints.restore_best()
        model.calibration = Calibration(**best["calibration"]) if "calibration" in best else calibration
        if accelerator.is_main_process:
            folder.finish(result, questions_cut=cuts)
    return Run(model=model.eval(), folder=out, **result)


def _accelerator(model: Model, settings: Settings, out: Path) -> Accelerator:
    if missing := set(settings.trackers) - {str(each) for each in get_available_trackers()}:
        raise ZooError(f"These trackers are not installed, or accelerate has none so called: {', '.join(missing)}.")
    # Its state is one for the whole process, so device and precision are left to us: two runs may differ in them.
    return Accelerator(
        device_placement=False,
        mixed_precision="no",
        cpu=model.device.type == "cpu" and int(os.environ.get("WORLD_SIZE", 1)) > 1,
        log_with=list(settings.trackers) or None,
        project_dir=out,
        # A head may leave some of a text model unread, as a classifier does LXMERT's last region layers.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


@contextmanager
def _claimed(folder: RunFolder, identity: Mapping[str, Any], accelerator: Accelerator) -> Iterator[None]:
    """The main process claims the folder, and all hear of a refusal."""
    with ExitStack() as stack:
        refusal: list[str | None] = [None]
        if accelerator.is_main_process:
            try:
                stack.enter_context(folder.claim(identity))
            except ZooError as error:
                refusal = [str(error)]
        if message := broadcast_object_list(refusal)[0]:
            raise ZooError(message)
        yield


@contextmanager
def _frozen(model: Model, settings: Settings) -> Iterator[None]:
    """Freeze slots for this run alone."""
    parts = [model.parts[slot] for slot in settings.freeze if not model.parts[slot].frozen]
    learning = {f"{part.kind}.{name}": each.requires_grad for part in parts for name, each in part.named_parameters()}
    for part in parts:
        part.requires_grad_(False).frozen = True
    try:
        yield
    finally:
        for part in parts:
            part.frozen = False
            for name, weight in part.named_parameters():  # a layer that grew has new weights under the old names
                weight.requires_grad_(learning.get(f"{part.kind}.{name}", True))


@contextmanager
def _recomputing(model: Model) -> Iterator[None]:
    """Gradient checkpointing, in each part's outermost transformers model that has it."""
    found = (
        next((each for each in part.modules() if getattr(each, "supports_gradient_checkpointing", False)), None)
        for part in model.parts.values()
        if not part.frozen
    )
    networks: list[Any] = [each for each in found if each is not None]
    if not networks:
        raise ZooError(f"gradient_checkpointing needs a transformers model that trains, and {model.name} has none.")
    for network in networks:
        network.gradient_checkpointing_enable({"use_reentrant": False})
    try:
        yield
    finally:
        for network in networks:
            network.gradient_checkpointing_disable()
