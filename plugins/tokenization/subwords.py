"""A pretrained tokenizer behind the zoo's interface."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import zoo


class Subwords(zoo.Tokenizer):
    """Puts `before` and `after` around each question, and `lead` before each answer.

    A special token that a user types, such as "[SEP]", stays text.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        before: Sequence[int],
        after: Sequence[int],
        stops: Sequence[int],
        limit: int,
        positions: int | None,
        lead: str = "",
    ) -> None:
        self.tokenizer, self.before, self.after, self.lead = tokenizer, list(before), list(after), lead
        self.stops, self.limit = tuple(stops), limit
        self.answer_limit = positions and positions - len(before) - limit - len(after)
        if self.answer_limit is not None and self.answer_limit < 2:
            raise zoo.ZooError(f"limit={limit} leaves no room for an answer in the model's {positions} positions.")

    def __len__(self) -> int:
        return len(self.tokenizer)

    def encode_question(self, question: str) -> zoo.Encoded:
        pieces = self._split(question)
        nowhere = [(0, 0)]
        return zoo.Encoded(
            ids=self.before + pieces["input_ids"][: self.limit] + self.after,
            offsets=nowhere * len(self.before) + pieces["offset_mapping"][: self.limit] + nowhere * len(self.after),
            cut=len(pieces["input_ids"]) > self.limit,
        )

    def question_ids(self, questions: Sequence[str]) -> Iterable[tuple[Sequence[int], bool]]:
        if not all(questions):
            return super().question_ids(questions)
        self._split("")  # which sets the backend to split special tokens, and neither to pad nor to cut
        rows = (
            each.ids for each in self.tokenizer.backend_tokenizer.encode_batch_fast(questions, add_special_tokens=False)
        )
        return [(self.before + ids[: self.limit] + self.after, len(ids) > self.limit) for ids in rows]

    def encode_answer(self, answer: str) -> list[int]:
        return list(self._split(self.lead + answer)["input_ids"])

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), skip_special_tokens=True)).strip()

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)

    def _split(self, text: str) -> Any:
        return self.tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )
