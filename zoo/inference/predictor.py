"""Anything that answers questions about photos, and so can be evaluated, compared and asked about a folder."""

import inspect
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from zoo.data.examples import Example
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError
from zoo.inputs.prompts import BRIEF, posed
from zoo.parts.photo import Photo


class Predictor:
    """Answers questions about photos, for `zoo.evaluate` and `zoo.ask_folder`.

    It needs a `name`, and `ask_many(examples)`, which returns a text or an `Answer` for each `Example`, in order.
    Any object with those two will do, whether or not it derives from this class: the other members have defaults.
    Every `Model` is a predictor.
    """

    name: str
    ask_many: Any
    """Returns an `Answer` or a text for each of a list of `Example`s. It may take `Model.ask_many`'s options."""
    prompt: str | None = None
    """Its own words around each question, as "{question} Answer briefly."."""
    chat: Any = False
    """Whether it answers in sentences unless it is asked to be brief."""
    answers: Any = None
    """The only answers that it can give, if it picks from a list."""
    reads_pixels: Any = True
    """False if it knows a photo by its name."""
    seen: TrainingSummary | None = None
    """What it was trained on, for a report's question prior and overlap."""

    def identity(self) -> dict[str, Any]:
        """Return a dict of JSON values with all that the answers depend on.

        It replaces `name` in deciding whether stored answers are reused.
        """
        return {"model": self.name}

    def check_photo(self, photo: Photo) -> None:
        """Raise `ZooError` for a photo that the predictor cannot take."""
        photo.check()

    def check_question(self, example: Example) -> None:
        """Raise `ZooError` for a question that the predictor cannot take."""

    def cache_photos(self, photos: Sequence[Photo]) -> None:
        """Prepare for questions about these photos, as by encoding them ahead. By default it does nothing."""

    def passing_photos(self, megabytes: float) -> AbstractContextManager[None]:
        """Return a context for one pass over many photos, within which at most `megabytes` of features need be kept."""
        return nullcontext()

    def token_limit(self, examples: Iterable[Example]) -> int | None:
        """Return the `max_tokens` to ask these questions with, or None if `ask_many` has no such option."""
        return None

    def prompt_for(self, *, choices: bool, given: str | None = None) -> str | None:
        """Return the prompt template for an evaluation or a folder: `given`, or else the predictor's own.

        A chat model with neither is asked to be brief, unless the questions have `choices`.
        """
        return given or self.prompt or (BRIEF if self.chat and not choices else None)


def as_predictor(candidate: Any) -> Predictor:
    """Return `candidate` with a default for each member that it lacks."""
    if not (isinstance(getattr(candidate, "name", None), str) and callable(getattr(candidate, "ask_many", None))):
        raise ZooError(
            f"A predictor has a `name` and a method `ask_many`, and this {type(candidate).__name__} does not."
        )
    return _Completed(candidate)


class _Completed(Predictor):
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __getattribute__(self, name: str) -> Any:
        inner = object.__getattribute__(self, "_inner")
        own = name.startswith("_") or name == "ask_many" or not hasattr(inner, name)
        return object.__getattribute__(self, name) if own else getattr(inner, name)

    def ask_many(self, examples: Sequence[Example], *, batch_size: int, **options: Any) -> Any:
        """Pass on the options that it takes. A prompt or choices that it does not take go into the examples."""
        takes = inspect.signature(self._inner.ask_many).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in takes.values())
        options = {name: value for name, value in options.items() if value is not None}
        if "choices" not in takes and (choices := options.pop("choices", None)):
            examples = [replace(example, choices=tuple(choices)) for example in examples]
        if "prompt" not in takes:
            prompt = options.pop("prompt", None)
            examples = [posed(example, prompt, chat=False) for example in examples]
        if not takes_any and (refused := sorted(options.keys() - takes.keys())):
            raise ZooError(f"The `ask_many` of {self.name} has no option {refused[0]!r}.")
        options |= {"batch_size": batch_size} if takes_any or "batch_size" in takes else {}
        if len(answers := list(self._inner.ask_many(list(examples), **options))) != len(examples):
            raise ZooError(f"{self.name} gave {len(answers):,} answers to {len(examples):,} questions.")
        return answers
