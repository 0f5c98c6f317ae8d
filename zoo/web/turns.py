"""One question put to every model, as HTML in which users' and models' text stays text."""

import asyncio
import traceback
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fastapi.concurrency import run_in_threadpool

from zoo.data.examples import MAX_CHARACTERS
from zoo.errors import ZooError
from zoo.evaluation.markup import render
from zoo.inference import drawing
from zoo.inference.answer import Answer
from zoo.parts.photo import Photo
from zoo.web.batching import Worker
from zoo.web.errors import Refusal, as_refusal
from zoo.web.sampling import PREVIEW, thumbnail

MOST_TURNS = 10
MOST_VISITORS = 100
_TOP = 4
_TEMPLATES = Path(__file__).parent


@dataclass(frozen=True, kw_only=True)
class _Card:
    """What one model said, or why it could not."""

    label: str
    trained: bool
    answer: Answer | None = None
    picture: str = ""
    problem: str = ""


class Question:
    def __init__(self, photo: Photo, text: str) -> None:
        if not text.strip():
            raise ZooError("Type a question first.")
        if len(text) > MAX_CHARACTERS:
            raise ZooError(f"A question may have {MAX_CHARACTERS:,} characters.")
        self.photo, self.text = photo, text
        self.preview = Photo(thumbnail(photo, PREVIEW))  # drawn on, so that a large photo is decoded once
        self.icon = drawing.as_data_uri(thumbnail(self.preview, 96))

    def html(self, cards: list[_Card] | None = None) -> str:
        return render(_TEMPLATES / "turn.jinja", photo=self.icon, question=self.text, cards=cards)

    async def answered(self, workers: Mapping[str, Worker]) -> str:
        narrow = len(workers) > 1
        return self.html(await asyncio.gather(*(self._card(*each, narrow=narrow) for each in workers.items())))

    async def _card(self, label: str, worker: Worker, *, narrow: bool) -> _Card:
        card = _Card(label=label, trained=worker.model.trained)
        # The browser shrinks the picture to its card, and the words under smaller panels stay legible.
        layout = {"columns": 3, "side": 220} if narrow else {}
        try:
            [answer] = await worker.ask(self.photo, [self.text], top=_TOP, attention=True)
            if answer.attention is None:
                return replace(card, answer=answer)
            sheet = await run_in_threadpool(drawing.panels, replace(answer.attention, photos=(self.preview,)), **layout)
        except Exception as error:  # the other models may still answer
            if not isinstance(error, ZooError | Refusal):
                traceback.print_exc()
            return replace(card, problem=as_refusal(error).detail)
        return replace(card, answer=answer, picture=drawing.as_data_uri(sheet))


class History:
    """The last turns of the last visitors, newest first. A turn is answered even if its visitor reloads the page."""

    def __init__(self) -> None:
        self._turns: OrderedDict[str, list[tuple[str, asyncio.Task[str]]]] = OrderedDict()

    def add(self, visitor: str, question: Question, workers: Mapping[str, Worker]) -> asyncio.Task[str]:
        answering = asyncio.create_task(question.answered(workers))
        self._turns[visitor] = [(question.html(), answering), *self._turns.pop(visitor, ())][:MOST_TURNS]
        if len(self._turns) > MOST_VISITORS:
            self._turns.popitem(last=False)
        return answering

    def html(self, visitor: str) -> str:
        return "".join(task.result() if task.done() else waiting for waiting, task in self._turns.get(visitor, ()))

    def unanswered(self, visitor: str) -> list[asyncio.Task[str]]:
        return [task for _, task in reversed(self._turns.get(visitor, ())) if not task.done()]


def notice(message: str, *, problem: bool = True) -> str:
    return render(_TEMPLATES / "notice.jinja", message=message, problem=problem)
