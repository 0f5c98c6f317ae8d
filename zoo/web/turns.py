"""One question put to every model, as HTML in which users' and models' text stays text."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fastapi.concurrency import run_in_threadpool

from zoo.errors import ZooError
from zoo.evaluation.markup import render
from zoo.inference import drawing
from zoo.inference.answer import Answer
from zoo.parts.photo import Photo
from zoo.web.batching import Worker
from zoo.web.errors import Refusal, as_refusal
from zoo.web.sampling import PREVIEW, thumbnail

MOST_TURNS = 10
_MOST_VISITORS = 100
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


@dataclass(eq=False)
class Turn:
    """Only its HTML outlasts the request, so a history holds no photos."""

    html: str = ""


class History:
    """The last turns of the last visitors, newest first."""

    def __init__(self) -> None:
        self._turns: OrderedDict[str, list[Turn]] = OrderedDict()

    def html(self, visitor: str) -> str:
        return "".join(turn.html for turn in self._turns.get(visitor, ()))

    @contextmanager
    def adding(self, visitor: str) -> Iterator[Turn]:
        """A turn takes its place when it is asked, whenever it is answered. One that fails is removed."""
        turns = self._turns[visitor] = self._turns.pop(visitor, [])
        if len(self._turns) > _MOST_VISITORS:
            self._turns.popitem(last=False)
        turns.insert(0, turn := Turn())
        try:
            yield turn
        except BaseException:
            turns[:] = [each for each in turns if each is not turn]
            raise
        del turns[MOST_TURNS:]


class Question:
    def __init__(self, photo: Photo, text: str) -> None:
        if not text.strip():
            raise ZooError("Type a question first.")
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
        try:
            [answer] = await worker.ask(self.photo, [self.text], top=_TOP, attention=True)
        except (ZooError, Refusal) as error:  # the other models may still answer
            return replace(card, problem=as_refusal(error).detail)
        if answer.attention is None:
            return replace(card, answer=answer)
        # The browser shrinks the picture to its card, and the words under smaller panels stay legible.
        layout = {"columns": 3, "side": 220} if narrow else {}
        sheet = await run_in_threadpool(drawing.panels, replace(answer.attention, photo=self.preview), **layout)
        return replace(card, answer=answer, picture=drawing.as_data_uri(sheet))


def notice(message: str, *, problem: bool = True) -> str:
    return render(_TEMPLATES / "notice.jinja", message=message, problem=problem)
