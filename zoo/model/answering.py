"""The part of `Model` that answers, and so is a `Predictor`."""

import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, overload

from zoo.data.answers import plain_form
from zoo.data.examples import Example
from zoo.data.questions import Question
from zoo.errors import ZooError, ZooWarning, suggest
from zoo.inference.answer import Answer
from zoo.inference.asking import answer
from zoo.inference.predictor import Predictor
from zoo.inference.request import Request, as_examples
from zoo.inference.typed import answer_in_type
from zoo.inputs.collator import Collator
from zoo.inputs.features import PhotoFeed
from zoo.inputs.prompts import posed
from zoo.inputs.spelling import warn_of_cuts
from zoo.model.trainable import SHORT_ANSWER, Trainable
from zoo.network.devices import Precision
from zoo.network.tensors import digest
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.photo import Photo
from zoo.storage.inputs import model_inputs

_TEMPLATE_TOKENS = 256
"""More than any chat template puts around a question."""


class Answering(Trainable, Predictor):  # type: ignore[override]
    """A network that is asked questions in words."""

    @property
    def answers(self) -> list[str] | None:
        """The only answers that it can give, or None if it writes its own."""
        return list(self.head.answers) if isinstance(self.head, ScoringHead) else None

    @property
    def questions(self) -> dict[str, Question]:
        """The fixed questions that it was trained on, by name. Most models have none."""
        return {question.key: question for question in self.repertoire.questions}

    def own_questions(self) -> list[Question]:
        """Return what a photo alone is asked, or raise `ZooError` if the model has no fixed questions."""
        if not self.repertoire.questions:
            raise ZooError("There is no question, and this model was not trained on a few fixed ones. Give it one.")
        return list(self.repertoire.questions)

    @overload
    def ask(self, photo: Any, question: None = None, **options: Any) -> dict[str, Answer]: ...
    @overload
    def ask(self, photo: Any, question: str | Question, **options: Any) -> Answer: ...
    @overload
    def ask(self, photo: Any, question: list[Any] | tuple[Any, ...], **options: Any) -> list[Answer]: ...
    def ask(self, photo: Any, question: Any = None, **options: Any) -> Answer | list[Answer] | dict[str, Answer]:
        """Answer a question about a photo, or a list of questions with the photo encoded once.

        A question is a text, a `Question`, or the name of one of `questions`. With none, it answers all of those,
        and returns the answers by name.
        It takes the options of `ask_many`, with `top=5` and `attention=True` unless you say otherwise.
        """
        if unknown := options.keys() - (known := Answering.ask_many.__kwdefaults__ or {}).keys():
            raise ZooError(f"`ask` has no option {min(unknown)!r}. {suggest(min(unknown), known)}")
        if question is None:
            return dict(zip(self.questions, self.ask(photo, self.own_questions(), **options), strict=True))
        several = isinstance(question, list | tuple)
        pairs = [(photo, each) for each in (question if several else [question])]
        answers = self.ask_many(pairs, **{"top": 5, "attention": True, **options})
        return answers if several else answers[0]

    def ask_many(
        self,
        pairs: Iterable[tuple[Any, str | Question] | Example],
        *,
        batch_size: int = 32,
        beams: int = 1,
        top: int = 1,
        choices: Sequence[str] | None = None,
        attention: bool = False,
        max_tokens: int | None = None,
        precision: Precision = "auto",
        prompt: str | None = None,
        min_confidence: float | None = None,
        history: Sequence[tuple[str, Any]] | None = None,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int | None = None,
        on_text: Callable[[str], object] | None = None,
    ) -> list[Answer]:
        """Answer (photo, question) pairs, in order. A photo is a path, a PIL image, an array or bytes.

        A list of photos, or None, may stand for the photo. `<image 2>` in a question then places the second there.
        An `Example` may stand for a pair, and is answered with one of its own choices if it has any.
        A model that has learnt only named questions refuses any other in a pair. In an `Example`, as an evaluation
        asks it, such a question is answered and marked `foreign`.

        A VLM or a connector's language model reads each photo at its first marker, or else before the first question.
        Other models attend over all the photos' regions, with a fixed code for each photo's place. A text model without
        a chat format or a template reads the question and then the earlier exchanges, latest first.

        Args:
            beams: 1 is greedy. With more, the alternatives are the other beams.
            top: How many answers to find, the answer itself included.
            choices: Rank these answers instead of searching.
            attention: Record where the model looked.
            max_tokens: Where a written answer is cut off; by default, past the longest seen in training.
                A model that comes trained writes to its own end, within 1,024.
            precision: "auto" is mixed precision on CUDA and "fp32" elsewhere.
            prompt: Words around each question, as "{question} Answer briefly."; by default, the model's own.
            min_confidence: Abstain below this probability: the calibrated one, where there is one.
            history: The earlier turns, as (question, answer) pairs.
            temperature: Above 0, a written answer is sampled. Picked answers and choices never are.
            top_p: Sample among the likeliest tokens that together have this probability.
            seed: With the same seed, the same question gets the same sampled answer.
            on_text: For a single question, a function that gets each new piece of the answer as it is written.
        """
        examples = as_examples(self, pairs := list(pairs), history or ())
        if (own := self.repertoire).questions:
            for pair, example in zip(pairs, examples, strict=True):
                if not isinstance(pair, Example):
                    own.require(example.question)
            examples = list(map(own.applied, examples))
        request = Request(
            batch_size=batch_size,
            beams=beams,
            top=top,
            choices=choices,
            attention=attention,
            max_tokens=self.max_tokens if max_tokens is None else max_tokens,
            precision=precision,
            prompt=self.prompt if prompt is None else prompt,
            calibrations=self.calibrations,
            lettered=self.lettered,
            min_confidence=min_confidence or 0.0,
            temperature=temperature,
            top_p=top_p,
            seed=seed,
            on_text=on_text,
        )
        if self.answers == []:
            raise ZooError(f"{self.name} is untrained, and has no answers to pick from. Train it with zoo.train.")
        if not self.trained:
            message = f"{self.name} is untrained, so its answers mean nothing. Train it with zoo.train."
            warnings.warn(message, ZooWarning, stacklevel=2)
        collator = self._collator(examples)
        # Batches are by length, so each of a photo's questions would otherwise read its features again.
        if len(examples) > max(batch_size, len(collator.feed.photos)) and not self.blueprint.text_reads_photo:
            collator.feed.keep_on_device()
        answers = answer_in_type(
            examples,
            request,
            lambda rows, how: answer(self, rows, collator, how),
            own=own,
            listed=self.answers,
            chat=self.chat,
            thinks=self.thinks,
        )
        for place, example in enumerate(examples):
            name = example.definition and example.definition.name
            foreign = bool(own.questions) and own.is_foreign(example.question)
            if name or foreign:
                answers[place] = replace(answers[place], name=name or "", foreign=foreign)
        warn_of_cuts(sum(each.question_cut for each in answers), len(answers))
        return answers

    def token_limit(self, examples: Iterable[Example], *, frugal: bool = False) -> int:
        """Return `max_tokens`, or more where these questions' references would not fit in it.

        With `frugal` it is no more than the references call for, since a far longer answer could match none.
        """
        if not isinstance(self.head, GenerativeHead):
            return self.max_tokens
        longest = sorted({answer for example in examples for answer in example.answers}, key=len)[-20:]
        needed = max((len(self.head.tokenizer.encode_answer(answer)) for answer in longest), default=0)
        if frugal and not self.thinks:
            return max(SHORT_ANSWER, 2 * needed)
        return self.max_tokens if needed < self.max_tokens else 2 * needed

    @property
    def thinks(self) -> bool:
        """Whether it reasons before it answers."""
        return bool(getattr(self.text.spec, "thinking", False))

    @property
    def batches_a_step(self) -> int:
        """How many batches a job gives it at once: several, to sort by length, unless it is slow as chat models are."""
        return 1 if self.chat else 16

    @property
    def reads_pixels(self) -> bool:
        return self.blueprint.image.traits.needs_pixels

    def identity(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "weights": digest(self)[:16],
            "inputs": model_inputs(self.blueprint),
            "calibration": [[each.a, each.b, each.offset] for each in self.calibrations],
        }

    def passing_photos(self, megabytes: float) -> AbstractContextManager[None]:
        return self.features.held_in_memory(megabytes)

    def check_question(self, example: Example) -> None:
        """Raise `ZooError` if a part cannot take this question, or its choices would be taken for one."""
        choices = set(example.choices) if isinstance(self.head, ScoringHead) else ()
        if len(set(map(plain_form, choices))) < len(choices):
            raise ZooError(
                "Two choices differ only in letter case or punctuation, which a classifier cannot tell apart."
            )
        limit = self.text.tokenizer.question_limit or sys.maxsize  # and a token is a byte or more
        asked = posed(example, self.prompt_for(choices=False), self.chat)
        if (
            len(asked.photos) != 1
            or asked.history
            or len(asked.question.encode(errors="replace")) + _TEMPLATE_TOKENS > limit
        ):
            Collator(self, PhotoFeed(self, [], None, {})).question(asked)

    def check_photo(self, photo: Photo) -> None:
        self.image.check(photo)
