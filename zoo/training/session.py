"""One run in its folder: claiming it, putting the loop together, and recording the result."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from zoo.data.examples import Dataset
from zoo.errors import ZooError
from zoo.evaluation.ranking import Ranking, own_metric
from zoo.inputs.collator import Collator
from zoo.inputs.features import content_digests
from zoo.inputs.prompts import PLAIN
from zoo.inputs.text_cache import TextCache
from zoo.model.loading import load
from zoo.model.model import Model
from zoo.network.matmul import fast_matmul
from zoo.parts.quantised import bits_of
from zoo.processes import Processes
from zoo.progress import say
from zoo.storage.job import Job
from zoo.storage.references import Sources
from zoo.training.checkpoints import Checkpoints
from zoo.training.compiling import why_eager
from zoo.training.cpu_tuning import bulk_dropout
from zoo.training.identity import run_identity
from zoo.training.loop import Loop
from zoo.training.memory import require_room
from zoo.training.optimiser import Optimiser
from zoo.training.run import CHECKPOINT, CHECKPOINT_WEIGHTS, Run
from zoo.training.sampler import with_targets
from zoo.training.settings import LOSS, Settings
from zoo.training.stopping import choosing_metric, kept_epoch
from zoo.training.trackers import require_trackers, tracking
from zoo.training.validation import Validation, calibrations_of


def run_training(
    model: Model,
    data: Dataset,
    val: Dataset,
    settings: Settings,
    job: Job,
    *,
    by_reference: bool = False,
    deadline: float = math.inf,
    selected: Mapping[str, Any] | None = None,
) -> Run:
    """With `by_reference`, frozen pretrained weights are recorded by their revision rather than copied.

    A refit has an empty `val`, and takes as `selected` the `metrics` and `chosen_by` of the run that chose it.
    """
    if settings.metric != LOSS:  # a misspelt metric is refused before any work
        Ranking(settings.metric or own_metric(val or data)).figure(val or data)
    starts_trained = model.trained  # read now, since any trial step sets it
    photos = [*data.photos(), *val.photos()]
    digests = content_digests(photos) if model.blueprint.image.traits.needs_pixels else {}
    require_trackers(settings)
    out = job.folder
    cpu = model.device.type == "cpu"
    processes = PartialState(cpu=cpu and int(os.environ.get("WORLD_SIZE", 1)) > 1)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([model.device] if model.device.type == "cuda" else []))
        stack.enter_context(_frozen(model, settings))
        _refuse_quantised(model)
        if settings.gradient_checkpointing:
            stack.enter_context(_recomputing(model))
        sources = Sources(model)
        identity, defaults = run_identity(model, data, val, digests, settings, sources), Settings.defaults()
        stack.enter_context(Processes.launched(cpu=cpu).led(job.claim(identity, defaults=defaults, result=None)))
        if result := (job.read() or {}).get("result"):
            _remove_checkpoint(out)
            return Run(model=load(out, device=model.device), folder=out, **result)

        if settings.compile and (reason := why_eager(model)):
            say(f"This run is not compiled, since {reason}.")
            settings = settings.model_copy(update={"compile": False})
        if model.device.type == "cpu" and not settings.compile:
            stack.enter_context(bulk_dropout(model))
            stack.enter_context(fast_matmul(model.device, tiny=model.head.wiring.tiny))
        torch.manual_seed(settings.seed)
        model.prompt = settings.prompt or model.prompt or (PLAIN if model.chat else None)
        rows, questions = with_targets(model.pose(data), settings), model.pose(val.with_rotations())
        model.grow(rows)
        model.remember(Dataset(with_targets(data, settings)))
        if processes.num_processes > 1:  # each encodes its share, so that none waits long enough to time out
            model.features.feed(model, photos[processes.process_index :: processes.num_processes], digests)
            processes.wait_for_everyone()
        feed = model.features.feed(model, photos, digests)
        feed.keep_on_device()
        collator = Collator(model, feed, TextCache.of(model, settings.precision))
        cuts = collator.count_cuts([*model.pose(data), *questions])
        collator.cache_text([*rows, *(() if collator.continued else questions)])
        model.standardise(rows, collator)
        most_rows = require_room(model, settings, collator, rows)
        optimiser = Optimiser(model, settings)
        checkpoints = Checkpoints(out, model, optimiser, sources, by_reference=by_reference)
        progress = Loop(
            model=model,
            rows=rows,
            validation=Validation(model, collator, val, settings),
            collator=collator,
            settings=settings,
            log=stack.enter_context(tracking(settings, model.name, out)),
            optimiser=optimiser,
            folder=out,
            checkpoints=checkpoints,
            starts_trained=starts_trained,
            deadline=deadline,
            most_rows=most_rows,
        ).run()

        best = kept_epoch(progress.epochs, settings)
        result = {"metrics": best["metrics"], "best_epoch": best["epoch"], "best_step": best["step"]}
        result |= {
            "chosen_by": choosing_metric(progress.epochs, settings),
            "history": progress.epochs,
            **(selected or {}),
        }
        processes.wait_for_everyone()
        if best is not progress.epochs[-1]:
            checkpoints.restore_best()
        model.calibrations = calibrations_of(best)
        if processes.is_main_process:
            job.update(result=result, questions_cut=cuts)
            _remove_checkpoint(out)
    return Run(model=model.eval(), folder=out, **result)


def _refuse_quantised(model: Model) -> None:
    for slot, part in model.parts.items():
        if not part.frozen and not getattr(part.spec, "lora", None) and (bits := bits_of(part)):
            raise ZooError(
                f"Weights in {bits} bits cannot be fine-tuned. Train adapters on them, with lora=8 beside bits={bits}; "
                f"keep them fixed, with `--set freeze={slot}`; or leave out `bits`."
            )


def _remove_checkpoint(folder: Path) -> None:
    for path in (folder / CHECKPOINT, *folder.glob(CHECKPOINT_WEIGHTS)):
        path.unlink(missing_ok=True)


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
