"""One question put to every model, as HTML in which users' and models' text stays text."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fastapi.concurrency import run_in_threadpool

from zoo.data.examples import MAX_CHARACTERS
from zoo.errors import ZooError
from zoo.evaluation.markup import render
from zoo.inference import drawing
from zoo.inference.answer import Answer
from zoo.parts.head import GenerativeHead
from zoo.parts.photo import Photo
from zoo.web.batching import Worker
from zoo.web.errors import logged_refusal
from zoo.web.messages import Exchange, Said, as_example
from zoo.web.page_files import PageFiles
from zoo.web.sampling import thumbnail

_TOP = 4
_DOUBLE_CLICK_SECONDS = 2
_PHRASE_WORDS, _PHRASE_BYTES = 3, 24  # bytes, for scripts that have no spaces
_TEMPLATES = Path(__file__).parent


@dataclass(frozen=True, kw_only=True)
class Question:
    """Holds what the controls said when Ask was pressed."""

    text: str
    choices: tuple[str, ...]
    paths: tuple[Path, ...]
    follow_up: bool


@dataclass(kw_only=True)
class _Card:
    """What one model has written so far, and then what it said or why it could not."""

    label: str
    trained: bool
    written: str = ""
    answer: Answer | None = None
    by_name: Sequence[Answer] = ()
    """For photos alone, the answers to the model's own questions."""
    sentence: bool = False
    """Whether the answer is one of many ways to say the same, so that its probability says little."""
    picture: str = ""
    problem: str = ""
    exchanges: Sequence[Exchange] = ()
    """This model's own conversation, without the turns that it could not answer."""

    def write(self, piece: str) -> None:
        self.written += piece


class Turn:
    """A question that every model starts to answer at once, or as soon as the turn that it follows has ended.

    A follow-up keeps that turn's photos, and adds those of its own that are new.
    """

    def __init__(
        self, question: Question, follows: "Turn | None", files: PageFiles, workers: Mapping[str, Worker]
    ) -> None:
        known, text = follows.paths if follows else [], question.text
        self.paths: list[Path] = [*known, *(path for path in question.paths if path not in known)]
        if not self.paths:
            raise ZooError("Upload a photo or pick a sample first.")
        if not text.strip() and (question.choices or not any(each.model.questions for each in workers.values())):
            raise ZooError("Type a question first.")
        if len(text) > MAX_CHARACTERS:
            raise ZooError(f"A question may have {MAX_CHARACTERS:,} characters.")
        files.check_limits(self.paths)
        self.question, self.follows = question, follows.question.text if follows else None
        self._asked_at = time.monotonic()
        self._said: Said = [*range(len(known), len(self.paths)), text]
        self._icons: list[str] = []
        self._shown: tuple[object, str] = None, ""
        self._cards = {label: _Card(label=label, trained=worker.model.trained) for label, worker in workers.items()}
        self.answering: asyncio.Task[str] = asyncio.create_task(self._answer(follows, files, workers))

    def is_repeated_by(self, question: Question) -> bool:
        """Say whether `question` is only a second click or Enter for this turn."""
        fresh = not self.answering.done() or time.monotonic() - self._asked_at < _DOUBLE_CLICK_SECONDS
        return fresh and question == self.question

    def html(self) -> str:
        if self.answering.done():
            return self.answering.result()
        # Every open event asks several times a second, and most turns are only waiting.
        cards = [(card.problem, card.written, not card.answer, not card.by_name) for card in self._cards.values()]
        progress = [len(self._icons), *cards]
        if progress != self._shown[0]:
            self._shown = progress, self._render(done=False)
        return self._shown[1]

    def _render(self, *, done: bool) -> str:
        values = {"icons": self._icons, "question": self.question, "follows": self.follows, "done": done}
        return render(_TEMPLATES / "turn.jinja", cards=list(self._cards.values()), **values)

    async def _answer(self, follows: "Turn | None", files: PageFiles, workers: Mapping[str, Worker]) -> str:
        if follows:
            await asyncio.wait([follows.answering])
            for label, card in self._cards.items():
                card.exchanges = follows._cards[label].exchanges
        try:
            photos, previews = await run_in_threadpool(self._open, files)
        except Exception as error:
            problem = logged_refusal(error).detail
            for card in self._cards.values():
                card.problem = problem
        else:
            await asyncio.gather(*(self._fill(self._cards[name], workers[name], photos, previews) for name in workers))
        html = self._render(done=True)
        for card in self._cards.values():  # a kept turn holds no photos, and its pictures once
            card.answer, card.picture = None, ""
        return html

    def _open(self, files: PageFiles) -> tuple[list[Photo], list[Photo]]:
        """Return the photos, and small copies to draw on, so that a large photo is decoded once for all the cards."""
        photos = list(map(files.photo, self.paths))
        previews = list(map(files.small, self.paths, photos))
        self._icons = [drawing.as_data_uri(thumbnail(preview, 96)) for preview in previews]
        return photos, previews

    async def _fill(self, card: _Card, worker: Worker, photos: list[Photo], previews: list[Photo]) -> None:
        # The browser shrinks the picture to its card, and the words under smaller panels stay legible.
        layout = {"columns": 3, "side": 220} if len(self._cards) > 1 else {}
        try:
            if not self.question.text.strip():
                card.by_name = await worker.ask(worker.own_questions(photos))
                return
            example = as_example(photos, card.exchanges, self._said, placing=worker.model.places_photos)
            choices = self.question.choices or None
            [answer] = await worker.ask([example], on_text=card.write, top=_TOP, attention=True, choices=choices)
            card.sentence = not choices and _is_sentence(answer, worker)
            card.written = answer.text
            if answer.attention is not None:
                attention = replace(answer.attention, photos=tuple(previews))
                card.picture = await run_in_threadpool(lambda: drawing.as_data_uri(drawing.panels(attention, **layout)))
        except Exception as error:  # the other models may still answer
            card.problem = logged_refusal(error).detail
        else:
            card.answer, card.exchanges = answer, [*card.exchanges, (self._said, answer.text)]


def _is_sentence(answer: Answer, worker: Worker) -> bool:
    """Say whether the model wrote more than a short phrase; for a chat model, which words freely, more than a word."""
    text = answer.alternatives[0].text if answer.abstained else answer.text
    long = len(text.split()) > (1 if worker.model.chat else _PHRASE_WORDS) or len(text.encode()) > _PHRASE_BYTES
    return long and isinstance(worker.model.head, GenerativeHead)


def notice(message: str, *, problem: bool = True) -> str:
    return render(_TEMPLATES / "notice.jinja", message=message, problem=problem)
