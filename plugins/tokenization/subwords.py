"""A pretrained tokenizer behind the zoo's interface."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import zoo
from zoo_plugins.tokenization.conversations import PromptBuilder

_SHORTEST_ANSWER = 2
"""One token, and the stop."""


class Subwords(zoo.Tokenizer):
    """Puts `before` and `after` around each question, and `lead` before each answer.

    A special token that a user types, such as "[SEP]", stays text. If `continued`, the answer takes the positions
    that the question leaves. `template` counts the tokens that a subclass adds to each question.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        before: Sequence[int],
        after: Sequence[int],
        stops: Sequence[int],
        limit: int | None,
        positions: int,
        continued: bool,
        template: int = 0,
        lead: str = "",
    ) -> None:
        self.tokenizer, self.before, self.after, self.lead = tokenizer, list(before), list(after), lead
        self.stops, self.positions, self.continued = tuple(stops), positions, continued
        added = len(before) + template + len(after)
        self.question_limit: int = positions - (_SHORTEST_ANSWER if continued else 0)
        self.answer_limit = positions - added
        self.limit = None if limit is None else min(limit, max(0, self.question_limit - added))

    def __len__(self) -> int:
        return len(self.tokenizer)

    def slot(self, length: int) -> int:
        """Return how many of a question's `length` tokens come before the photo's."""
        return len(self.before)

    def encode_question(self, question: str) -> zoo.Encoded:
        pieces = self._split(question)
        (ids, cut), nowhere = self._framed(pieces["input_ids"]), [(0, 0)]
        offsets = nowhere * len(self.before) + pieces["offset_mapping"][: self.limit] + nowhere * len(self.after)
        return zoo.Encoded(ids=ids, offsets=offsets, cut=cut)

    def question_ids(self, questions: Sequence[str]) -> Iterable[tuple[Sequence[int], bool]]:
        if not all(questions):
            return super().question_ids(questions)
        self._split("")  # which sets the backend to split special tokens, and neither to pad nor to cut
        rows = self.tokenizer.backend_tokenizer.encode_batch_fast(questions, add_special_tokens=False)
        if self.limit is not None:
            return [self._framed(each.ids) for each in rows]
        framed = [(*self.before, *each.ids, *self.after) for each in rows]
        longest: tuple[int, ...] = max(framed, key=len, default=())
        self._fitting(list(longest))
        return zip(framed, repeat(False))

    def built(self, turns: Sequence[zoo.Turn], builder: PromptBuilder) -> zoo.Encoded:
        """Return what `builder` makes of the turns, with each of the user's texts cut to `limit`."""
        kept = [
            turn._replace(
                content=tuple(self.shortened(each) if isinstance(each, str) else each for each in turn.content)
            )
            if turn.role == "user"
            else turn
            for turn in turns
        ]
        encoded = builder(kept)
        if len(encoded.slots) != sum(isinstance(each, int) for turn in turns for each in turn.content):
            raise zoo.ZooError("This model's chat format has no place for some of the photos.")
        return replace(encoded, ids=self._fitting(list(encoded.ids)), cut=kept != list(turns))

    def shortened(self, text: str) -> str:
        """Return as much of a text as `limit` allows."""
        beyond = [] if self.limit is None else self._split(text)["offset_mapping"][self.limit :]
        return text[: beyond[0][0]] if beyond else text

    def answer_room(self, question_tokens: int) -> int | None:
        return self.positions - question_tokens if self.continued else self.answer_limit

    def encode_answer(self, answer: str) -> list[int]:
        return list(self._split(self.lead + answer)["input_ids"])

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), skip_special_tokens=True)).strip()

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)

    def _framed(self, ids: list[int]) -> tuple[list[int], bool]:
        kept = ids[: self.limit]
        return self._fitting(self.before + kept + self.after), len(kept) < len(ids)

    def _fitting(self, ids: list[int]) -> list[int]:
        if len(ids) > self.question_limit:
            raise zoo.ZooError(
                f"The question takes {len(ids):,} tokens, and the text model has room for {self.question_limit:,}. "
                "Shorten it, choose a text model with more positions, or give this one limit=N to cut questions."
            )
        return ids

    def _split(self, text: str) -> Any:
        return self.tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )
