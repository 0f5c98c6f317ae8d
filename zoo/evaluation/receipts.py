"""Replies that were paid for, kept in the cache until the work that asked for them has finished."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from zoo.data.examples import Example
from zoo.data.groups import content_hash
from zoo.errors import WriteError, ZooError, ZooWarning
from zoo.files import cache_folder, read_record, write_record
from zoo.inference.answer import Answer
from zoo.inference.predictor import Predictor

KEPT = ("text", "confidence", "calibrated", "abstained", "cut", "question_cut")
"""What is stored of each answer. Attention maps for a whole split would fill the memory."""


class Receipts:
    """Keeps each reply in a file of its own, so that work which stopped can go on even with other data or folders.

    A block that ends well deletes its replies: a server may hold other weights under the same name tomorrow.
    """

    def __init__(self) -> None:
        self._folder, self._files = cache_folder() / "replies", set[Path]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        for file in () if error else self._files:
            with suppress(OSError):
                file.unlink()

    def claim(self, predictor: Predictor, examples: Iterable[Example], options: Mapping[str, Any]) -> list[Path]:
        """Return the file for each example's reply, and have it deleted when the block ends well."""
        given = {name: value for name, value in options.items() if value is not None and name != "batch_size"}
        asker, files = [predictor.identity(), given], []
        for each in examples:
            photos = [content_hash(photo) + photo.id * (not predictor.reads_pixels) for photo in each.photos]
            request = json.dumps(
                [asker, photos, each.question, each.choices, each.lettered, each.history], sort_keys=True
            )
            files.append(self._folder / f"{hashlib.sha256(request.encode()).hexdigest()}.json")
        self._files.update(files)
        return files

    def ask(
        self,
        predictor: Predictor,
        examples: Sequence[Example],
        on_answer: Callable[[int, Answer], None],
        **options: Any,
    ) -> list[Answer]:
        """Return an answer to each example, and ask the predictor only for those that are not kept."""
        files, answers = self.claim(predictor, examples, options), {}
        waiting: dict[Path, list[int]] = {}
        for place, file in enumerate(files):
            waiting.setdefault(file, []).append(place)

        def deliver(file: Path, answer: Answer) -> None:
            for place in waiting.pop(file, ()):
                answers[place] = replace(answer, question=examples[place].question)
                on_answer(place, answers[place])

        def keep(place: int, reply: Answer | str) -> None:
            answer = Answer(text=reply) if isinstance(reply, str) else reply
            try:
                write_record(new[place], {"answer": {name: getattr(answer, name) for name in KEPT}})
            except WriteError:
                warnings.warn(
                    f"Replies cannot be kept in {self._folder}. ZOO_CACHE moves it.", ZooWarning, stacklevel=1
                )
            deliver(new[place], answer)

        for file, answer in [(file, answer) for file in waiting if (answer := _read(file))]:
            message = (
                f"Some replies are from an earlier attempt. If the model has changed since, delete {self._folder}."
            )
            warnings.warn(message, ZooWarning, stacklevel=1)
            deliver(file, answer)
        if new := list(waiting):
            replies = predictor.ask_many([examples[waiting[file][0]] for file in new], on_answer=keep, **options)
            for place, reply in enumerate(replies):
                if new[place] in waiting:
                    keep(place, reply)
        return [answers[place] for place in range(len(examples))]


def _read(file: Path) -> Answer | None:
    with suppress(ZooError, KeyError, TypeError):  # there is none, or it is damaged
        return Answer(**read_record(file)["answer"])
    return None
