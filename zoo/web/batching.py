"""One thread for each model, which answers the waiting requests together."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field, replace
from typing import Any, Self

from zoo.data.examples import Example
from zoo.data.markers import conversation_faults
from zoo.errors import ZooError
from zoo.inference.answer import Answer
from zoo.model.model import Model
from zoo.network.compatibility import require_takes
from zoo.parts.head import GenerativeHead
from zoo.parts.photo import Photo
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
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None


@dataclass(eq=False)
class _Job:
    examples: Sequence[Example]
    options: Options
    on_text: Callable[[str], object] | None
    future: Future[list[Answer]] = field(default_factory=Future)
    abandoned: bool = False

    @property
    def size(self) -> int:
        """How much of a batch it takes: a place for each photo of each question, or all if it is streamed."""
        return _BATCH if self.on_text else sum(len(each.photos) or 1 for each in self.examples)

    def send(self, piece: str) -> None:
        if self.abandoned:
            raise CancelledError  # which ends the model's writing
        if self.on_text:
            self.on_text(piece)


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

    async def ask(
        self, examples: Sequence[Example], on_text: Callable[[str], object] | None = None, **options: Any
    ) -> list[Answer]:
        """Queue the questions and await their answers. An option that is None takes the server's default.

        `on_text` gets one answer's pieces in the caller's event loop, or none if that answer can only come whole.
        Cancelling withdraws questions that still wait, and stops an answer that comes in pieces.
        """
        for example in examples:  # what is plain without the model need not wait for it, nor spoil a batch
            for fault in conversation_faults(example):
                raise ZooError(fault)
            self.model.repertoire.require(example.question)
            require_takes(self.model.blueprint, photos=len(example.photos), history=bool(example.history))
        chosen = replace(self.defaults, **{name: value for name, value in options.items() if value is not None})
        job = _Job(examples, chosen, None)
        if on_text and isinstance(self.model.head, GenerativeHead) and not chosen.min_confidence:
            loop = asyncio.get_running_loop()
            job.on_text = lambda piece: loop.call_soon_threadsafe(on_text, piece)
        with self._changed:
            if len(self._waiting) >= self.queue:
                message = f"The model's queue of {self.queue:,} is full (--queue). Try again shortly."
                raise Refusal(429, message, code="queue_full", headers={"Retry-After": "1"})
            self._waiting.append(job)
            self._changed.notify()
        try:
            return await asyncio.wrap_future(job.future)
        except asyncio.CancelledError:
            with self._changed:
                job.abandoned = True
                if job in self._waiting:
                    self._waiting.remove(job)
            raise

    def own_questions(self, photos: Sequence[Photo]) -> list[Example]:
        """Return what photos alone are asked: each of the model's fixed questions."""
        own = self.model.own_questions()
        return [Example(id=0, photos=tuple(photos), question=each.text, definition=each) for each in own]

    def _work(self) -> None:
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
            room = _BATCH - first.size
            for job in list(self._waiting):
                if job.options == first.options and job.size <= room:
                    self._waiting.remove(job)
                    jobs.append(job)
                    room -= job.size
            return jobs

    def _answer(self, jobs: list[_Job]) -> None:
        first, examples = jobs[0], [example for job in jobs for example in job.examples]
        options: dict[str, Any] = vars(first.options) | {"on_text": first.send if first.on_text else None}
        batch_size = max(1, _BATCH // max(len(each.photos) or 1 for each in examples))
        try:
            answers = iter(self.model.ask_many(examples, batch_size=batch_size, **options))
        except Exception as error:
            if len(jobs) == 1:
                first.future.set_exception(error)
                return
        else:
            for job in jobs:
                job.future.set_result([next(answers) for _ in job.examples])
            return
        # Halve the batch until the request at fault is alone. The failed batch's memory is free by now.
        self._answer(jobs[: len(jobs) // 2])
        self._answer(jobs[len(jobs) // 2 :])
