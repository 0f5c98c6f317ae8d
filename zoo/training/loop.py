"""The training loop."""

import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.files import write_text
from zoo.inputs.buckets import Buckets, Shape
from zoo.inputs.collator import Collator
from zoo.inputs.threads import helper_threads
from zoo.model.model import Model
from zoo.network.batch import Batch
from zoo.network.devices import is_out_of_memory, release_memory
from zoo.progress import progress_bar, say
from zoo.training import memory
from zoo.training.checkpoints import Checkpoints, Progress
from zoo.training.cpu_tuning import trim_memory
from zoo.training.messages import describe_epoch, verdict
from zoo.training.optimiser import Optimiser, StepLosses
from zoo.training.plot import plot_progress
from zoo.training.run import CHECKPOINT, LOG, PLOT
from zoo.training.sampler import epoch_size, epoch_steps
from zoo.training.schedule import schedule
from zoo.training.settings import LOSS, Settings
from zoo.training.stopping import kept_epoch, out_of_patience
from zoo.training.trackers import Log
from zoo.training.validation import Validation, calibrations_of

_TRIM_SECONDS = 30
_SAVING_SHARE = 0.02
"""Of a run's time. An epoch's end is not written if that would take more, unless it is the first or the last."""


def epoch_count(model: Model, settings: Settings, rows: int) -> int:
    pretrained = "text" in model.inherited and bool(list(model.text.pretrained_parameters()))
    return settings.epoch_count(rows, pretrained_text=pretrained, frozen_text=model.text.frozen)


@dataclass(kw_only=True)
class Loop:
    model: Model
    rows: Sequence[Example]
    validation: Validation
    collator: Collator
    settings: Settings
    log: Log
    optimiser: Optimiser
    folder: Path
    checkpoints: Checkpoints
    starts_trained: bool
    deadline: float = math.inf
    """On `time.monotonic`."""
    most_rows: int | None = None
    """For one pass, where a whole batch is known not to fit."""

    def __post_init__(self) -> None:
        self.steps_per_epoch = math.ceil((size := epoch_size(self.rows)) / self.settings.rows_per_step)
        self.epochs = epoch_count(self.model, self.settings, size)
        self.total = min(self.epochs * self.steps_per_epoch, self.settings.max_steps or sys.maxsize)
        self.validate_every = self.settings.validate_every or self.steps_per_epoch
        self.log_every = max(1, min(50, self.total // 100))
        self.processes = PartialState()
        self.leads = self.processes.is_main_process
        self.batch_size = self.most_rows or math.ceil(self.settings.batch_size / self.processes.num_processes)
        self.buckets = self._buckets() if self.optimiser.static else None
        self.progress = self.checkpoints.resume()
        self.schedule = schedule(self.optimiser.inner, self.settings, total=self.total, done=self.progress.step)
        self.saved_at, self.save_seconds, self.trimmed_at = time.monotonic(), 0.0, time.monotonic()

    def run(self) -> Progress:
        if self.progress.step and self.leads:
            say(f"Resuming at step {self.progress.step:,} of {self.total:,}.")
        try:
            # A refit of no epochs has only its start to keep.
            if not self.progress.step and ((self.starts_trained and self.validation.val) or not self.total):
                self._validate()
            with progress_bar("Training", self.total, done=self.progress.step, show=self.leads) as advance:
                while not self._finished():
                    self._train_epoch(advance)
            if self.leads and self.validation.val:
                say(verdict(self.progress.epochs, self.settings, self.validation.metric, self.steps_per_epoch))
            return self.progress
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or self.processes.num_processes > 1:
                raise
        # Outside the handler, whose traceback would keep the failed step's tensors alive.
        raise memory.does_not_fit(self.settings, self._try_longest)

    def _finished(self) -> bool:
        return self.progress.step == self.total or out_of_patience(self.progress.epochs, self.settings)

    def _train_epoch(self, advance: Callable[[int], None]) -> None:
        """Take what is left of an epoch, and validate wherever that is due."""
        epoch, done = divmod(self.progress.step, self.steps_per_epoch)
        steps = self._steps(epoch)[done:]
        self.collator.cache_text(row for step in steps for row in step)
        while steps and not self._finished():
            until_due = min(
                self.validate_every - self.progress.step % self.validate_every, self.total - self.progress.step
            )
            self._train(steps[:until_due], advance)
            steps = steps[until_due:]
            if self._validation_is_due():
                self._validate()

    def _steps(self, epoch: int) -> list[list[Example]]:
        return epoch_steps(self.rows, self.collator.length, self.settings, epoch, by_photo=self.model.places_photos)

    def _validation_is_due(self) -> bool:
        return self.progress.step % self.validate_every == 0 or self.progress.step == self.total

    def _train(self, steps: list[list[Example]], advance: Callable[[int], None]) -> None:
        progress = self.progress
        unread: list[tuple[list[Example], StepLosses]] = []
        # torch.manual_seed visits every backend, which takes as long as a tenth of a small step.
        seed = torch.default_generator.manual_seed if self.model.device.type == "cpu" else torch.manual_seed
        self.model.train().trained = True
        self.optimiser.model.train()  # a wrapper has a flag of its own
        clock = time.monotonic()
        for number, (share, batches) in enumerate(self._prefetch(steps), 1):
            # Seeded by step, so that resuming needs no generator's state.
            seed(hash((self.settings.seed, progress.step, self.processes.process_index)))
            unread.append((share, self._step(share, batches)))
            rate = max(map(float, self.schedule.get_last_lr()))
            self.schedule.step()
            progress.step += 1
            advance(1)
            if self.model.device.type == "cpu" and time.monotonic() - self.trimmed_at >= _TRIM_SECONDS:
                trim_memory()
                self.trimmed_at = time.monotonic()
            if time.monotonic() > self.deadline:
                raise ZooError(f"It ran out of time at step {progress.step:,} of {self.total:,}.")
            if progress.step % self.log_every == 0 or number == len(steps):
                self._read_losses(unread, rate)
                progress.seconds += time.monotonic() - clock
                overdue = time.monotonic() - self.saved_at >= 60 * self.settings.checkpoint_minutes
                if overdue and not self._validation_is_due():  # a resumed run would skip that validation
                    self._checkpoint()
                clock = time.monotonic()

    def _step(self, share: list[Example], batches: list[Batch]) -> StepLosses:
        """Take one step. A batch that does not fit is halved from then on, where that changes no result."""
        while True:
            if len(batches[0].photo_of_row) > self.batch_size:  # it was collated before the last halving
                batches = list(map(self.collator, self._batches(share)))
            size = len(batches[0].photo_of_row)
            try:
                losses, count = self.optimiser.backward(batches, idle=not share)
                break
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or size == 1 or self.processes.num_processes > 1:
                    raise
            # Outside the handler, whose traceback would keep the failed pass's tensors alive.
            self.optimiser.inner.zero_grad()
            release_memory()
            if not memory.splits_exactly(self.model, self.settings, self.collator, share[0]):
                raise MemoryError
            self.batch_size = math.ceil(size / 2)
            memory.announce_split(self.settings, self.batch_size)
        self.optimiser.apply(count)  # which is never tried again, since it may have changed some weights
        return losses

    def _prefetch(self, steps: list[list[Example]]) -> Iterator[tuple[list[Example], list[Batch]]]:
        """This process's share of each step, with the next one collated meanwhile."""

        def collate(step: list[Example]) -> tuple[list[Example], list[Batch]]:
            share = self._share(step)
            batches = map(self.collator, self._batches(share or step[:1]))
            return share, list(map(self.buckets.pad, batches) if self.buckets else batches)

        with helper_threads(1) as pool:
            coming = pool.submit(collate, steps[0])
            for step in steps[1:]:
                ready, coming = coming.result(), pool.submit(collate, step)
                yield ready
            yield coming.result()

    def _share(self, step: list[Example]) -> list[Example]:
        """Return this process's rows, which lie side by side so that those about one photo stay together."""
        index, count = self.processes.process_index, self.processes.num_processes
        return step[math.ceil(len(step) * index / count) : math.ceil(len(step) * (index + 1) / count)]

    def _batches(self, rows: list[Example]) -> list[list[Example]]:
        size = self.batch_size  # read once, since another thread may halve it
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _buckets(self) -> Buckets:
        """From the first epoch's batches."""
        steps = self._steps(0)
        batches = (rows for step in steps for rows in self._batches(self._share(step)) if len(rows) == self.batch_size)
        return Buckets(
            [Shape.of(*zip(*map(self.collator.lengths, rows), strict=True)) for rows in batches], self.batch_size
        )

    def _read_losses(self, unread: list[tuple[list[Example], StepLosses]], rate: float) -> None:
        """The one place that waits for the device. It comes before every checkpoint, so none holds a bad step."""
        means: dict[str, list[float]] = defaultdict(list)
        for step, (share, (totals, step_means)) in enumerate(unread, self.progress.step - len(unread) + 1):
            for name, mean in step_means.items():
                means[name].append(float(mean))
            if not math.isfinite(means["loss"][-1]):
                bad = compress(share, (~totals.isfinite()).tolist())
                raise self._diverged(step, gather_object(list(map(_place_of, bad))))
        self.progress.losses += means["loss"]
        line = {name: fmean(each) for name, each in means.items()} | {"lr": rate}
        self.progress.log.append({"step": self.progress.step, **line})
        self.log(line, self.progress.step)
        unread.clear()

    def _validate(self) -> None:
        """Add a line to the history, and save or hold the model. Before the first step, the line is epoch 0."""
        progress = self.progress
        self._require_finite_weights()
        number, loss = (
            math.ceil(progress.step / self.steps_per_epoch),
            fmean(progress.losses) if progress.step else None,
        )
        line: dict[str, Any] = {"epoch": number, "step": progress.step, "loss": loss, "seconds": progress.seconds}
        line |= {"metric": self.validation.metric, **self.validation()}
        self.model.calibrations = calibrations_of(line)
        progress.log.append(line)
        progress.losses, progress.seconds = [], 0.0
        figures = line["metrics"] | {LOSS: line.get("validation_loss")}
        self.log({f"validation/{key}": each for key, each in figures.items() if each is not None}, progress.step)
        if not self.leads:
            return
        kept = kept_epoch(progress.epochs, self.settings) is line
        say(describe_epoch(line, self.epochs, self.steps_per_epoch) + " (worse)" * (not kept))
        wait = min(self.save_seconds / _SAVING_SHARE, 60 * self.settings.checkpoint_minutes)
        # The start is only held: a run whose first step fails must leave its folder free for other settings.
        if self._finished() or (progress.step and time.monotonic() - self.saved_at >= wait):
            self._checkpoint(*["best"] * kept, "last")
        elif kept:
            self.checkpoints.hold_best()

    def _checkpoint(self, *models: str) -> None:
        start = time.monotonic()
        if self.leads:
            self._require_finite_weights()
            # The models first: a run killed in between does this epoch's end again, and writes them again.
            self.checkpoints.save_models(*models)
            write_text(self.folder / LOG, "".join(json.dumps(line) + "\n" for line in self.progress.log))
            if models:
                plot_progress(self.progress.log, self.validation.metric, self.folder / PLOT)
            if not self._finished():
                self.checkpoints.save(self.progress)
        self.saved_at = time.monotonic()
        self.save_seconds = self.saved_at - start

    def _require_finite_weights(self) -> None:
        """A bad gradient spoils the weights one step before any loss shows it."""
        if not torch.stack([weight.detach().sum() for weight in self.optimiser.weights]).isfinite().all():
            raise self._diverged(self.progress.step, [])

    def _diverged(self, step: int, places: list[str]) -> ZooError:
        what = f"the loss is not finite for {', '.join(places[:20])}" if places else "the weights are not finite"
        kept = " The last good checkpoint is kept." * (self.folder / CHECKPOINT).exists()
        return ZooError(f"Training diverged at step {step:,}: {what}.{kept} Look at the data there, or lower lr.")

    def _try_longest(self, size: int) -> None:
        self.optimiser.inner.zero_grad()
        batch = self.collator(sorted(self.rows, key=self.collator.length)[-size:])
        self.model.train()
        for group in self.optimiser.inner.param_groups:
            group["lr"] = 0.0
        self.optimiser.step([batch])


def _place_of(example: Example) -> str:
    place = f"id {example.id}" if example.row is None else f"row {example.row}"
    return f"{place} of {example.source}" if example.source else place
