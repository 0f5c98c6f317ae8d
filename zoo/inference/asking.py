"""Answering many questions at once."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from zoo.data.examples import Example
from zoo.errors import ZooError, ZooWarning, suggest
from zoo.inference import ranking
from zoo.inference.answer import Answer
from zoo.inference.attention_maps import AttentionMaps
from zoo.inference.calibration import calibration_for
from zoo.inference.decoding import MAX_ROWS
from zoo.inference.request import MAX_TOKENS, Request
from zoo.inference.sampling import Sampler
from zoo.inference.streaming import Stream
from zoo.inputs.collator import Collator
from zoo.inputs.prompts import is_lettered, posed
from zoo.network.devices import autocast, is_out_of_memory
from zoo.network.matmul import fast_matmul, few_rows
from zoo.network.network import Network, evaluating
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.records import Context
from zoo.progress import progress_bar


def answer(network: Network, examples: Sequence[Example], collator: Collator, request: Request) -> list[Answer]:
    """Answer the examples in batches, and return the answers in the examples' order."""
    if request.choices is not None:
        examples = [replace(each, choices=tuple(request.choices), lettered=False) for each in examples]
    if request.lettered:  # in an order of their own, so that the user's does not count
        examples = [e if e.lettered else replace(e, choices=tuple(sorted(e.choices)), lettered=True) for e in examples]
    if request.on_text and len(examples) != 1:
        raise ZooError("on_text follows one answer as it is written. Ask one question at a time.")
    chat = network.chat
    asked = [posed(each, request.prompt, chat) for each in examples]
    collator.tokenise(asked)
    if isinstance(network.head, ScoringHead):
        _report_unlisted(network.head, examples, request.choices)
    answers: dict[int, Answer] = {}
    with (
        evaluating(network),
        autocast(network.device, request.precision, network),
        fast_matmul(network.device, tiny=network.head.wiring.tiny),
        few_rows((network.text, network.head), network.device, len(asked) * max(request.beams, request.top)),
        progress_bar("Answering", len(asked), show=len(asked) > request.batch_size) as advance,
    ):
        waiting, most = list(_batches(network, asked, collator, request))[::-1], request.batch_size
        while waiting:
            if len(rows := waiting.pop()) > most:
                waiting += [rows[most:], rows[:most]]
                continue
            given, batch = [examples[row] for row in rows], [asked[row] for row in rows]
            try:
                answers.update(zip(rows, _answer_batch(network, given, batch, collator, request), strict=True))
                advance(len(rows))
            except (RuntimeError, MemoryError) as error:
                if len(rows) == 1 or not is_out_of_memory(error):
                    raise
                most = len(rows) // 2  # no answer depends on its batch
                waiting.append(rows)
    return [answers[row] for row in range(len(examples))]


def _batches(network: Network, asked: Sequence[Example], collator: Collator, request: Request) -> Iterator[list[int]]:
    """Yield batches of indices: by length, to avoid padding, but first by photo if the text model reads it."""
    by_photo = network.blueprint.text_reads_photo
    lengths = [len(collator.question(each)) for each in asked]
    limits = {n: _most_tokens(each, collator, request) for n, each in dict(zip(lengths, asked, strict=True)).items()}
    places: dict[tuple[bool, bool, int, str, int], list[int]] = defaultdict(list)
    for row, (each, length) in enumerate(zip(asked, lengths, strict=True)):
        photo = each.photo_key if by_photo else ""
        places[not each.choices, collator.is_plain(each), limits[length], photo, length].append(row)
    size, width = request.batch_size, max(request.beams, request.top)
    if width > 1 and not isinstance(network.head, ScoringHead):
        size = min(size, max(1, max(size, MAX_ROWS) // width))
    for _, keys in groupby(sorted(places), key=lambda key: key[:3]):
        rows = [row for key in keys for row in places[key]]
        yield from (rows[start : start + size] for start in range(0, len(rows), size))


def _most_tokens(asked: Example, collator: Collator, request: Request) -> int:
    """Return the answer's token limit. A batch has one such limit, so that no answer depends on its batch mates."""
    return min(request.max_tokens, MAX_TOKENS, collator.room(asked) or MAX_TOKENS)


def _answer_batch(
    network: Network, examples: list[Example], asked: list[Example], collator: Collator, request: Request
) -> Iterator[Answer]:
    context = network.context(collator(asked, targets=False), attention=request.attention)
    maps = AttentionMaps(network, context, collator) if request.attention else None
    calibrate = calibration_for(request.calibrations, bool(examples[0].choices), request.prompt)
    if request.temperature and isinstance(network.head, GenerativeHead) and not examples[0].choices:
        calibrate = None  # it was fitted on the likeliest answers
    stream = request.on_text and Stream(request.on_text)
    rankings = _rank(network, context, examples, asked, collator, request, stream)
    for row, (example, read, (ranked, tokens)) in enumerate(zip(examples, asked, rankings, strict=True)):
        best, others = ranked[0], sorted(ranked[1:], key=lambda other: -other.confidence) if len(ranked) > 1 else ()
        if math.isnan(best.confidence):
            raise ZooError(
                "The model's scores are not finite, so it has no answer. In half precision they may have overflowed: "
                "try --precision bf16 or fp32, and dtype=bfloat16 in place of float16."
            )
        calibrated = None if calibrate is None else calibrate(best.confidence)
        abstained = (best.confidence if calibrated is None else calibrated) < request.min_confidence
        if stream and not abstained:
            stream.send(best.text)
        yield Answer(
            question=example.question,
            text="" if abstained else best.text,
            confidence=best.confidence,
            alternatives=(best, *others) if abstained else tuple(others),
            attention=maps.attention(row, read, tokens) if maps else None,
            calibrated=calibrated,
            abstained=abstained,
            cut=tokens is not None and tokens.cut,
            question_cut=collator.is_cut(read),
        )


def _rank(
    network: Network,
    context: Context,
    examples: list[Example],
    asked: list[Example],
    collator: Collator,
    request: Request,
    stream: Stream | None,
) -> list[ranking.Ranking]:
    head, choices = network.head, [each.choices for each in examples]
    if isinstance(head, ScoringHead):
        if choices[0]:
            return ranking.pick_among(head, context, choices)
        return ranking.pick(head, context, max(request.top, request.beams))
    if not choices[0]:
        limit = _most_tokens(asked[0], collator, request)
        temperature, decode = request.temperature, head.tokenizer.decode
        return ranking.write(
            head,
            context,
            beams=request.beams,
            top=request.top,
            max_tokens=limit,
            attention=request.attention,
            sampler=Sampler.of(asked, limit, temperature, request.top_p, request.seed) if temperature else None,
            # An answer that may yet be withheld is sent only when it is whole.
            watch=(lambda ids: stream.watch(decode(ids))) if stream and not request.min_confidence else None,
        )
    tokens = [
        # A letter is read without its stop, since a chat model may go on with "." or the choice's text.
        [collator.answer(letter, read)[:-1] for letter in read.choices]
        if is_lettered(read, network.chat)
        else [collator.answer(choice, read) for choice in own]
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
