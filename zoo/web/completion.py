"""One chat completion while it is written, and its two forms: a whole reply, or a stream of chunks."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

from fastapi.concurrency import run_in_threadpool

from zoo.data.examples import Example
from zoo.data.markers import MARKER
from zoo.inference.answer import Answer
from zoo.parts.head import GenerativeHead
from zoo.web.batching import Worker
from zoo.web.chat_request import ChatRequest
from zoo.web.errors import logged_refusal


class Completion:
    """Asks the model as soon as it is made. `close` withdraws the question, or stops the writing.

    For a photo alone, `own` holds the model's fixed questions, and the text is a JSON object of answers by name.
    """

    def __init__(self, body: ChatRequest, name: str, worker: Worker, example: Example, own: Sequence[Example]) -> None:
        self.body, self.model, self.example = body, worker.model, example
        self.head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": name}
        self.warnings = body.warnings(worker.model)
        self.text = ""  # what has been handed on
        self.answer: Answer | None = None  # which never comes if a stop sequence ends the writing
        self._written, self._stopped = "", False
        self._pieces: asyncio.Queue[str | None] = asyncio.Queue()
        on_text = self._pieces.put_nowait if body.stream and not own else None
        self._by_name = bool(own)
        self._asking = asyncio.create_task(worker.ask(own or [example], on_text=on_text, **body.options()))
        self._asking.add_done_callback(lambda _: self._pieces.put_nowait(None))

    def close(self) -> None:
        self._asking.cancel()

    async def advance(self) -> str:
        """Wait for more of the text and return it, or nothing at its end. Raise what the model raised."""
        while self.answer is None and not self._stopped:
            if (piece := await self._pieces.get()) is not None:
                self._written += piece
            else:
                answers = self._asking.result()
                self.answer = _together(answers) if self._by_name else answers[0]
                self._written = self.answer.text
                if self.answer.foreign:
                    self.warnings.append("The model was not trained for this question.")
                if self.answer.question_cut:
                    self.warnings.append("The conversation was too long for this model, which did not read it all.")
            if piece := self._written[len(self.text) : self._settled()]:
                self.text += piece
                return piece
        return ""

    async def whole(self) -> dict[str, Any]:
        """Return the reply to a request without `stream`, after one `advance`."""
        choice = self._ending() | {"message": {"role": "assistant", "content": self.text, "refusal": self._refusal()}}
        return self._reply("chat.completion", [choice], await run_in_threadpool(self._usage))

    async def events(self) -> AsyncIterator[str]:
        """Yield the server-sent events, from the text so far on."""
        yield self._delta({"role": "assistant", "content": self.text})
        try:
            while piece := await self.advance():
                yield self._delta({"content": piece})
            self.close()
            yield self._chunk([self._ending() | {"delta": {"refusal": self._refusal()}}])
            if self.body.stream_options and self.body.stream_options.include_usage:
                yield self._chunk([], await run_in_threadpool(self._usage))
        except Exception as error:  # the status has been sent, and OpenAI's clients raise on this event
            yield f"data: {json.dumps(logged_refusal(error).body())}\n\n"
        else:
            yield "data: [DONE]\n\n"

    def _settled(self) -> int:
        """Return where a stop sequence starts, or may yet turn out to; otherwise the text's length."""
        stops, written = tuple(filter(None, self.body.stop)), self._written
        for place in range(len(self.text), len(written) if stops else 0):
            self._stopped = written.startswith(stops, place)
            if self._stopped or (self.answer is None and any(each.startswith(written[place:]) for each in stops)):
                return place
        return len(written)

    def _refusal(self) -> str | None:
        return "The confidence is below `min_confidence`." if self.answer and self.answer.abstained else None

    def _ending(self) -> dict[str, Any]:
        answer = self.answer
        return {
            "index": 0,
            "finish_reason": "length" if answer and answer.cut and not self._stopped else "stop",
            "logprobs": None,
            "confidence": answer and answer.confidence,
            "calibrated": answer and answer.calibrated,
        }

    def _usage(self) -> dict[str, int]:
        """Count text tokens alone. An answer that is picked from a list counts as one."""
        texts = [self.example.question, *(text for exchange in self.example.history for text in exchange)]
        head, encode = self.model.head, self.model.text.tokenizer.encode_question
        asked = sum(len(encode(words).ids) for text in texts if (words := MARKER.sub("", text).strip()))
        written = len(head.tokenizer.encode_answer(self.text)) if isinstance(head, GenerativeHead) else 1
        return {"prompt_tokens": asked, "completion_tokens": written, "total_tokens": asked + written}

    def _delta(self, delta: dict[str, str]) -> str:
        return self._chunk([{"index": 0, "delta": delta, "finish_reason": None, "logprobs": None}])

    def _chunk(self, choices: list[dict[str, Any]], usage: dict[str, int] | None = None) -> str:
        return f"data: {json.dumps(self._reply('chat.completion.chunk', choices, usage))}\n\n"

    def _reply(self, kind: str, choices: list[dict[str, Any]], usage: dict[str, int] | None) -> dict[str, Any]:
        return self.head | {"object": kind, "choices": choices, "usage": usage, "warnings": self.warnings}


def _together(answers: Sequence[Answer]) -> Answer:
    """Return several answers as one, whose confidence is that of the least confident."""
    text = json.dumps({each.name or each.question: each.text for each in answers}, ensure_ascii=False)
    return Answer(text=text, confidence=min(each.confidence for each in answers))
