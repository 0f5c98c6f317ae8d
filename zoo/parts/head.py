"""The fourth slot: a loss in training, and scores or next-token logits when asked."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from torch import Tensor

from zoo.parts.answer_list import AnswerList
from zoo.parts.part import Part
from zoo.parts.records import Context, Loss, Step, Targets
from zoo.parts.tokenizer import Tokenizer


class AnswerHead(Part):
    """Chooses what to fuse, and owns the answer vocabulary. Derive from `ScoringHead` or `GenerativeHead`."""

    kind = "head"

    @abstractmethod
    def loss(self, context: Context, targets: Targets) -> Loss:
        """Return the training loss of each row."""


class ScoringHead(AnswerHead):
    """Picks from a closed list of answers."""

    answers: AnswerList

    @abstractmethod
    def scores(self, context: Context) -> Tensor:
        """Return the log-probability [B,A] of each answer in `answers`."""

    def save(self, folder: Path) -> None:
        """Write the answer list into `folder`."""
        self.answers.save(folder)


class GenerativeHead(AnswerHead):
    """Writes the answer token by token. The core's decoder does the search."""

    tokenizer: Tokenizer

    @abstractmethod
    def start(self, context: Context) -> Step:
        """Begin an answer: return the first token's logits, and the state for `step`."""

    @abstractmethod
    def step(self, state: Any, ids: Tensor) -> Step:
        """Read the tokens `ids` [B] after `state`, and return the next token's logits with a new state."""

    def save(self, folder: Path) -> None:
        """Write the tokenizer into `folder`, unless the head writes with the text model's."""
        if self.wiring.continuation is None:
            self.tokenizer.save(folder)
