"""The part under test, and the models and examples that it is tried in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch

from zoo.catalog import lookup
from zoo.catalog.entry import SLOTS
from zoo.catalog.grammar import Term, parse
from zoo.catalog.plugins import KIT, Plugin, Registry
from zoo.data.examples import Dataset, Example
from zoo.errors import ZooError, suggest
from zoo.model.building import build
from zoo.model.model import Model
from zoo.network.choice import Choice, part_class_of
from zoo.network.devices import pick_device
from zoo.parts.part import Part, Traits
from zoo.parts.photo import Photo
from zoo.testing.hosts import HOSTS

_QUESTIONS = (
    "Who is it?",
    "What lies on the left?",
    "Why?",
    "How many?",
    "Is it big?",
    "Where?",
    "Which one?",
    "When?",
)
_ANSWERS = ("no", "a big cat", "red", "two", "yes", "on top", "me", "at six")
_COLOURS = ((220, 30, 30), (30, 200, 40), (30, 40, 220), (235, 225, 60))


class Subject:
    def __init__(self, part: str | type, kind: str | None = None, device: str = "auto") -> None:
        self.device = pick_device("cpu" if device == "auto" and pick_device().type != "cuda" else device)
        registry = Registry(KIT)
        for host in HOSTS:
            registry.add(host.kind, f"host-{host.__name__}", host)
        if isinstance(part, str):
            self.term, *others = parse(part)
            if others:
                raise ZooError(f"Check one part at a time, not {part!r}.")
            self.kind, self.word = _kind_of(self.term.word, "image" if self.term.towers else kind), str(self.term)
        else:
            if not (isinstance(part, type) and issubclass(part, Part)):
                raise ZooError(f"Give a part's name, or a class derived from zoo.Fusion or the like, not {part!r}.")
            self.kind, self.word = part.kind, part.__name__
            registry.add(self.kind, "checked-part", part)
            self.term = Term(f"{KIT}:checked-part")
        self._plugin = Plugin(name=KIT, package="", version="", entries=registry._entries)
        with self.registered():
            self.term = self.term.mapped(partial(_completed, self.kind))
            choice = Choice.of(self.kind, self.term)
        self.part_class, self.specs = choice.part_class, [each.spec for each in choice.members]
        self.traits: Traits = choice.traits

    def __str__(self) -> str:
        return f"The {self.kind} part {self.word}"

    @contextmanager
    def registered(self) -> Iterator[None]:
        """The hosts are in the catalogue only while a check runs."""
        lookup.installed().append(self._plugin)
        try:
            yield
        finally:
            lookup.installed().pop()

    @property
    def sees(self) -> bool:
        """Whether the model around it can tell photos apart."""
        return not self.traits.blind and (self.kind != "fusion" or self.traits.reads_regions or self.traits.connects)

    def examples(self) -> Dataset:
        """Eight, whose answers need the photo and the question both."""
        photos = [Photo(_picture(place), id=f"photo-{place}") for place in range(len(_COLOURS))]
        pairs = product(photos, _QUESTIONS[:2]) if self.sees else zip(photos * 2, _QUESTIONS, strict=True)
        return Dataset(
            Example(id=place, photo=photo, question=question, answers=(_ANSWERS[place],))
            for place, (photo, question) in enumerate(pairs)
        )

    def names(self, **options: Any) -> Iterator[str]:
        """The part under each kind of head that it can meet, the generative one first."""
        writes = self.kind == "fusion" or self.traits.continues
        usual = {"image": "scatter" if self.sees else "blank", "text": "running", "fusion": "glance", "head": "picker"}
        changes = [{"head": "writer"}, {}] if writes else [{}]
        if self.traits.connects:  # it meets a grid too, of one tower and of two
            changes += [{"image": "tiles"}, {"image": f"tiles(size=27)&{KIT}:host-tiles(size=22)"}]
        if self.traits.takes_tokens:
            changes.append(changes[0] | {"fusion": "projector"})
        for change in changes:
            terms = {kind: f"{KIT}:host-{word}" for kind, word in (usual | change).items()}
            terms[self.kind] = str(self.term.mapped(lambda each: replace(each, options={**each.options, **options})))
            yield "+".join(terms.values())

    def models(self, *, shaken: bool = True, **options: Any) -> Iterator[Model]:
        """Shaken weights have no zeros left, behind which a fault could hide until training moved them."""
        for name in self.names(**options):
            model = build(name, tiny=True, device="cpu")  # so that a seed gives the same weights on every device
            model.prepare(self.examples())
            with torch.no_grad():
                for weight in model.parameters() if shaken else ():
                    inputs = weight[0].numel() if weight.dim() > 1 else 1
                    weight.add_(torch.randn_like(weight) * min(0.1, 0.5 / inputs**0.5))
            yield model.to(self.device)


def _completed(kind: str, term: Term) -> Term:
    """Options that have no default, such as a file's path, are taken from the tiny form."""
    entry = lookup.find(kind, term.word)
    part_class = part_class_of(entry)
    required = [key for key, field in part_class.Spec.model_fields.items() if field.is_required()]
    filled = {key: value for key, value in part_class.tiny.items() if key in required and key not in entry.options}
    return replace(term, options={**filled, **term.options})


def _kind_of(word: str, kind: str | None) -> str:
    if kind is not None:
        if kind not in SLOTS:
            raise ZooError(f"There is no kind of part {kind!r}. {suggest(kind, SLOTS)}")
        return kind
    kinds = [slot for slot in SLOTS if lookup.claims(slot, word)]
    if len(kinds) > 1:
        raise ZooError(f"{word!r} names a part in the slots {' and '.join(kinds)}. Say which with --kind.")
    if not kinds:
        known = [lookup.label(entry) for entry in lookup.entries() if entry.kind in SLOTS]
        raise ZooError(f"There is no part called {word!r}. {suggest(word, known)} `zoo plugins` shows what loaded.")
    return kinds[0]


def _picture(place: int) -> np.ndarray:
    """A noisy field of one colour with a block of the opposite one; no two have the same size."""
    height, width = 48 + 8 * place, 72 - 4 * place
    pixels = np.random.default_rng(place).normal(_COLOURS[place], 15, (height, width, 3)).clip(0, 255)
    block = pixels[6 * place : 6 * place + 20, 8 * place : 8 * place + 24]
    block[:] = 255 - block
    return pixels.astype(np.uint8)
