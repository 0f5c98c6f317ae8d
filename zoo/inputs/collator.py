"""From examples to the tensors that one model takes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from zoo.data.examples import Example, photos_of
from zoo.errors import ZooError
from zoo.inputs.conversation import Turns, as_text, as_turns, photo_order
from zoo.inputs.features import PhotoFeed
from zoo.inputs.spelling import warn_of_cuts
from zoo.inputs.text_cache import Key, TextCache
from zoo.network.batch import Batch
from zoo.network.compatibility import require_takes
from zoo.network.network import Network
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.records import Targets
from zoo.parts.tokens import Tokens

_CHUNK = 4096
Prompt = str | Turns


class Collator:
    """Makes batches, tokenising each text once. Make a new one after a vocabulary has grown."""

    def __init__(self, network: Network, feed: PhotoFeed, text_cache: TextCache | None = None) -> None:
        self.tokenizer, self.head, self.feed, self.text_cache = network.text.tokenizer, network.head, feed, text_cache
        self.continued = network.text.wiring.continued
        self.blueprint, self.places_photos = network.blueprint, network.places_photos
        self._questions: dict[Prompt, tuple[int, ...]] = {}
        self._slots: dict[Prompt, Sequence[int]] = {}
        self._answers: dict[str, tuple[int, ...]] = {}
        self._cut: set[Prompt] = set()
        self._cached: set[Key] = set()

    def __call__(self, examples: Sequence[Example], *, targets: bool = True) -> Batch:
        photos = photos_of(examples)
        places = {key: place for place, key in enumerate(photos)}
        targets = targets and all(each.answers for each in examples)
        # Decoding needs the text model's key-value cache, and not its states alone.
        cache = self.text_cache if targets or not self.continued else None
        keys = list(map(self._key, examples)) if cache else []
        with torch.autocast("cpu", enabled=False):  # in bf16 it refuses to join the caches' float16 tensors
            fetched = self.feed.fetch(list(photos.values())) if photos else []
            text = cache.read(keys) if cache and self._cached.issuperset(keys) else None
        if all(map(self.is_plain, examples)):
            question = Tokens.pad(list(map(self.question, examples)))
            photo_of_row = torch.tensor([places[example.photos[0].key] for example in examples])
        else:
            prompts = [as_turns(each) if self.places_photos else self.prompt(each) for each in examples]
            question = Tokens.pad(list(map(self._ids, prompts)))
            photo_of_row = _padded([[places[e.photos[n].key] for n in self.photo_order(e)] for e in examples])
            if self.places_photos:
                question = replace(question, slots=_padded([self._slots[each] for each in prompts]))
        return Batch(
            question=question,
            photos=fetched,
            photo_of_row=photo_of_row,
            targets=self._targets(examples) if targets else None,
            choices=self._choices(examples) if targets else None,
            text=text,
        )

    def cache_text(self, examples: Iterable[Example]) -> None:
        """Have a frozen text model read these now. Later batches of them carry its states."""
        if self.text_cache is not None:
            self.text_cache.fill(keys := set(map(self._key, examples)) - self._cached)
            self._cached |= keys

    def is_plain(self, example: Example) -> bool:
        """Say whether the example has one photo, which the text model reads at its usual place or not at all."""
        return len(example.photos) == 1 and not (example.history and self.places_photos)

    def prompt(self, example: Example) -> Prompt:
        """Return what the text model reads: a text, or turns. Refuse an example that a part cannot take."""
        if len(example.photos) == 1 and not example.history:
            return example.question
        require_takes(self.blueprint, photos=len(example.photos), history=bool(example.history))
        if self.places_photos or (example.history and self.tokenizer.takes_turns):
            return as_turns(example, with_photos=self.places_photos)
        return as_text(example)

    def photo_order(self, example: Example) -> list[int]:
        """List the indices of the example's photos, in the order of its row's regions."""
        return photo_order(as_turns(example)) if self.places_photos else list(range(len(example.photos)))

    def question(self, example: Example) -> tuple[int, ...]:
        known = self._questions.get(example.question) if len(example.photos) == 1 and not example.history else None
        return known or self._ids(self.prompt(example))

    def words(self, example: Example) -> tuple[str, Sequence[tuple[int, int]]]:
        """Return the question as it was read, and the span of it that each token covers."""
        if isinstance(prompt := self.prompt(example), str):
            return prompt.strip(), self.tokenizer.encode_question(prompt.strip()).offsets
        return prompt[-1].text, self.tokenizer.encode_turns(prompt).offsets

    def is_cut(self, example: Example) -> bool:
        """Say whether a question that has been tokenised lost its end to the text model's `limit`."""
        return bool(self._cut) and self.prompt(example) in self._cut

    def tokenise(self, examples: Iterable[Example]) -> None:
        """Tokenise the questions all at once, which is quicker than as they are needed."""
        self._tokenise([each for each in dict.fromkeys(map(self.prompt, examples)) if each not in self._questions])

    def room(self, example: Example) -> int | None:
        """Return the most tokens that an answer to this question may have, with its stop."""
        if not isinstance(self.head, GenerativeHead):
            return None
        return self.head.tokenizer.answer_room(len(self.question(example)))

    def answer(self, answer: str, example: Example) -> tuple[int, ...]:
        """Return the tokens of an answer to this question, and then the stop; nothing for a scoring head."""
        if not isinstance(self.head, GenerativeHead):
            return ()
        if answer not in self._answers:
            tokenizer = self.head.tokenizer
            self._answers[answer] = (*tokenizer.encode_answer(answer.strip()), tokenizer.stops[0])
        ids, room = self._answers[answer], self.room(example)
        if room is not None and len(ids) > room:
            raise ZooError(
                f"The answer {answer[:40]!r}… has {len(ids):,} tokens, and this model has room for "
                f"{room:,}. Answers are never cut: shorten it or leave it out."
            )
        return ids

    def length(self, example: Example) -> int:
        return sum(self.lengths(example))

    def lengths(self, example: Example) -> tuple[int, int]:
        return len(self.question(example)), len(self.answer(example.answer, example))

    def count_cuts(self, examples: Sequence[Example]) -> int:
        """Count the questions that are too long for the text model, and warn if any is."""
        self.tokenise(examples)
        warn_of_cuts(cuts := sum(map(self.is_cut, examples)), len(examples))
        return cuts

    def _ids(self, prompt: Prompt) -> tuple[int, ...]:
        if prompt not in self._questions:
            self._tokenise([prompt])
        return self._questions[prompt]

    def _tokenise(self, prompts: list[Prompt]) -> None:
        texts = [each for each in prompts if isinstance(each, str)]
        for start in range(0, len(texts), _CHUNK):
            chunk = texts[start : start + _CHUNK]
            for text, (ids, cut) in zip(chunk, self.tokenizer.question_ids([*map(str.strip, chunk)]), strict=True):
                self._questions[text] = tuple(ids)
                if cut:
                    self._cut.add(text)
        for turns in (each for each in prompts if not isinstance(each, str)):
            encoded = self.tokenizer.encode_turns(turns)
            self._questions[turns], self._slots[turns] = tuple(encoded.ids), encoded.slots
            if encoded.cut:
                self._cut.add(turns)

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
        return self.question(example), self.answer(example.answer, example) if self.continued else ()

    def _targets(self, examples: Sequence[Example]) -> Targets:
        if not isinstance(self.head, ScoringHead):
            return Targets(tokens=Tokens.pad([self.answer(each.answer, each) for each in examples]))
        votes = torch.zeros(len(examples), len(self.head.answers))
        counts = votes.numpy()
        for row, example in enumerate(examples):
            for place in map(self.head.answers.find, example.answers):
                if place is not None:
                    counts[row, place] += 1
        return Targets(votes=votes, references=torch.tensor([len(example.answers) for example in examples]))


def _padded(rows: Sequence[Sequence[int]]) -> Tensor:
    width = max(1, *map(len, rows))
    return torch.tensor([[*row, *[-1] * (width - len(row))] for row in rows])
