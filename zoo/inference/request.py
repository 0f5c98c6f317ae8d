"""What a caller asks for: the questions and the options, checked before any work."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from zoo.data.examples import MAX_CHARACTERS, MAX_CHOICES, Example
from zoo.data.markers import conversation_faults
from zoo.data.questions import Question
from zoo.errors import ZooError
from zoo.inference.calibration import Calibration
from zoo.inputs.prompts import check_prompt
from zoo.network.network import Network
from zoo.parts.photo import Photo, as_photos

MAX_WIDTH, MAX_TOKENS = 1000, 10_000
_PAIRS, _ASKED = tuple | list, str | Question


@dataclass(frozen=True, kw_only=True)
class Request:
    """How to answer; `Model.ask_many` describes the fields."""

    max_tokens: int
    batch_size: int = 32
    beams: int = 1
    top: int = 1
    choices: Sequence[str] | None = None
    attention: bool = False
    precision: str = "auto"
    prompt: str | None = None
    calibrations: Sequence[Calibration] = ()
    lettered: bool = False
    """Whether the model was trained on lettered choices, and so is shown any choices with letters."""
    min_confidence: float = 0.0
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    on_text: Callable[[str], object] | None = None

    def __post_init__(self) -> None:
        for name in ("batch_size", "beams", "top", "max_tokens"):
            value = getattr(self, name)
            if not isinstance(value, int) or value < 1:
                raise ZooError(f"{name} must be a whole number of at least 1, not {value!r}.")
        if max(self.beams, self.top, len(self.choices or ())) > MAX_WIDTH:
            raise ZooError(f"beams, top and the number of choices may each be at most {MAX_WIDTH:,}.")
        if self.choices is not None:
            _check_choices(self.choices)
        if self.prompt is not None:
            check_prompt(self.prompt)
        if not isinstance(self.min_confidence, int | float) or not 0 <= self.min_confidence <= 1:
            raise ZooError(f"min_confidence must be a number from 0 to 1, not {self.min_confidence!r}.")
        if not isinstance(self.temperature, int | float) or not 0 <= self.temperature < math.inf:
            raise ZooError(f"temperature must be a number of at least 0, not {self.temperature!r}.")
        if not isinstance(self.top_p, int | float) or not 0 < self.top_p <= 1:
            raise ZooError(f"top_p must be above 0 and at most 1, not {self.top_p!r}.")
        if not isinstance(self.seed, int | None):
            raise ZooError(f"seed must be a whole number, not {self.seed!r}.")
        if self.temperature and self.beams > 1:
            raise ZooError("Sampling draws one answer, so temperature and beams do not go together.")


def as_examples(
    network: Network | None, items: Iterable[tuple[Any, str | Question] | Example], history: Any = ()
) -> list[Example]:
    """Return the items as sound examples. Those without a history of their own follow `history`."""
    photos: dict[int, tuple[Any, tuple[Photo, ...]]] = {}  # one object asked about many times is hashed once
    examples, may_be_empty = [], network is not None and network.blueprint.head.traits.question_loss
    for number, item in enumerate(items):
        if isinstance(item, Example):
            example = replace(item, history=history) if history and not item.history else item
            if item.choices:
                _check_choices(item.choices)
        elif isinstance(item, _PAIRS) and len(item) == 2 and isinstance(item[1], _ASKED):
            photo, asked = item
            if not (known := photos.get(id(photo))):
                known = photos[id(photo)] = photo, as_photos(photo)  # held, or its id could be another's next
            text, definition = (asked, None) if isinstance(asked, str) else (asked.text, asked)
            example = Example(id=number, photos=known[1], question=text, history=history, definition=definition)
        else:
            raise ZooError(f"Item {number + 1} is not a pair of a photo and a question in text: {item!r:.100}")
        if len(example.question) > MAX_CHARACTERS:
            raise ZooError(
                f"A question of {len(example.question):,} characters is over the limit of {MAX_CHARACTERS:,}."
            )
        if not example.question.strip() and not may_be_empty:
            raise ZooError("The question is empty. Only a model with a loss on question tokens can write its own.")
        if len(example.photos) != 1 or example.history or "<" in example.question:
            for fault in conversation_faults(example):
                raise ZooError(fault)
        examples.append(example)
    return examples


def _check_choices(choices: Any) -> None:
    if isinstance(choices, str) or not choices or not all(isinstance(each, str) and each.strip() for each in choices):
        raise ZooError(f"choices must be a list of answers, none of them blank, not {choices!r:.200}.")
    if len(choices) > MAX_CHOICES or max(map(len, choices)) > MAX_CHARACTERS:
        raise ZooError(f"A question may have {MAX_CHOICES:,} choices, of {MAX_CHARACTERS:,} characters each.")
