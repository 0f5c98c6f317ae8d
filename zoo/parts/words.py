"""A tokenizer whose vocabulary comes from the training data."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

import regex
from pydantic import BaseModel

import zoo.migrations as migrations
from zoo.parts.tokenizer import Encoded, Tokenizer

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}\p{{N}}_])+"
_TOKENS = (
    r"\d+(?:[.,:]\d+)+|(?<!\w)\.\d+",  # 1.5, 3:30, .5
    rf"{_LETTERS}(?:['’\u200c\u200d]{_LETTERS})*",
    r"(?<!\w)-|-(?!\p{L})",  # a minus sign, but no hyphen
    r"[^-\s\p{Terminal_Punctuation}\p{Quotation_Mark}\p{C}¿¡]\p{M}*",  # a symbol, or a character of an unspaced script
)
# A vocabulary is bound to the rule that it was gathered by.
WORD_PATTERNS: dict[str, Any] = {"alphanumeric": re.compile(r"\w+(?:'\w+)*"), "words": regex.compile("|".join(_TOKENS))}
_FILE = "words.json"


class _Vocabulary(BaseModel):
    split: Literal["alphanumeric", "words"]
    words: list[str]


class WordTokenizer(Tokenizer):
    """Tokenises by words, with a vocabulary that grows from the training data.

    Questions become lower-case words and symbols; Chinese and other scripts without spaces, characters.
    Answers are split at spaces and kept as typed, so they decode exactly.
    It starts with four special tokens and no words, or with those that `save` left in `folder`.
    `limit` cuts questions to that many words, and `characters` splits answers into characters.
    """

    PAD, UNKNOWN, START, STOP = range(4)
    stops = (STOP,)

    def __init__(self, folder: Path | None = None, *, limit: int | None = None, characters: bool = False) -> None:
        self.limit = limit
        self.characters = characters
        self.words: list[str] = ["<pad>", "<unk>", "<start>", "<stop>"]
        self._ids: dict[str, int] = {}
        self.split = "words"
        if folder is not None:
            vocabulary = _Vocabulary.model_validate(migrations.vocabulary(json.loads((folder / _FILE).read_bytes())))
            self.split = vocabulary.split
            self._add(vocabulary.words)

    def __len__(self) -> int:
        return len(self.words)

    def grow(self, questions: Iterable[str] = (), answers: Iterable[str] = (), *, min_count: int = 1) -> None:
        """Add the words seen at least `min_count` times. Known words keep their ids."""
        pattern = WORD_PATTERNS[self.split]
        counts = Counter(self._folded(word) for question in questions for word in pattern.findall(question))
        counts.update(piece for answer in answers for piece in self._pieces(answer))
        self._add(word for word, count in counts.most_common() if count >= min_count)

    def encode_question(self, question: str) -> Encoded:
        """Tokenise the first `limit` words of a question. A word outside the vocabulary becomes `UNKNOWN`."""
        words = list(WORD_PATTERNS[self.split].finditer(question))
        kept = words[: self.limit]
        return Encoded(
            ids=[self._ids.get(self._folded(word[0]), self.UNKNOWN) for word in kept] or [self.UNKNOWN],
            offsets=[word.span() for word in kept] or [(0, 0)],
            cut=len(kept) < len(words),
        )

    def encode_answer(self, answer: str) -> list[int]:
        """Return the ids of the answer's words, or with `characters` of its characters, without a stop token."""
        return [self._ids.get(piece, self.UNKNOWN) for piece in self._pieces(answer)]

    def decode(self, ids: Sequence[int]) -> str:
        """Join the tokens into text, leaving out padding and the start and stop tokens."""
        pieces = (self.words[token] for token in ids if token not in (self.PAD, self.START, self.STOP))
        return ("" if self.characters else " ").join(pieces).strip()

    def save(self, folder: Path) -> None:
        """Write the vocabulary into `folder`, from which `WordTokenizer(folder)` reads it back."""
        (folder / _FILE).write_text(json.dumps({"split": self.split, "words": list(self._ids)}), encoding="utf-8")

    def _folded(self, word: str) -> str:
        return word.lower() if self.split == "alphanumeric" else normalize("NFC", word.lower())

    def _pieces(self, answer: str) -> list[str]:
        return list(" ".join(answer.split())) if self.characters else answer.split()

    def _add(self, words: Iterable[str]) -> None:
        for word in words:
            if word not in self._ids:
                self._ids[word] = len(self.words)
                self.words.append(word)
