"""`zoo.train`: checking everything that can be checked, and then running the loop in a run's folder."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.tracking import get_available_trackers
from accelerate.utils import broadcast_object_list

from zoo.data.checks import usable
from zoo.data.examples import Dataset
from zoo.data.reading import read
from zoo.data.splits import hold_out, shared_photos
from zoo.errors import ZooError, ZooWarning
from zoo.files import PathLike
from zoo.inputs.collator import Collator
from zoo.inputs.features import content_digests
from zoo.inputs.text_cache import TextCache
from zoo.model.building import build
from zoo.model.loading import is_name, load
from zoo.model.model import Model
from zoo.network.blueprint import Blueprint
from zoo.network.compatibility import require_compatible
from zoo.network.devices import pick_device
from zoo.training.checkpoints import Checkpoints
from zoo.training.cpu_tuning import bulk_dropout, reusing_memory
from zoo.training.loop import Loop
from zoo.training.memory import require_room
from zoo.training.optimiser import Optimiser
from zoo.training.run import Run, RunFolder, describe_data
from zoo.training.sampler import with_targets
from zoo.training.settings import INCIDENTAL, Settings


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

    Args:
        data: The training split, or anything that `zoo.read` takes.
        val: Chooses the best epoch. Without it, a tenth of the photos is held out.
        out: The run's folder. Without it, nothing is kept on disk.
        tiny, pretrained: How to build a name.
        device: Where to train; a model that is already built stays where it is unless you say.
        settings: Any of the training settings, such as `epochs`, `seed` and `lr`. They override a recipe's.
    """
    if not isinstance(model, Model) and not is_name(model):
        model = load(model, device=device)
    blueprint = model.blueprint if isinstance(model, Model) else Blueprint.of(str(model))
    require_compatible(blueprint)
    chosen = Settings.of(blueprint.recipe.training if blueprint.recipe else {}, settings)
    data, val = read(data), None if val is None else read(val)
    if not isinstance(model, Model):
        model = seeded_build(str(model), chosen, tiny=tiny, pretrained=pretrained, device=device)
    elif chosen.start_from:
        raise ZooError("start_from needs a name. For a model of your own, give it to zoo.build.")
    elif device != "auto":
        model.to(pick_device(device))
    if out is not None:
        return fit(model, data, val, chosen, Path(out).expanduser())
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ZooError("Training on several processes needs `out`, a folder that they all see.")
    with tempfile.TemporaryDirectory() as scratch:
        run = fit(model, data, val, chosen, Path(scratch), by_reference=True)
    return Run(model=run.model, folder=None, metrics=run.metrics, best_epoch=run.best_epoch, history=run.history)


def seeded_build(name: str, settings: Settings, **options: Any) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return build(name, start_from={str(slot): path for slot, path in settings.start_from.items()}, **options)


def fit(
    model: Model, data: Dataset, val: Dataset | None, settings: Settings, out: Path, *, by_reference: bool = False
) -> Run:
    """With `by_reference`, frozen pretrained weights are recorded by their revision rather than copied."""
    data, val = _splits(model, data, val, settings)
    photos = [*data.photos(), *val.photos()]
    digests = content_digests(photos) if model.blueprint.image.traits.needs_pixels else {}
    accelerator, folder = _accelerator(model, settings, out), RunFolder(out)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([model.device] if model.device.type == "cuda" else []))
        stack.enter_context(_frozen(model, settings))
        stack.enter_context(_claimed(folder, _identity(model, data, val, digests, settings), accelerator))
        if (result := folder.result()) is not None:
            return Run(model=load(out, device=model.device), folder=out, **result)

        if model.device.type == "cpu":
            stack.enter_context(reusing_memory())
            stack.enter_context(nullcontext() if settings.compile else bulk_dropout(model))
        torch.manual_seed(settings.seed)
        rows = with_targets(data, settings)
        model.prepare(Dataset(rows))
        feed = model.features.feed(model, photos, digests)
        if model.device.type == "cuda":
            feed.keep_on_device(budget=torch.cuda.mem_get_info(model.device)[0] // 3)
        collator = Collator(model, feed, TextCache.of(model, settings.precision))
        cuts = collator.count_cuts([*data, *val])
        referenced = [kind for kind, part in model.parts.items() if by_reference and part.frozen and part.revision]
        if model.device.type == "cpu":
            require_room(model, settings, collator, rows)
        collator.cache_text(() if collator.continued else val)
        optimiser = Optimiser(model, settings, accelerator)
        checkpoints = Checkpoints(folder, model, optimiser, referenced)
        if settings.trackers:
            accelerator.init_trackers(out.resolve().name, {"model": model.name, "seed": settings.seed})
            stack.callback(lambda: [tracker.finish() for tracker in accelerator.trackers])
        progress = Loop(
            model=model,
            rows=rows,
            val=val,
            collator=collator,
            settings=settings,
            accelerator=accelerator,
            optimiser=optimiser,
            folder=folder,
            checkpoints=checkpoints,
        ).run()

        best = progress.best(settings.metric)
        result = {"metrics": best["metrics"], "best_epoch": best["epoch"], "history": progress.epochs}
        accelerator.wait_for_everyone()
        if best is not progress.epochs[-1]:
            checkpoints.restore_best()
        if accelerator.is_main_process:
            folder.finish(result, questions_cut=cuts)
    return Run(model=model.eval(), folder=out, **result)


def _splits(model: Model, data: Dataset, val: Dataset | None, settings: Settings) -> tuple[Dataset, Dataset]:
    def checked(split: Dataset) -> Dataset:
        return usable(split, check_photo=model.check_photo, need_answers=True, skip_bad=settings.skip_bad)

    if val is None:
        return hold_out(checked(data), settings.holdout)
    data, val = checked(data), checked(val)
    warn_of_overlap(data, val, "validation")
    return data, val


def warn_of_overlap(data: Dataset, other: Dataset, name: str) -> None:
    if overlap := shared_photos(data, other):
        message = f"{overlap:,} {name} photos are in the training data too, which may flatter the scores."
        warnings.warn(message, ZooWarning, stacklevel=5)


def _identity(
    model: Model, data: Dataset, val: Dataset, digests: Mapping[str, str], settings: Settings
) -> dict[str, Any]:
    """What must be the same for a run to be resumed."""
    return {
        "model": "+".join(choice.qualified for choice in model.blueprint),
        "tiny": model.head.wiring.tiny,
        "pretrained": sorted(model.inherited),
        "starting weights": model.origin,
        "training data": describe_data(data, digests),
        "validation data": describe_data(val, digests),
        "settings": settings.model_dump(mode="json", exclude={*INCIDENTAL, "start_from"}),
    }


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
