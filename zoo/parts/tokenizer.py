"""The interface between text and token ids."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from zoo.docstrings import documented


@documented
@dataclass(frozen=True, kw_only=True)
class Encoded:
    """Holds one tokenised question, with any special tokens that its model puts around it."""

    ids: Sequence[int]
    offsets: Sequence[tuple[int, int]]
    """The characters of the question that each token covers; an empty span for a special token."""
    cut: bool = False
    """Whether the question lost its end to a `limit` that the user set."""
    slots: Sequence[int] = ()
    """From `encode_turns`: how many of the ids come before each photo, in the order in which the turns show them."""


@documented
class Turn(NamedTuple):
    """Holds one message of a conversation."""

    role: Literal["user", "assistant"]
    content: tuple[str | int, ...]
    """Texts, and among them the indices of photos if the text model reads those."""

    @property
    def text(self) -> str:
        """Return its texts as one."""
        return "".join(each for each in self.content if isinstance(each, str))


@documented
class Tokenizer(ABC):
    """Converts between text and token ids: questions for a text model, and answers for a generative head.

    `len(tokenizer)` is V, the size of its vocabulary. For an export to ONNX, `save` must write a `tokenizer.json`,
    unless it is a `WordTokenizer`.
    """

    stops: tuple[int, ...] = ()
    """Tokens that end an answer. Training teaches the first."""
    question_limit: int | None = None
    """The most tokens that `encode_question` gives, where the model's positions set a limit."""
    answer_limit: int | None = None
    """The most tokens that any answer may have with its stop. `answer_room` gives it for one question."""
    chat: bool = False
    """Whether it puts questions to an instruction-tuned model, which is then shown choices with letters."""
    takes_turns: bool = False
    """Whether it has `encode_turns`. Otherwise `encode_question` gets the question and its history as one text."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode_question(self, question: str) -> Encoded:
        """Tokenise a question into at least one token. Raise `ZooError` if the model has too few positions for it."""

    @abstractmethod
    def encode_answer(self, answer: str) -> list[int]:
        """Return the answer's token ids, without a stop token."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str:
        """Turn an answer's token ids back into text, as the inverse of `encode_answer`."""

    def encode_turns(self, turns: Sequence[Turn]) -> Encoded:
        """Tokenise a conversation that ends with a user's turn. The offsets are into that turn's `text`.

        Where photos stand among the texts, fill in `Encoded.slots`. The text model gets them as `question.slots`.
        """
        raise NotImplementedError

    def answer_room(self, question_tokens: int) -> int | None:
        """Return the most tokens, stop included, that can answer a question of this length; None if unlimited."""
        return self.answer_limit

    def question_ids(self, questions: Sequence[str]) -> Iterable[tuple[Sequence[int], bool]]:
        """Return the `ids` and `cut` that `encode_question` gives for each question. Override it only for speed."""
        return ((each.ids, each.cut) for each in map(self.encode_question, questions))

    def decode_many(self, answers: Sequence[Sequence[int]]) -> list[str]:
        """Decode several answers, each distinct one only once."""
        texts = {ids: self.decode(ids) for ids in set(map(tuple, answers))}
        return [texts[tuple(ids)] for ids in answers]

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what is needed to rebuild this tokenizer offline."""
