"""The fourth slot: a loss in training, and scores or next-token logits when asked."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from torch import Tensor

from zoo.docstrings import documented
from zoo.parts.answer_list import AnswerList
from zoo.parts.part import Part
from zoo.parts.records import Context, Loss, Step, Targets
from zoo.parts.tokenizer import Tokenizer


@documented
class AnswerHead(Part):
    """Chooses what to fuse, and owns the answer vocabulary. Derive from `ScoringHead` or `GenerativeHead`.

    A head calls `context.fuse(queries)`. Training minimises the sum of its `Loss`'s `totals` over the sum of its
    `counts`. The core does greedy search, beams, ranking and confidence.
    """

    kind = "head"

    @abstractmethod
    def loss(self, context: Context, targets: Targets) -> Loss:
        """Return the training loss of each row."""


@documented
class ScoringHead(AnswerHead):
    """Picks from a closed list of answers.

    Set `answers`, and write `scores` and `loss`. Its `Targets` hold `votes` and `references`.
    """

    answers: AnswerList
    """Its list. Make it as `AnswerList(wiring.folder)`, and grow it in `prepare`."""

    @abstractmethod
    def scores(self, context: Context) -> Tensor:
        """Return the log-probability [B,A] of each answer in `answers`."""

    def save(self, folder: Path) -> None:
        """Write the answer list into `folder`."""
        self.answers.save(folder)


@documented
class GenerativeHead(AnswerHead):
    """Writes the answer token by token. The core's decoder does the search.

    Set `tokenizer`, and write `start`, `step` and `loss`. Its `Targets` hold `tokens`, and with a continuation
    `states`. In eval mode, its loss on an answer must be the negative log-likelihood that its steps give.
    """

    tokenizer: Tokenizer
    """Its own, or that of `wiring.continuation`."""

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
