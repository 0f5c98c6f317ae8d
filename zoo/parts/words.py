"""A tokenizer whose vocabulary comes from the training data."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from zoo.parts.tokenizer import Encoded, Tokenizer

_WORD = re.compile(r"\w+(?:'\w+)*")
_FILE = "words.json"


class WordTokenizer(Tokenizer):
    """Questions become lower-case words. Answers are split at spaces and kept as typed, so they decode exactly.

    It starts with four special tokens and no words, or with those that `save` left in `folder`.
    """

    PAD, UNKNOWN, START, STOP = range(4)
    stops = (STOP,)

    def __init__(self, folder: Path | None = None, *, limit: int = 128, characters: bool = False) -> None:
        self.limit = limit
        self.characters = characters
        self.words: list[str] = ["<pad>", "<unk>", "<start>", "<stop>"]
        self._ids: dict[str, int] = {}
        if folder is not None:
            self._add(json.loads((folder / _FILE).read_bytes()))

    def __len__(self) -> int:
        return len(self.words)

    def grow(self, questions: Iterable[str] = (), answers: Iterable[str] = (), *, min_count: int = 1) -> None:
        """Add the words seen at least `min_count` times. Known words keep their ids."""
        counts = Counter(word.lower() for question in questions for word in _WORD.findall(question))
        counts.update(piece for answer in answers for piece in self._pieces(answer))
        self._add(word for word, count in counts.most_common() if count >= min_count)

    def encode_question(self, question: str) -> Encoded:
        words = list(_WORD.finditer(question))
        kept = words[: self.limit]
        return Encoded(
            ids=[self._ids.get(word[0].lower(), self.UNKNOWN) for word in kept] or [self.UNKNOWN],
            offsets=[word.span() for word in kept] or [(0, 0)],
            cut=len(kept) < len(words),
        )

    def encode_answer(self, answer: str) -> list[int]:
        return [self._ids.get(piece, self.UNKNOWN) for piece in self._pieces(answer)]

    def decode(self, ids: Sequence[int]) -> str:
        pieces = (self.words[token] for token in ids if token not in (self.PAD, self.START, self.STOP))
        return ("" if self.characters else " ").join(pieces).strip()

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(list(self._ids)), encoding="utf-8")

    def _pieces(self, answer: str) -> list[str]:
        return list(" ".join(answer.split())) if self.characters else answer.split()

    def _add(self, words: Iterable[str]) -> None:
        for word in words:
            if word not in self._ids:
                self._ids[word] = len(self.words)
                self.words.append(word)
