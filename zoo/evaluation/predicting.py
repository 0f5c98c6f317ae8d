"""The one way to put many questions to a predictor: in steps that a kill does not lose, on any number of processes."""

import json
import math
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from zoo.data.examples import Dataset, Example, photos_of
from zoo.data.groups import content_hash
from zoo.errors import CutWarning
from zoo.evaluation.receipts import KEPT, Receipts
from zoo.evaluation.report import Prediction, nested
from zoo.files import writing
from zoo.inference.predictor import Predictor, takes_option
from zoo.inputs.prompts import check_prompt
from zoo.processes import Processes
from zoo.progress import progress_bar

_PAID_STEP = 4096
"""A paid answer is kept as it arrives, so its steps can be long, and few of them wait for a last slow request."""
Key = tuple[str, str]


class Journal:
    """The answers so far, by the photo's content and the question. Each is a line of JSON, appended as it comes."""

    def __init__(self, path: Path, *, by_name: bool = False, blind: bool = False) -> None:
        """Read any answers stored at `path`.

        `by_name` keys photos by name, as precomputed features do. `blind` leaves them out of the keys.
        """
        self.path, self._by_name, self._blind = path, by_name, blind
        self.answers: dict[Key, list[Any]] = {}
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError):  # a line that a kill cut short
                    if isinstance(entry := json.loads(line), list) and len(entry) > 2:
                        self.answers[entry[0], entry[1]] = entry[2:]

    def keys(self, examples: Sequence[Example]) -> list[Key]:
        digests = {key: content_hash(photo) + photo.id * self._by_name for key, photo in photos_of(examples).items()}
        return [
            (
                "" if self._blind else "|".join([digests[photo.key] for photo in e.photos]),
                json.dumps([e.question, e.choices, e.lettered, *e.history]) if e.choices or e.history else e.question,
            )
            for e in examples
        ]

    def append(self, answers: Sequence[tuple[Key, list[Any]]]) -> None:
        with writing(self.path), self.path.open("a", encoding="utf-8") as file:
            # The line break comes first, and so also ends a line that a kill cut short.
            file.write("".join(f"\n{json.dumps([*key, *answer])}" for key, answer in answers))


def benchmark_prompt(predictor: Predictor, data: Dataset, given: str | None) -> str | None:
    """Return the data's prompt if it applies: to a chat model's open questions, where nobody has set another.

    A model that was trained under a prompt keeps it, and one that is no chat model cannot follow instructions.
    """
    applies = predictor.chat and not (given or predictor.prompt) and not all(each.choices for each in data)
    return check_prompt(data.prompt) if data.prompt and applies else None


def answer_limit(predictor: Predictor, data: Dataset) -> int | None:
    """Return the data's `max_tokens`, unless it has none, or the predictor thinks first or takes no such option."""
    own = predictor.token_limit(data)
    applies = data.max_tokens and (own or takes_option(predictor, "max_tokens")) and not predictor.thinks
    return data.max_tokens if applies else own


def predict(
    predictor: Predictor,
    examples: Sequence[Example],
    *,
    batch_size: int,
    prompt: str | None = None,
    open_prompt: str | None = None,
    journal: Journal | None = None,
    processes: Processes = Processes(),  # noqa: B008 - it is frozen
    step: int | None = None,
    label: str = "Answering",
    receipts: Receipts | None = None,
    **options: Any,
) -> list[Prediction]:
    """Answer the questions, and any rotations of their choices. Each process answers about its share of the photos.

    Args:
        open_prompt: The template for open questions alone, from `benchmark_prompt`.
        journal: Supplies the answers that it has, and gets the new ones after each step.
        step: How many questions go to the predictor at once. More let it group them, and see each photo once.
        receipts: Keeps a paid predictor's answers beyond this call, for a caller that has more to do.
        options: Those of `Model.ask_many`.
    """
    asked = [*examples, *(rotation for example in examples for rotation in example.rotations)]
    keys: list[Any] = journal.keys(asked) if journal else list(range(len(asked)))
    found = journal.answers if journal else {}
    owners = {key: place % processes.count for place, key in enumerate(dict.fromkeys(map(_subject, asked)))}
    kinds: dict[bool, dict[Any, Example]] = {}
    for key, example in zip(keys, asked, strict=True):
        kinds.setdefault(bool(example.choices or options.get("choices")), {}).setdefault(key, example)
    size = processes.count * (_PAID_STEP if predictor.paid else step or batch_size * predictor.batches_a_step)
    total = sum(key not in found for kind in kinds.values() for key in kind)

    def arrived(own: Sequence[Any], place: int, answer: Any) -> None:
        if journal and processes.rank == 0:
            journal.append([(own[place], _kept(answer))])
        found[own[place]] = _kept(answer)
        advance(1)

    with (
        nullcontext(receipts) if receipts else Receipts() as paid,
        progress_bar(label, total, show=processes.rank == 0) as advance,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", CutWarning)
        for choices, kind in kinds.items():
            pairs = list(kind.items())
            posing = predictor.prompt_for(choices=choices, given=prompt or (None if choices else open_prompt))
            asking = {"batch_size": batch_size, "prompt": posing, **options}
            if predictor.paid:  # including those that the journal has, or they would outlast the job
                paid.claim(predictor, kind.values(), asking)
            for start in range(0, len(pairs), size):
                waiting = [pair for pair in pairs[start : start + size] if pair[0] not in found]
                own = {key: _unanswered(each) for key, each in waiting if owners[_subject(each)] == processes.rank}
                if predictor.paid:
                    answers: Any = paid.ask(predictor, [*own.values()], partial(arrived, list(own)), **asking)
                else:
                    answers = own and predictor.ask_many([*own.values()], **asking)
                new = processes.gather(list(zip(own, map(_kept, answers), strict=True)))
                new = [pair for pair in new if pair[0] not in found]
                if journal and new and processes.rank == 0:
                    journal.append(new)
                found.update(new)
                advance(len(new))
    kept = (dict(zip(KEPT, found[key], strict=False)) for key in keys)
    return nested([Prediction(example=each, **own) for each, own in zip(asked, kept, strict=True)], len(examples))


def _subject(example: Example) -> str:
    return example.photo_key or example.question


def _unanswered(example: Example) -> Example:
    return replace(example, answers=(), right_choice=None, rotations=())


def _kept(answer: Any) -> list[Any]:
    if isinstance(answer, str):
        return [answer]
    text, confidence, *rest = (getattr(answer, name) for name in KEPT)
    return [text, None if confidence is None or math.isnan(confidence) else float(confidence), *rest]
