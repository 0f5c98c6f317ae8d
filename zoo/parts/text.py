"""The second slot: from a question to states, and on past it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.docstrings import documented
from zoo.parts.part import Part
from zoo.parts.records import Text, Wants
from zoo.parts.regions import Regions
from zoo.parts.tokenizer import Tokenizer
from zoo.parts.tokens import Tokens


@documented
class TextModel(Part):
    """Reads the question, and the regions if it can. It owns its tokenizer.

    Set `tokenizer` and `width`, and write `forward`. Nothing in its `Text` may depend on the answer, or on its length.
    """

    kind = "text"

    class Spec(Part.Spec):
        standardise: bool = Field(default=False, description="Standardise the pooled vector on the training data.")

    tokenizer: Tokenizer
    """A `WordTokenizer`, which learns the data's own words, or any other `Tokenizer`."""
    width: int
    """H, the width of a token's state."""
    pooled_width: int | None = None
    """P, where it differs from H."""
    region_width: int | None = None
    """The width of the regions that it passes on, where it rewrites them."""
    token_width: int = 0
    """The width of its input embeddings, where it takes a connector's tokens."""
    depth: int = 0
    """How many layers it can return."""
    paired: bool = False
    """Whether it has recognised the image encoder as the one that it was pretrained with."""

    @abstractmethod
    def forward(self, question: Tokens, regions: Regions, wants: Wants) -> Text:
        """Encode a batch of questions, given each row's regions. `wants` names the optional outputs to fill in."""

    def save(self, folder: Path) -> None:
        """Write the tokenizer into `folder`."""
        self.tokenizer.save(folder)


@documented
class Continuation(TextModel, ABC):
    """Extends a text model to read on past the question. Declare it with `Traits(continues=True)`.

    A state is anything that `select_rows` can pick rows from. Each is used once, so it may change in place.
    """

    @abstractmethod
    def begin(self, text: Text) -> tuple[Tensor, Any]:
        """Return the vector [B,H] that predicts the answer's first token, and a state. Leave `text` unchanged."""

    @abstractmethod
    def extend(self, state: Any, ids: Tensor) -> tuple[Tensor, Any]:
        """Read answer tokens [B,N]. Gives the vectors [B,N,H] that predict the token after each, and a state."""

    def output_layer(self) -> nn.Linear | None:
        """Return the model's own layer from those vectors to logits (its LM head), or None.

        Unless it is tied, freeze it or leave it out where `wiring.continued` is false.
        """
        return None

    def final_logits(self, logits: Tensor) -> Tensor:
        """Return the logits unchanged. Override it where the model scales or caps them."""
        return logits

    def teach(self, question: Tokens, answer: Tokens, regions: Regions, wants: Wants) -> tuple[Text, Tensor]:
        """Run teacher forcing: return the `Text`, and the vector [B,N,H] before each answer token.

        Override it only for speed.
        """
        text = self(question, regions, replace(wants, cache=True))
        first, state = self.begin(text)
        states = first[:, None]
        if answer.ids.shape[1] > 1:
            states = torch.cat([states, self.extend(state, answer.ids[:, :-1])[0]], dim=1)
        return replace(text, cache=None), states
