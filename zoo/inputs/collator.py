"""From examples to the tensors that one model takes."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from zoo.data.examples import Example
from zoo.errors import ZooError
from zoo.inputs.features import PhotoFeed
from zoo.inputs.spelling import warn_of_cuts
from zoo.inputs.text_cache import Key, TextCache
from zoo.network.batch import Batch
from zoo.network.network import Network
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.records import Targets
from zoo.parts.tokens import Tokens

_CHUNK = 1024


class Collator:
    """Makes batches, tokenising each text once. Make a new one after a vocabulary has grown."""

    def __init__(self, network: Network, feed: PhotoFeed, text_cache: TextCache | None = None) -> None:
        self.tokenizer, self.head, self.feed, self.text_cache = network.text.tokenizer, network.head, feed, text_cache
        self.continued = network.text.wiring.continued
        self._questions: dict[str, tuple[int, ...]] = {}
        self._answers: dict[str, tuple[int, ...]] = {}
        self.cut: set[str] = set()
        self._cached: set[Key] = set()

    def __call__(self, examples: Sequence[Example], *, targets: bool = True) -> Batch:
        photos = {example.photo.key: example.photo for example in examples}
        places = {key: place for place, key in enumerate(photos)}
        targets = targets and all(each.answers for each in examples)
        # Decoding needs the text model's key-value cache, and not its states alone.
        cache = self.text_cache if targets or not self.continued else None
        keys = list(map(self._key, examples)) if cache else []
        with torch.autocast("cpu", enabled=False):  # in bf16 it refuses to join the caches' float16 tensors
            fetched = self.feed.fetch(list(photos.values()))
            text = cache.read(keys) if cache and self._cached.issuperset(keys) else None
        return Batch(
            question=Tokens.pad([self.question(example.question) for example in examples]),
            photos=fetched,
            photo_of_row=torch.tensor([places[example.photo.key] for example in examples]),
            targets=self._targets(examples) if targets else None,
            choices=self._choices(examples) if targets else None,
            text=text,
        )

    def cache_text(self, examples: Iterable[Example]) -> None:
        """Have a frozen text model read these now. Later batches of them carry its states."""
        if self.text_cache is not None:
            self.text_cache.fill(keys := set(map(self._key, examples)) - self._cached)
            self._cached |= keys

    def question(self, question: str) -> tuple[int, ...]:
        if question not in self._questions:
            self._tokenise([question])
        return self._questions[question]

    def tokenise(self, examples: Iterable[Example]) -> None:
        """All at once, which is quicker than as they are needed."""
        self._tokenise(list({example.question for example in examples} - self._questions.keys()))

    def room(self, question: str) -> int | None:
        """The most tokens that an answer to this question may have, with its stop."""
        if not isinstance(self.head, GenerativeHead):
            return None
        return self.head.tokenizer.answer_room(len(self.question(question)))

    def answer(self, answer: str, question: str) -> tuple[int, ...]:
        """The answer's tokens and then the stop; nothing for a scoring head."""
        if not isinstance(self.head, GenerativeHead):
            return ()
        if answer not in self._answers:
            tokenizer = self.head.tokenizer
            self._answers[answer] = (*tokenizer.encode_answer(answer.strip()), tokenizer.stops[0])
        ids, room = self._answers[answer], self.room(question)
        if room is not None and len(ids) > room:
            raise ZooError(
                f"The answer {answer[:40]!r}… has {len(ids):,} tokens, and this model has room for "
                f"{room:,}. Answers are never cut: shorten it or leave it out."
            )
        return ids

    def length(self, example: Example) -> int:
        return sum(self.lengths(example))

    def lengths(self, example: Example) -> tuple[int, int]:
        return len(self.question(example.question)), len(self.answer(example.answer, example.question))

    def count_cuts(self, examples: Sequence[Example]) -> int:
        """How many of these questions are too long for the text model; warns if any is."""
        self.tokenise(examples)
        warn_of_cuts(cuts := sum(example.question in self.cut for example in examples), len(examples))
        return cuts

    def _tokenise(self, questions: list[str]) -> None:
        for start in range(0, len(questions), _CHUNK):
            chunk = questions[start : start + _CHUNK]
            for question, (ids, cut) in zip(chunk, self.tokenizer.question_ids([*map(str.strip, chunk)]), strict=True):
                self._questions[question] = tuple(ids)
                if cut:
                    self.cut.add(question)

    def _choices(self, examples: Sequence[Example]) -> Tensor | None:
        if not isinstance(self.head, ScoringHead) or not any(example.choices for example in examples):
            return None
        rows = []
        for example in examples:
            places = dict.fromkeys(map(self.head.answers.find, (example.answer, *example.choices)))
            rows.append([place for place in places if place is not None] if next(iter(places)) is not None else [0])
        padded = Tokens.pad(rows)
        return padded.ids.masked_fill(~padded.mask, -1)

    def _key(self, example: Example) -> Key:
        return self.question(example.question), self.answer(example.answer, example.question) if self.continued else ()

    def _targets(self, examples: Sequence[Example]) -> Targets:
        if not isinstance(self.head, ScoringHead):
            return Targets(tokens=Tokens.pad([self.answer(each.answer, each.question) for each in examples]))
        votes = torch.zeros(len(examples), len(self.head.answers))
        counts = votes.numpy()
        for row, example in enumerate(examples):
            for place in map(self.head.answers.find, example.answers):
                if place is not None:
                    counts[row, place] += 1
        return Targets(votes=votes, references=torch.tensor([len(example.answers) for example in examples]))
