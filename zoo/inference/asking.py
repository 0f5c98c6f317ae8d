"""Answering many questions at once."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from zoo.data.examples import MAX_CHARACTERS, Example
from zoo.errors import ZooError, ZooWarning, suggest
from zoo.inference import decoding
from zoo.inference.answer import Alternative, Answer
from zoo.inference.attention_maps import AttentionMaps
from zoo.inference.decoding import Hypothesis
from zoo.inputs.collator import Collator
from zoo.network.devices import autocast
from zoo.network.network import Network, evaluating
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.photo import Photo, as_photo
from zoo.parts.records import Context
from zoo.parts.rows import move
from zoo.parts.tokens import Tokens
from zoo.progress import progress_bar

MAX_WIDTH = 1000
Ranking = tuple[list[Alternative], Hypothesis | None]  # the answer first, and the tokens that spell it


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

    def __post_init__(self) -> None:
        for name in ("batch_size", "beams", "top", "max_tokens"):
            value = getattr(self, name)
            if not isinstance(value, int) or value < 1:
                raise ZooError(f"{name} must be a whole number of at least 1, not {value!r}.")
        if max(self.beams, self.top, len(self.choices or ())) > MAX_WIDTH:
            raise ZooError(f"beams, top and the number of choices may each be at most {MAX_WIDTH:,}.")
        if self.choices is not None and (
            isinstance(self.choices, str)
            or not self.choices
            or not all(isinstance(choice, str) and choice.strip() for choice in self.choices)
        ):
            raise ZooError(f"choices must be a list of answers, none of them blank, not {self.choices!r}.")


def answer(network: Network, examples: Sequence[Example], collator: Collator, request: Request) -> list[Answer]:
    """The answers, in the examples' order."""
    # Questions of one length need no padding, but a text model that reads the photo gains more by sharing it.
    by_photo = network.blueprint.text.traits.reads_regions
    keys = [(each.photo.key if by_photo else "", len(collator.question(each.question))) for each in examples]
    order = sorted(range(len(examples)), key=keys.__getitem__)
    answers: dict[int, Answer] = {}
    with (
        evaluating(network),
        autocast(network.device, request.precision),
        progress_bar("Answering", len(order), show=len(order) > request.batch_size) as advance,
    ):
        for start in range(0, len(order), request.batch_size):
            rows = order[start : start + request.batch_size]
            batch = [examples[row] for row in rows]
            answers.update(zip(rows, _answer_batch(network, batch, collator, request), strict=True))
            advance(len(rows))
    return [answers[row] for row in range(len(examples))]


def _answer_batch(network: Network, examples: list[Example], collator: Collator, request: Request) -> Iterator[Answer]:
    context = network.context(collator(examples, targets=False), attention=request.attention)
    if isinstance(network.head, ScoringHead):
        rankings = _pick(network.head, context, request)
    else:
        rankings = _write(network.head, context, collator, request)
    maps = AttentionMaps(network, context) if request.attention else None
    for row, (example, ((best, *others), tokens)) in enumerate(zip(examples, rankings, strict=True)):
        yield Answer(
            question=example.question,
            text=best.text,
            confidence=best.confidence,
            alternatives=tuple(sorted(others, key=lambda other: -other.confidence)),
            attention=maps.attention(row, example.photo, example.question.strip(), tokens) if maps else None,
        )


def _pick(head: ScoringHead, context: Context, request: Request) -> list[Ranking]:
    scores = head.scores(context).float()
    if request.choices is None:
        best = scores.topk(min(max(request.top, request.beams), scores.shape[1]))
        rows = zip(best.indices.tolist(), best.values.exp().tolist(), strict=True)
        return [([Alternative(head.answers[a], p) for a, p in zip(*row, strict=True)], None) for row in rows]
    places = {choice: head.answers.find(choice) for choice in request.choices}
    if unknown := [choice for choice, place in places.items() if place is None]:
        message = f"This model picks from a fixed list of answers, which lacks {', '.join(map(repr, unknown))}."
        if len(unknown) == len(places):
            raise ZooError(f"{message} {suggest(unknown[0], list(head.answers)[:20])}")
        warnings.warn(message, ZooWarning, stacklevel=2)
    return [
        (_shares({choice: -math.inf if place is None else row[place] for choice, place in places.items()}), None)
        for row in scores.tolist()
    ]


def _write(head: GenerativeHead, context: Context, collator: Collator, request: Request) -> list[Ranking]:
    rankings: list[Ranking] = []
    if request.choices is not None:
        candidates = move(Tokens.pad([collator.answer(each) for each in request.choices]), context.text.mask.device)
        for row in decoding.score_candidates(head, context, candidates):
            scores = {choice: each.score for choice, each in zip(request.choices, row, strict=True)}
            rankings.append((_shares(scores), max(row, key=lambda each: each.score)))
        return rankings
    limit = min(request.max_tokens, head.tokenizer.answer_limit or request.max_tokens)
    for row in decoding.search(
        head, context, beams=request.beams, top=request.top, max_tokens=limit, attention=request.attention
    ):
        found: dict[str, float] = {}
        for each in row:  # other tokens can spell the same text
            found.setdefault(head.tokenizer.decode(each.ids), math.exp(each.score))
        rankings.append(([Alternative(*item) for item in found.items()], row[0]))
    return rankings


def _shares(scores: dict[str, float]) -> list[Alternative]:
    shares = torch.tensor(list(scores.values()), dtype=torch.float64).softmax(0).tolist()
    return sorted(map(Alternative, scores, shares), key=lambda each: -each.confidence)


def as_examples(network: Network, pairs: Iterable[tuple[Any, str]]) -> list[Example]:
    photos: dict[int, Photo] = {}  # one object asked about many times is hashed once
    examples = []
    for number, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[1], str):
            raise ZooError(f"Item {number + 1} is not a pair of a photo and a question in text: {pair!r:.100}")
        photo, question = pair
        if len(question) > MAX_CHARACTERS:
            raise ZooError(f"A question of {len(question):,} characters is over the limit of {MAX_CHARACTERS:,}.")
        if not question.strip() and not network.blueprint.head.traits.question_loss:
            raise ZooError("The question is empty. Only a model with a loss on question tokens can write its own.")
        if id(photo) not in photos:
            photos[id(photo)] = as_photo(photo)
        examples.append(Example(id=number, photo=photos[id(photo)], question=question))
    return examples
