"""One thread for each model, which answers the waiting requests together."""

import asyncio
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, Self

from zoo.inference.answer import Answer
from zoo.model.model import Model
from zoo.parts.photo import Photo
from zoo.training.cpu_tuning import fast_matmul
from zoo.web.errors import Refusal

_BATCH = 32


@dataclass(frozen=True, kw_only=True)
class Options:
    """Keywords of `Model.ask_many`. Requests share a batch only if theirs are equal."""

    top: int = 1
    beams: int = 1
    choices: tuple[str, ...] | None = None
    max_tokens: int | None = None
    prompt: str | None = None
    min_confidence: float | None = None
    attention: bool = False
    precision: str = "auto"


@dataclass(frozen=True, eq=False)
class _Job:
    pairs: list[tuple[Photo, str]]
    options: Options
    future: Future[list[Answer]] = field(default_factory=Future)


class Worker:
    """It never waits for a batch to fill: a batch is whatever arrived during the last one."""

    def __init__(self, model: Model, defaults: Options, queue: int) -> None:
        self.model, self.defaults, self.queue = model, defaults, queue
        self._waiting: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="zoo-worker")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    async def ask(self, photo: Photo, questions: Sequence[str], **options: Any) -> list[Answer]:
        """An option that is None takes the server's default."""
        given = {name: value for name, value in options.items() if value is not None}
        job = _Job([(photo, question) for question in questions], replace(self.defaults, **given))
        with self._changed:
            if len(self._waiting) >= self.queue:
                message = f"The model's queue of {self.queue:,} is full (--queue). Try again shortly."
                raise Refusal(429, message, code="queue_full", headers={"Retry-After": "1"})
            self._waiting.append(job)
            self._changed.notify()
        return await asyncio.wrap_future(job.future)

    def _work(self) -> None:
        with fast_matmul(self.model.device):
            while jobs := self._take():
                if wanted := [job for job in jobs if job.future.set_running_or_notify_cancel()]:
                    self._answer(wanted)

    def _take(self) -> list[_Job]:
        """The oldest job, and the later ones that fit in its batch; none once the server stops."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            if self._stopping:
                return []
            jobs = [first := self._waiting.popleft()]
            room = _BATCH - len(first.pairs)
            for job in list(self._waiting):
                if job.options == first.options and len(job.pairs) <= room:
                    self._waiting.remove(job)
                    jobs.append(job)
                    room -= len(job.pairs)
            return jobs

    def _answer(self, jobs: list[_Job]) -> None:
        options, pairs = jobs[0].options, [pair for job in jobs for pair in job.pairs]
        try:
            answers = iter(self.model.ask_many(pairs, batch_size=_BATCH, **vars(options)))
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].future.set_exception(error)
                return
        else:
            for job in jobs:
                job.future.set_result([next(answers) for _ in job.pairs])
            return
        # Halve the batch until the request at fault is alone. The failed batch's memory is free by now.
        self._answer(jobs[: len(jobs) // 2])
        self._answer(jobs[len(jobs) // 2 :])
