"""The base of predictors that ask a server, one request for each question."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from zoo.data.examples import Example
from zoo.data.letters import LETTERS
from zoo.data.naming import choice_named
from zoo.docstrings import documented
from zoo.errors import ZooError
from zoo.evaluation.receipts import Receipts
from zoo.inference.answer import Answer
from zoo.inference.predictor import Predictor, as_predictor
from zoo.inference.request import Request, as_examples
from zoo.inputs.conversation import as_turns
from zoo.inputs.prompts import posed
from zoo.parts.data_urls import as_data_url
from zoo.parts.tokenizer import Turn
from zoo.progress import say


@documented
class RemotePredictor(Predictor, ABC):
    """Answers through a server. Write `reply`, which makes one request.

    This class poses questions as a local model's are posed, bounds the requests under way, and loses no reply.
    """

    class Spec(Predictor.Spec):
        concurrency: int = Field(default=8, ge=1, le=256, description="The most requests under way at once.")
        chat: bool = Field(
            default=True,
            description="Ask for brief answers, and show choices with letters. If false, questions are sent bare.",
        )

    spec: Spec
    paid = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.chat = spec.chat

    @abstractmethod
    def reply(self, turns: Sequence[Turn], photos: Sequence[str], max_tokens: int | None) -> Answer:
        """Return the server's whole reply to a conversation, or raise `ZooError`. Several threads call it at once.

        A number in a turn's `content` is an index into `photos`, which are `data:` URLs without metadata.
        """

    def identity(self) -> dict[str, Any]:
        """Return the options that the answers depend on: by default, all but `concurrency`."""
        return self.spec.model_dump(mode="json", exclude={"concurrency"})

    def check_question(self, example: Example) -> None:
        """Raise `ZooError` for a question with more choices than there are letters."""
        if self.chat and len(example.choices) > len(LETTERS):
            raise ZooError(f"A server is shown choices by letter, so a question may have at most {len(LETTERS)}.")

    def ask_many(
        self,
        pairs: Iterable[tuple[Any, str] | Example],
        *,
        choices: Sequence[str] | None = None,
        max_tokens: int | None = None,
        prompt: str | None = None,
        history: Sequence[tuple[str, Any]] | None = None,
        on_answer: Callable[[int, Answer], object] | None = None,
    ) -> list[Answer]:
        """Answer (photo, question) pairs or `Example`s, in order. The options are those of `Model.ask_many`.

        Replies come back whole, except that one which names one of `choices` becomes that choice.
        The first failure stops the call, and repeating it asks only what is still unanswered.
        A caller that gives `on_answer` gets each answer with its place as it arrives, and keeps them itself.
        """
        examples = as_examples(None, pairs, history or ())
        Request(max_tokens=1 if max_tokens is None else max_tokens, choices=choices, prompt=prompt)  # checks them
        if on_answer is None:
            options: dict[str, Any] = {"choices": choices, "max_tokens": max_tokens, "prompt": prompt}
            with Receipts() as receipts:
                return receipts.ask(as_predictor(self), examples, lambda place, answer: None, **options)
        # A server gives no likelihoods to rank choices by, so they always have letters.
        examples = [replace(each, choices=tuple(choices or each.choices), lettered=True) for each in examples]
        for example in examples:
            self.check_question(example)
        answers: dict[int, Answer] = {}
        lock = threading.Lock()

        def ask(place: int) -> None:
            example = examples[place]
            turns = as_turns(posed(example, prompt or self.prompt, self.chat))
            photos = list(map(as_data_url, example.photos))
            try:
                answer = self.reply(turns, photos, max_tokens)
            except ZooError as error:
                raise ZooError(
                    f"{self.name} did not answer question {example.id}, {example.question[:60]!r}"
                    f"{f' about {example.photo}' * bool(example.photo)}. {error} "
                    "The replies so far are kept: repeat the command to go on."
                ) from None
            named = choice_named(answer.text, choices, letters_first=self.chat) if choices else None
            with lock:
                answers[place] = replace(answer, question=example.question, text=named or answer.text)
                on_answer(place, answers[place])

        _run_each(ask, len(examples), self.spec.concurrency)
        return [answers[place] for place in range(len(examples))]


def _run_each(task: Callable[[int], None], count: int, threads: int) -> None:
    """Run a task for each number below `count`. After a failure or Ctrl+C, only those under way are finished.

    The threads are daemons, unlike an executor's, so that a second Ctrl+C need not wait for a stalled server.
    """
    waiting, running, failures = deque(range(count)), set[int](), list[BaseException]()
    changed = threading.Condition()

    def work() -> None:
        while True:
            with changed:
                if not waiting:
                    return
                running.add(place := waiting.popleft())
            try:
                task(place)
            except BaseException as error:
                with changed:
                    failures.append(error)
                    waiting.clear()
            with changed:
                running.remove(place)
                changed.notify()

    with changed:
        try:
            for _ in range(min(count, threads)):
                threading.Thread(target=work, name="zoo-request", daemon=True).start()
            while waiting or running:
                changed.wait(0.2)  # on Windows, a wait without end ignores Ctrl+C
        finally:
            waiting.clear()
            if running:
                say(
                    f"Waiting for the requests under way ({len(running)}), to keep their replies. Ctrl+C gives them up."
                )
            while running:
                changed.wait(0.2)
    if failures:
        raise failures[0]
