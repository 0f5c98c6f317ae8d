"""Four parts as one `nn.Module`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

import torch
from torch import Tensor, nn

from zoo.data.examples import Example
from zoo.data.reading import read
from zoo.data.summary import TrainingSummary
from zoo.errors import ZooError
from zoo.files import PathLike
from zoo.model import hub, saving
from zoo.model.answer import Answer
from zoo.model.asking import Request, ask_pairs
from zoo.model.batches import Batch, Collator
from zoo.model.blueprint import Blueprint
from zoo.model.devices import Precision
from zoo.model.feature_cache import FeatureCache
from zoo.model.photo_feed import PhotoFeed
from zoo.model.text_cache import TextCache
from zoo.parts.fusion import Fusion
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.image import ImageEncoder
from zoo.parts.part import Corpus, Part
from zoo.parts.photo import Photo
from zoo.parts.records import Context, Loss, Wants
from zoo.parts.regions import Regions
from zoo.parts.rows import move
from zoo.parts.text import Continuation, TextModel


class Model(nn.Module):
    """What `zoo.build` and `zoo.load` return. Its parts are `image`, `text`, `fusion` and `head`."""

    _anchor: Tensor

    def __init__(
        self,
        blueprint: Blueprint,
        image: ImageEncoder,
        text: TextModel,
        fusion: Fusion,
        head: ScoringHead | GenerativeHead,
    ) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.image, self.text, self.fusion, self.head = image, text, fusion, head
        self.trained = False
        self.seen: TrainingSummary | None = None
        self.max_tokens = 20
        # The slots that started from released weights, and what else the weights started from.
        self.inherited = {kind for kind, part in self.parts.items() if part.wiring.pretrained}
        self.origin: dict[str, str] = {}
        self._cache: FeatureCache | None = None
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    @property
    def name(self) -> str:
        """The canonical name. Building it gives the same architecture."""
        return self.blueprint.name

    @property
    def parts(self) -> dict[str, Part]:
        return {"image": self.image, "text": self.text, "fusion": self.fusion, "head": self.head}

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    @property
    def answers(self) -> list[str] | None:
        """The only answers that it can give, or None if it writes its own."""
        return list(self.head.answers) if isinstance(self.head, ScoringHead) else None

    @overload
    def ask(self, photo: Any, question: str, **options: Any) -> Answer: ...
    @overload
    def ask(self, photo: Any, question: list[str] | tuple[str, ...], **options: Any) -> list[Answer]: ...
    def ask(self, photo: Any, question: Any, **options: Any) -> Answer | list[Answer]:
        """Answer a question about a photo, or a list of questions with the photo encoded once.

        It takes the options of `ask_many`, with `top=5` and `attention=True` unless you say otherwise.
        """
        several = isinstance(question, list | tuple)
        pairs = [(photo, each) for each in (question if several else [question])]
        answers = self.ask_many(pairs, **{"top": 5, "attention": True, **options})
        return answers if several else answers[0]

    def ask_many(
        self,
        pairs: Iterable[tuple[Any, str]],
        *,
        batch_size: int = 32,
        beams: int = 1,
        top: int = 1,
        choices: Sequence[str] | None = None,
        attention: bool = False,
        max_tokens: int | None = None,
        precision: Precision = "auto",
    ) -> list[Answer]:
        """Answer (photo, question) pairs, in order. A photo is a path, a PIL image, an array or bytes.

        Args:
            beams: 1 is greedy. With more, the alternatives are the other beams.
            top: How many answers to find, the answer itself included.
            choices: Rank these answers instead of searching.
            attention: Record where the model looked.
            max_tokens: Where a written answer is cut off; by default 20, or the longest seen in training.
            precision: "auto" is mixed precision on CUDA and "fp32" elsewhere.
        """
        request = Request(
            batch_size=batch_size,
            beams=beams,
            top=top,
            choices=choices,
            attention=attention,
            max_tokens=max_tokens,
            precision=precision,
        )
        return ask_pairs(self, pairs, request)

    def prepare(self, data: Any) -> None:
        """Grow the vocabularies from training data. Call it before making an optimiser; `zoo.train` does."""
        data = read(data)
        corpus = Corpus(questions=[each.question for each in data], answers=[each.answers for each in data])
        for part in self.parts.values():
            part.prepare(corpus)
        if isinstance(self.head, GenerativeHead):
            encode = self.head.tokenizer.encode_answer
            answers = {example.answer for example in data if example.answers}
            self.max_tokens = max([self.max_tokens, *(len(encode(answer)) + 1 for answer in answers)])
        summary = TrainingSummary.of(data)
        self.seen = self.seen.merged(summary) if self.seen else summary

    def collate(self, examples: Sequence[Example]) -> Batch:
        """A `DataLoader`'s `collate_fn`."""
        # The cache is left to `forward`: filling it needs the device, which a loader's workers cannot use.
        feed = None if self._caches else PhotoFeed(self, [example.photo for example in examples])
        return Collator(self, feed)(examples)

    def forward(self, batch: Batch, *, text_cache: TextCache | None = None) -> Loss:
        """The loss of a batch from `collate`. `text_cache` is for `zoo.train` alone."""
        if isinstance(self.head, ScoringHead) and not len(self.head.answers):
            raise ZooError("The head has no answers yet. Call model.prepare(data) first.")
        batch = move(batch, self.device)
        if batch.targets is None:
            raise ZooError("A loss needs an answer for every question of the batch.")
        self.trained |= self.training and torch.is_grad_enabled()
        answer = batch.targets.tokens if self.blueprint.head.traits.needs_continuation else None
        regions, wants = self._regions(batch), Wants(layers=self.head.wiring.layers)
        if text_cache is not None:
            text, states = text_cache.read(batch.question, answer, regions)
        elif answer is not None and isinstance(self.text, Continuation):
            text, states = self.text.teach(batch.question, answer, regions, wants)
        else:
            text, states = self.text(batch.question, regions, wants), None
        context = Context(question=batch.question, text=text, fusion=self.fusion)
        return self.head.loss(context, replace(batch.targets, states=states))

    def save(self, folder: PathLike) -> Path:
        """Write one folder, from which `zoo.load` rebuilds the model offline."""
        return saving.save(self, Path(folder).expanduser())

    def push_to_hub(self, repository: str, *, private: bool = True) -> str:
        """Upload the saved folder with its card, and return its address. `private` applies to a new repository."""
        return hub.upload(self, repository, private=private)

    def check_photo(self, photo: Photo) -> None:
        self.image.check(photo)

    def cache_photos(self, photos: Sequence[Photo]) -> None:
        """Put a frozen encoder's regions of these photos in the cache now, rather than as they are asked about."""
        PhotoFeed(self, photos)

    def context(self, batch: Batch, *, attention: bool = False) -> Context:
        """Everything that the head answers from."""
        batch = move(batch, self.device)
        continued = self.blueprint.head.traits.needs_continuation
        wants = Wants(layers=self.head.wiring.layers, attention=attention, cache=continued)
        text = self.text(batch.question, self._regions(batch), wants)
        return Context(question=batch.question, text=text, fusion=self.fusion)

    def feature_cache(self) -> FeatureCache | None:
        if not self._caches:
            return None
        if self._cache is None or not self._cache.is_current(self.image):
            self._cache = FeatureCache(self.image, str(self.blueprint.image))
        return self._cache

    @property
    def _caches(self) -> bool:
        learns = any(weight.requires_grad for weight in self.image.parameters())
        return self.image.frozen and not learns and self.blueprint.image.traits.needs_pixels

    def _regions(self, batch: Batch) -> Regions:
        inputs = batch.inputs
        if inputs is None:
            inputs = move(PhotoFeed(self, batch.photos).fetch(batch.photos), self.device)
        if isinstance(inputs, Regions):
            regions = replace(inputs, features=inputs.features.to(self._anchor.dtype))
        else:
            regions = self.image(inputs)
        return regions.select_rows(batch.photo_of_row)
