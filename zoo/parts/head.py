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
        """The training loss of each row."""


class ScoringHead(AnswerHead):
    """Picks from a closed list of answers."""

    answers: AnswerList

    @abstractmethod
    def scores(self, context: Context) -> Tensor:
        """[B,A]: the log-probability of each answer."""

    def save(self, folder: Path) -> None:
        self.answers.save(folder)


class GenerativeHead(AnswerHead):
    """Writes the answer token by token. The core's decoder does the search."""

    tokenizer: Tokenizer

    @abstractmethod
    def start(self, context: Context) -> Step:
        """The logits of the first token."""

    @abstractmethod
    def step(self, state: Any, ids: Tensor) -> Step:
        """The logits of the token that follows `ids` [B]."""

    def save(self, folder: Path) -> None:
        if self.wiring.continuation is None:
            self.tokenizer.save(folder)
