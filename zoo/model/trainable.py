"""The part of `Model` that learns: what it knows of its training data, its batches and its loss."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from zoo.data.examples import Dataset, Example, photos_of
from zoo.data.reading import read
from zoo.data.repertoire import Repertoire
from zoo.data.summary import TrainingSummary
from zoo.inference.calibration import Calibration
from zoo.inputs.collator import Collator
from zoo.inputs.conversation import as_text
from zoo.inputs.features import FeatureSource
from zoo.inputs.prompts import is_lettered, posed
from zoo.inputs.spelling import warn_of_unspellable
from zoo.network.batch import Batch
from zoo.network.blueprint import Blueprint
from zoo.network.network import Network
from zoo.network.tensors import untied
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.part import Corpus
from zoo.parts.photo import Photo
from zoo.parts.records import Loss
from zoo.storage.provenance import Provenance

SHORT_ANSWER, _TO_ITS_OWN_END = 20, 1024
"""Limits on an answer's tokens."""
_SAMPLE = 1024
"""The most rows that a mean and a variance are estimated from."""


class Trainable(Network):
    """A network that turns examples into batches, and keeps what training taught it beside its weights."""

    accepts_loss_kwargs = False  # tells transformers' Trainer that the loss is a batch's own mean

    def __init__(self, blueprint: Blueprint, parts: list[Any]) -> None:
        super().__init__(blueprint, parts)
        self.trained = False
        self.seen: TrainingSummary | None = None
        self.max_tokens = _TO_ITS_OWN_END if blueprint.comes_trained and not self.head.wiring.tiny else SHORT_ANSWER
        self.prompt: str | None = None
        self.calibrations: tuple[Calibration, ...] = ()
        self.lettered = False
        self.repertoire = Repertoire()
        # The slots that started from pretrained weights, and the digests of saved weights that any started from.
        self.inherited = {kind for kind, part in self.parts.items() if part.wiring.pretrained}
        self.origin: dict[str, str] = {}
        self.features = FeatureSource()
        self.provenance = Provenance(self)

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

    def cache_photos(self, photos: Sequence[Photo]) -> None:
        """Put a frozen encoder's features of these photos in the cache now, rather than as they are asked about."""
        self.features.feed(self, photos)

    def _collator(self, examples: Sequence[Example]) -> Collator:
        return Collator(self, self.features.feed(self, list(photos_of(examples).values())))
