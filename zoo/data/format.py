"""The interface of a data format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from zoo.data.examples import VQA_RESULT_KEYS, Example
from zoo.data.source import Source
from zoo.docstrings import documented


@documented
class Format(ABC):
    """Turns one layout of file into examples.

    Plugins' formats are asked before the built-in ones. `zoo info NAME` prints a format's docstring.
    """

    kind: ClassVar[str] = "format"
    result_keys: tuple[str, str] = VQA_RESULT_KEYS
    """What this data set's leaderboard calls a question's id, and the predicted answer.

    An empty first name means one object, keyed by id.
    """
    metric: str = "accuracy"
    """The benchmark's own metric, whose first figure heads each report."""
    prompt: str | None = None
    """The benchmark's template for open questions, for a chat model that has none."""
    max_tokens: int | None = None
    """Where the benchmark cuts a written answer off."""

    @abstractmethod
    def recognises(self, source: Source) -> bool:
        """Say whether the file has this layout."""

    @abstractmethod
    def read(self, source: Source) -> Iterable[Example]:
        """Yield the file's questions, in order. Yield faulty rows too: the core lists their problems together.

        A `ZooWarning` raised here is repeated in every report on the data.
        """
