"""Anything that answers questions about photos, and so can be evaluated, compared and asked about a folder."""

import inspect
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from zoo.data.examples import Example
from zoo.data.summary import TrainingSummary
from zoo.docstrings import documented
from zoo.errors import ZooError
from zoo.inference.answer import Answer
from zoo.inference.request import as_examples
from zoo.inference.typed import for_reply, read_reply
from zoo.inputs.prompts import BRIEF, posed
from zoo.network.network import Network
from zoo.parts.photo import Photo

_NEUTRAL = {"beams": 1, "min_confidence": 0, "precision": "auto", "attention": False, "temperature": 0, "top_p": 1}
"""Values of `Model.ask_many`'s options that ask for nothing, and so suit a predictor that lacks the option."""


@documented
class Predictor:
    """Answers questions about photos, for `zoo.evaluate` and `zoo.ask_folder`.

    It needs a `name`, and `ask_many(examples)`, which returns a text or an `Answer` for each `Example`, in order.
    Any object with those two will do, whether or not it derives from this class: the other members have defaults.
    Every `Model` is a predictor. A registered subclass opens by name in `zoo.load`, with its `Spec`'s options.
    """

    kind: ClassVar[str] = "predictor"

    class Spec(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())

    name: str
    ask_many: Any
    """Returns an `Answer` or a text for each of a list of `Example`s. It may take `Model.ask_many`'s options."""
    prompt: str | None = None
    """Its own words around each question, as "{question} Answer briefly."."""
    chat: Any = False
    """Whether it answers in sentences unless it is asked to be brief."""
    thinks: Any = False
    """Whether it reasons before it answers, so that a benchmark's short `max_tokens` would cut it off."""
    answers: Any = None
    """The only answers that it can give, if it picks from a list."""
    reads_pixels: Any = True
    """False if it knows a photo by its name."""
    sees_photos: bool = True
    """False if its answers never depend on the photos, so that a stored evaluation asks each distinct question once."""
    seen: TrainingSummary | None = None
    """What it was trained on, for a report's question prior and overlap."""
    batches_a_step: Any = 1
    """How many batches it is given at once. A killed job loses only the answers of the step under way."""
    paid: bool = False
    """Whether no answer may be asked for twice. `ask_many` then takes `on_answer`, and calls it with each answer's
    place and the answer as that arrives, one call at a time."""

    def __init__(self, spec: Any = None) -> None:
        self.spec = spec

    def ask(self, photo: Any, question: Any, **options: Any) -> Any:
        """Answer a question about a photo, a list of photos or None; or each of a list of questions.

        It takes `history`, `prompt`, `choices` and the options of `ask_many`.
        The answer to a `Question` is of its type, or empty if the reply gives no such answer.
        """
        several = isinstance(question, list | tuple)
        pairs = [(photo, each) for each in (question if several else [question])]
        examples = as_examples(None, pairs, options.pop("history", None) or ())
        options["prompt"] = options.get("prompt") or self.prompt
        replies = as_predictor(self).ask_many([for_reply(each, self.chat) for each in examples], **options)
        answers = []
        for example, reply in zip(examples, replies, strict=True):
            answer = replace(Answer(text=reply) if isinstance(reply, str) else reply, question=example.question)
            if asked := example.definition:
                answer = replace(answer, name=asked.name, text=read_reply(asked, answer.text, lettered=self.chat) or "")
            answers.append(answer)
        return answers if several else answers[0]

    def identity(self) -> dict[str, Any]:
        """Return a dict of JSON values with all that the answers depend on beyond `name`.

        Stored answers are reused only while both are the same.
        """
        return {}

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
    if isinstance(candidate, type):
        raise ZooError(f"{candidate.__name__} is a class. Pass one of its objects, as {candidate.__name__}().")
    if not (isinstance(getattr(candidate, "name", None), str) and callable(getattr(candidate, "ask_many", None))):
        raise ZooError(
            f"A predictor has a `name` and a method `ask_many`, and this {type(candidate).__name__} does not."
        )
    return candidate if isinstance(candidate, _Completed) else _Completed(candidate)


def takes_option(predictor: Predictor, name: str) -> bool:
    """Say whether the predictor's own `ask_many` names this option."""
    inner = predictor._inner if isinstance(predictor, _Completed) else predictor
    return name in inspect.signature(inner.ask_many).parameters


class _Completed(Predictor):
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __getattribute__(self, name: str) -> Any:
        inner = object.__getattribute__(self, "_inner")
        own = name.startswith("_") or name in ("ask_many", "identity") or not hasattr(inner, name)
        return object.__getattribute__(self, name) if own else getattr(inner, name)

    def identity(self) -> dict[str, Any]:
        """Return its name, and its own identity under one key, where no setting of a job can replace part of it."""
        own = self._inner.identity() if hasattr(self._inner, "identity") else {}
        if isinstance(self._inner, Network):
            return own
        return {"model": self.name, "its identity": json.loads(json.dumps(own, default=str))}

    def ask_many(self, examples: Sequence[Example], *, batch_size: int = 32, **options: Any) -> Any:
        """Pass on the options that it takes. A prompt or choices that it does not take go into the examples."""
        takes = inspect.signature(self._inner.ask_many).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in takes.values())
        options = {name: value for name, value in options.items() if value is not None}
        options = {name: value for name, value in options.items() if name in takes or value != _NEUTRAL.get(name)}
        if "top" not in takes:  # it asks for alternatives only where there are any
            options.pop("top", None)
        on_text = None if "on_text" in takes else options.pop("on_text", None)
        if "choices" not in takes and (choices := options.pop("choices", None)):
            examples = [replace(example, choices=tuple(choices)) for example in examples]
        if "prompt" not in takes:
            prompt = options.pop("prompt", None)
            examples = [posed(example, prompt, chat=False) for example in examples]
        if not takes_any and (refused := sorted(options.keys() - takes.keys())):
            raise ZooError(f"The `ask_many` of {self.name} has no option {refused[0]!r}.")
        options |= {"batch_size": batch_size} if takes_any or "batch_size" in takes else {}
        answers = self._inner.ask_many(list(examples), **options)
        if isinstance(answers, str | Mapping | set) or not isinstance(answers, Iterable):
            raise ZooError(f"The `ask_many` of {self.name} must return a list, not {answers!r:.80}.")
        if len(answers := list(answers)) != len(examples):
            raise ZooError(f"{self.name} gave {len(answers):,} answers to {len(examples):,} questions.")
        for answer in answers:
            if not isinstance(answer.text if isinstance(answer, Answer) else answer, str):
                raise ZooError(f"{self.name} answered {answer!r:.80}, which is neither a text nor a zoo.Answer of one.")
            if isinstance(answer, Answer) and abs((answer.confidence or 0) - 0.5) > 0.501:
                raise ZooError(f"{self.name} gave a confidence of {answer.confidence}, which is not from 0 to 1.")
            if on_text:
                on_text(str(answer))
        return answers
