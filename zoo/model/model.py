"""`Model`: the network, with its inputs, inference and storage at hand."""

import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

import torch

from zoo.data.answers import plain_form
from zoo.data.examples import Dataset, Example, photos_of
from zoo.data.questions import Question
from zoo.data.reading import read
from zoo.data.repertoire import AS_IT_STANDS, Repertoire
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError, ZooWarning, suggest
from zoo.files import PathLike, as_path
from zoo.inference.answer import Answer
from zoo.inference.asking import answer
from zoo.inference.calibration import Calibration, calibration_for
from zoo.inference.predictor import Predictor
from zoo.inference.request import Request, as_examples
from zoo.inference.typed import answer_in_type
from zoo.inputs.collator import Collator
from zoo.inputs.conversation import as_text
from zoo.inputs.features import FeatureSource, PhotoFeed
from zoo.inputs.prompts import PLAIN, is_lettered, posed
from zoo.inputs.spelling import warn_of_cuts, warn_of_unspellable
from zoo.network.batch import Batch
from zoo.network.blueprint import Blueprint
from zoo.network.devices import Precision
from zoo.network.network import Network
from zoo.network.tensors import digest, untied
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.part import Corpus
from zoo.parts.photo import Photo
from zoo.parts.records import Loss
from zoo.storage import hub, saving, sharing
from zoo.storage.inputs import model_inputs
from zoo.storage.manifest import Manifest, StoredPart
from zoo.storage.provenance import Provenance

_SHORT_ANSWER, _TO_ITS_OWN_END = 20, 1024
"""Limits on an answer's tokens."""
_TEMPLATE_TOKENS = 256
"""More than any chat template puts around a question."""
_SAMPLE = 1024
"""The most rows that a mean and a variance are estimated from."""


class Model(Network, Predictor):  # type: ignore[override]
    """Answers questions about photos with four parts: `image`, `text`, `fusion` and `head`.

    It is an `nn.Module`. Get one from `zoo.build` or `zoo.load`.
    """

    accepts_loss_kwargs = False  # tells transformers' Trainer that the loss is a batch's own mean

    def __init__(self, blueprint: Blueprint, parts: list[Any]) -> None:
        super().__init__(blueprint, parts)
        self.trained = False
        self.seen: TrainingSummary | None = None
        self.max_tokens = _TO_ITS_OWN_END if blueprint.comes_trained and not self.head.wiring.tiny else _SHORT_ANSWER
        self.prompt: str | None = None
        self.calibrations: tuple[Calibration, ...] = ()
        self.lettered = False
        self.repertoire = Repertoire()
        # The slots that started from pretrained weights, and the digests of saved weights that any started from.
        self.inherited = {kind for kind, part in self.parts.items() if part.wiring.pretrained}
        self.origin: dict[str, str] = {}
        self.features = FeatureSource()
        self.provenance = Provenance(self)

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
        if unknown := options.keys() - (known := Model.ask_many.__kwdefaults__ or {}).keys():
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

    def prepare(self, data: Any) -> None:
        """Grow the vocabularies from training data, and fit any standardising. Call it before making an optimiser."""
        self.grow(self.pose(data := read(data)))
        self.remember(data)
        self.standardise(data, self.collate)

    def pose(self, examples: Iterable[Example]) -> list[Example]:
        return [posed(example, self.prompt, self.chat) for example in examples]

    def grow(self, data: Sequence[Example]) -> None:
        answers = [(*each.answers, each.right_choice) if each.right_choice else each.answers for each in data]
        corpus = Corpus(questions=list(map(as_text, data)), answers=answers)
        for part in self.parts.values():
            part.prepare(corpus)
        if isinstance(self.head, GenerativeHead):
            spelt = {text: self.head.tokenizer.encode_answer(text) for text in set().union(*answers)}
            self.max_tokens = max([self.max_tokens, *(len(ids) + 1 for ids in spelt.values())])
            warn_of_unspellable(self.head.tokenizer, spelt, [each.answer for each in data if each.answers])

    def remember(self, data: Dataset) -> TrainingSummary:
        summary, learnt = TrainingSummary.of(data), Repertoire.of(data, picks=isinstance(self.head, ScoringHead))
        knew_some = self.seen or self.trained or self.blueprint.comes_trained
        self.repertoire = self.repertoire.merged(learnt) if knew_some else learnt
        self.seen = self.seen.merged(summary) if self.seen else summary
        self.lettered |= any(is_lettered(example, self.chat) for example in data)
        return self.seen

    def token_limit(self, examples: Iterable[Example], *, frugal: bool = False) -> int:
        """Return `max_tokens`, or more where these questions' references would not fit in it.

        With `frugal` it is no more than the references call for, since a far longer answer could match none.
        """
        if not isinstance(self.head, GenerativeHead):
            return self.max_tokens
        longest = sorted({answer for example in examples for answer in example.answers}, key=len)[-20:]
        needed = max((len(self.head.tokenizer.encode_answer(answer)) for answer in longest), default=0)
        if frugal and not self.thinks:
            return max(_SHORT_ANSWER, 2 * needed)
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

    def standardise(self, rows: Sequence[Example], collate: Callable[[Sequence[Example]], Batch]) -> None:
        sample = [replace(row, answers=()) for row in rows[:: -(-len(rows) // _SAMPLE)]]
        self.fit_standardisers(lambda: (collate(sample[start : start + 64]) for start in range(0, len(sample), 64)))

    def collate(self, examples: Sequence[Example]) -> Batch:
        """Turn examples into a `Batch`. Pass this as a `DataLoader`'s `collate_fn`.

        It reads the photos, or a frozen encoder's features from the cache.
        """
        return self._collator(examples)(self.pose(examples))

    def forward(self, batch: Batch | None = None, *, return_loss: bool = True, **fields: Any) -> Loss:
        """Return the `Loss` of a batch from `collate`, given as `model(batch)` or `model(**batch)`.

        `return_loss` has no effect: transformers' Trainer evaluates only models that accept it.
        """
        if self.training and torch.is_grad_enabled():
            self.trained, self.calibrations = True, ()
        return super().forward(Batch(**fields) if batch is None else batch)

    def state_dict(self, *args: Any, **options: Any) -> Any:
        """Return the state with tied weights copied, since safetensors refuses tensors that share memory."""
        state = super().state_dict(*args, **options)
        return state if options.get("keep_vars") else untied(state)

    def save(self, folder: PathLike) -> Path:
        """Save the model in `folder`, from which `zoo.load` rebuilds it offline, and return that path.

        Processes that save one folder take turns, and `zoo.load` waits for a save. Files that you added stay, and so
        does README.md once you have edited it. A folder that holds other files and no model is refused.
        """
        return saving.save(self, self.manifest(), self.seen, as_path(folder))

    def export(
        self,
        folder: PathLike,
        *,
        to: Literal["onnx", "transformers"] = "onnx",
        data: Any = None,
        limit: int = 500,
        int8: bool = False,
        adapter: bool = False,
        allow_changes: int = 0,
    ) -> Path:
        """Write a folder that runs without the zoo, and return it. Its `export.json` says how it agreed with this
        model.

        The folder's example.py is run on made-up questions about rotated, transparent and 16-bit photos.
        Log-probabilities must agree to 0.01 in ONNX and 0.05 in transformers, and confidences to 0.02; in half
        precision, the last two are 0.5 and 0.2. Only a tie on a made-up photo is excused.

        ONNX gives one float32 graph from pixels and token ids to probabilities, for any batch and length, with
        tokenizer.json, preprocessing.json and answers.json. It needs the `onnx` extra.

        For transformers, the checkpoint that the model started from must still be at hand, unless it is built from a
        tower, a connector and a language model. Such a model is written in its language model's dtype.
        generation_config.json holds the greedy search that was checked, and none of the base's sampling.

        Args:
            folder: A new or empty folder, or an earlier export.
            to: "onnx" takes a classifier on a grid encoder. "transformers" takes a VLM, BLIP or ViLT, or parts that fit
                LLaVA's or Idefics3's class. Anything else is refused with the reason.
            data: Questions to compare the two on, up to `limit` of them, beside the made-up ones. They need no answers.
            int8: Write `model.int8.onnx` too, with convolutions' ranges from up to 128 questions of `data`. Its changed
                answers are reported and refuse nothing. Its probabilities depend slightly on the rest of the batch.
            adapter: For transformers: write the LoRA adapter alone, instead of merging it. It is refused if anything
                else was trained. A local base goes by its folder's name alone, so put it beside the adapter.
            allow_changes: How many of the answers that are compared may differ. More, and nothing is written.
        """
        from zoo.exporting.exporting import export

        options: dict[str, Any] = {"to": to, "data": data, "limit": limit, "int8": int8, "adapter": adapter}
        calibration = calibration_for(self.calibrations, False, self.prompt_for(choices=False))
        options |= {"prompt": self.prompt_for(choices=False), "max_tokens": self.max_tokens, "calibration": calibration}
        options |= {"allow_changes": allow_changes, "repertoire": self.repertoire.shared()}

        def ask(pairs: Any, **how: Any) -> list[Answer]:  # the check compares the networks, on any question
            return self.ask_many([replace(each, definition=AS_IT_STANDS) for each in as_examples(self, pairs)], **how)

        return export(self, as_path(folder), ask=ask, **options)

    def push_to_hub(self, repository: str, *, private: bool = True) -> str:
        """Upload the files that answering needs, with a card, and return the repository's address.

        Local paths become file names, and `seen.json` stays here. A public repository needs `private=False`.
        """
        manifest = self.manifest()
        if self.chat and self.seen:  # loading infers this prompt from seen.json
            manifest.prompt = self.prompt or PLAIN
        with sharing.shared_copy(self, manifest) as folder:
            return hub.upload(folder, repository, private=private)

    def manifest(self, stored_digest: str | None = None) -> Manifest:
        """Describe the model for storing. Give `stored_digest` if only some of its weights are stored."""
        recipe = self.blueprint.recipe
        return Manifest(
            name=self.name,
            recipe=f"{recipe.plugin}:{recipe.name}" if recipe else None,
            tiny=self.head.wiring.tiny,
            trained=self.trained,
            max_tokens=self.max_tokens,
            prompt=self.prompt,
            lettered=self.lettered,
            repertoire=self.repertoire,
            calibrations=self.calibrations,
            digest=stored_digest or digest(self),
            parts={
                slot: StoredPart.of(choice, part, pretrained=slot in self.inherited)
                for choice, (slot, part) in zip(self.blueprint, self.parts.items(), strict=True)
            },
        )

    def check_photo(self, photo: Photo) -> None:
        self.image.check(photo)

    def cache_photos(self, photos: Sequence[Photo]) -> None:
        """Put a frozen encoder's features of these photos in the cache now, rather than as they are asked about."""
        self.features.feed(self, photos)

    def _collator(self, examples: Sequence[Example]) -> Collator:
        return Collator(self, self.features.feed(self, list(photos_of(examples).values())))
