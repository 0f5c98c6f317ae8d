"""Answering many questions at once."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from zoo.data.examples import MAX_CHARACTERS, MAX_CHOICES, Example
from zoo.errors import ZooError, ZooWarning, suggest
from zoo.inference import ranking
from zoo.inference.answer import Answer
from zoo.inference.attention_maps import AttentionMaps
from zoo.inference.calibration import Calibration, calibration_for
from zoo.inference.decoding import MAX_ROWS
from zoo.inputs.collator import Collator
from zoo.inputs.prompts import check_prompt, is_lettered, posed
from zoo.network.devices import autocast
from zoo.network.network import Network, evaluating
from zoo.parts.head import ScoringHead
from zoo.parts.photo import Photo, as_photo
from zoo.parts.records import Context
from zoo.progress import progress_bar

MAX_WIDTH, MAX_TOKENS = 1000, 10_000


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


def answer(network: Network, examples: Sequence[Example], collator: Collator, request: Request) -> list[Answer]:
    """Answer the examples in batches, and return the answers in the examples' order."""
    if request.choices is not None:
        examples = [replace(each, choices=tuple(request.choices), lettered=False) for each in examples]
    if request.lettered:  # in an order of their own, so that the user's does not count
        examples = [e if e.lettered else replace(e, choices=tuple(sorted(e.choices)), lettered=True) for e in examples]
    asked = [posed(each, request.prompt, network.chat) for each in examples]
    collator.tokenise(asked)
    if isinstance(network.head, ScoringHead):
        _report_unlisted(network.head, examples, request.choices)
    answers: dict[int, Answer] = {}
    with (
        evaluating(network),
        autocast(network.device, request.precision, network),
        progress_bar("Answering", len(asked), show=len(asked) > request.batch_size) as advance,
    ):
        for rows in _batches(network, asked, collator, request):
            given, batch = [examples[row] for row in rows], [asked[row] for row in rows]
            answers.update(zip(rows, _answer_batch(network, given, batch, collator, request), strict=True))
            advance(len(rows))
    return [answers[row] for row in range(len(examples))]


def _batches(network: Network, asked: Sequence[Example], collator: Collator, request: Request) -> Iterator[list[int]]:
    """Yield batches of indices: by length, to avoid padding, but first by photo if the text model reads it."""
    by_photo = network.blueprint.text_reads_photo
    keys = [
        (
            (not each.choices, _most_tokens(each, collator, request)),
            each.photo.key if by_photo else "",
            len(collator.question(each.question)),
        )
        for each in asked
    ]
    size, width = request.batch_size, max(request.beams, request.top)
    if width > 1 and not isinstance(network.head, ScoringHead):
        size = min(size, max(1, max(size, MAX_ROWS) // width))
    for _, group in groupby(sorted(range(len(asked)), key=keys.__getitem__), key=lambda row: keys[row][0]):
        rows = list(group)
        yield from (rows[start : start + size] for start in range(0, len(rows), size))


def _most_tokens(asked: Example, collator: Collator, request: Request) -> int:
    """Return the answer's token limit. A batch has one such limit, so that no answer depends on its batch mates."""
    return min(request.max_tokens, MAX_TOKENS, collator.room(asked.question) or MAX_TOKENS)


def _answer_batch(
    network: Network, examples: list[Example], asked: list[Example], collator: Collator, request: Request
) -> Iterator[Answer]:
    context = network.context(collator(asked, targets=False), attention=request.attention)
    maps = AttentionMaps(network, context) if request.attention else None
    calibrate = calibration_for(request.calibrations, bool(examples[0].choices), request.prompt)
    rankings = _rank(network, context, examples, asked, collator, request)
    for row, (example, read, (ranked, tokens)) in enumerate(zip(examples, asked, rankings, strict=True)):
        best, others = ranked[0], sorted(ranked[1:], key=lambda other: -other.confidence) if ranked[1:] else []
        if math.isnan(best.confidence):
            raise ZooError(
                "The model's scores are not finite, so it has no answer. In half precision they may have overflowed: "
                "try --precision bf16 or fp32, and dtype=bfloat16 in place of float16."
            )
        calibrated = None if calibrate is None else calibrate(best.confidence)
        abstained = (best.confidence if calibrated is None else calibrated) < request.min_confidence
        yield Answer(
            question=example.question,
            text="" if abstained else best.text,
            confidence=best.confidence,
            alternatives=(best, *others) if abstained else tuple(others),
            attention=maps.attention(row, example.photo, read.question.strip(), tokens) if maps else None,
            calibrated=calibrated,
            abstained=abstained,
            cut=tokens is not None and tokens.cut,
            question_cut=read.question in collator.cut,
        )


def _rank(
    network: Network,
    context: Context,
    examples: list[Example],
    asked: list[Example],
    collator: Collator,
    request: Request,
) -> list[ranking.Ranking]:
    head, choices = network.head, [each.choices for each in examples]
    if isinstance(head, ScoringHead):
        if choices[0]:
            return ranking.pick_among(head, context, choices)
        return ranking.pick(head, context, max(request.top, request.beams))
    if not choices[0]:
        limit = _most_tokens(asked[0], collator, request)
        return ranking.write(
            head, context, beams=request.beams, top=request.top, max_tokens=limit, attention=request.attention
        )
    tokens = [
        # A letter is read without its stop, since a chat model may go on with "." or the choice's text.
        [collator.answer(letter, read.question)[:-1] for letter in read.choices]
        if is_lettered(read, network.chat)
        else [collator.answer(choice, read.question) for choice in own]
        for read, own in zip(asked, choices, strict=True)
    ]
    return ranking.write_among(head, context, choices, tokens, attention=request.attention)


def _report_unlisted(head: ScoringHead, examples: Sequence[Example], choices: Sequence[str] | None) -> None:
    lack = "This model picks from a fixed list of answers, which lacks"
    if choices is None:
        if any(head.answers.find(choice) is None for example in examples for choice in example.choices):
            message = f"{lack} some choices. It cannot pick those, and its confidence in the others allows for them."
            warnings.warn(message, ZooWarning, stacklevel=4)
    elif unknown := [choice for choice in choices if head.answers.find(choice) is None]:
        raise ZooError(f"{lack} {', '.join(map(repr, unknown))}. {suggest(unknown[0], list(head.answers)[:20])}")


def as_examples(network: Network, items: Iterable[tuple[Any, str] | Example]) -> list[Example]:
    photos: dict[int, tuple[Any, Photo]] = {}  # one object asked about many times is hashed once
    examples, may_be_empty = [], network.blueprint.head.traits.question_loss
    for number, item in enumerate(items):
        if isinstance(item, Example):
            example = item if isinstance(item.photo, Photo) else replace(item, photo=as_photo(item.photo))
            if item.choices:
                _check_choices(item.choices)
        elif isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], str):
            if id(item[0]) not in photos:
                photos[id(item[0])] = item[0], as_photo(item[0])  # held, or its id could be another's next
            example = Example(id=number, photo=photos[id(item[0])][1], question=item[1])
        else:
            raise ZooError(f"Item {number + 1} is not a pair of a photo and a question in text: {item!r:.100}")
        if len(example.question) > MAX_CHARACTERS:
            raise ZooError(
                f"A question of {len(example.question):,} characters is over the limit of {MAX_CHARACTERS:,}."
            )
        if not example.question.strip() and not may_be_empty:
            raise ZooError("The question is empty. Only a model with a loss on question tokens can write its own.")
        examples.append(example)
    return examples


def _check_choices(choices: Any) -> None:
    if isinstance(choices, str) or not choices or not all(isinstance(each, str) and each.strip() for each in choices):
        raise ZooError(f"choices must be a list of answers, none of them blank, not {choices!r:.200}.")
    if len(choices) > MAX_CHOICES or max(map(len, choices)) > MAX_CHARACTERS:
        raise ZooError(f"A question may have {MAX_CHOICES:,} choices, of {MAX_CHARACTERS:,} characters each.")
