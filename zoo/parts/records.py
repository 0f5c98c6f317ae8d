"""What text models, fusions and heads exchange.

Shapes, here and everywhere: B rows, R regions of width D, T question tokens of width H, Q queries of
width W, G glimpses, F the fused width, N answer tokens, M real tokens in a batch, V a vocabulary's size,
A a classifier's answers.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from zoo.docstrings import documented
from zoo.parts.keyed import Keyed, from_mapping
from zoo.parts.regions import Regions
from zoo.parts.tokens import Tokens


@documented
@dataclass(frozen=True, kw_only=True)
class Wants:
    """Names the optional outputs that a text model is asked for. A model that has none ignores it."""

    layers: int = 0
    """How many of the last layers to return."""
    attention: bool = False
    """Whether to fill in `Text.attention`."""
    cache: bool = False
    """Whether to fill in `Text.cache`, since `Continuation.begin` will follow."""


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Memory:
    """Holds one layer's hidden states. They may be longer than the question, as when they include the regions."""

    states: Tensor
    """[B,S,H]"""
    mask: Tensor
    """[B,S]"""


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Text:
    """Holds a text model's output for a batch of questions. Nothing in it depends on the answer, or on its length."""

    states: Tensor
    """[B,T,H], one for each token of the question."""
    mask: Tensor
    """[B,T], the question's own mask."""
    pooled: Tensor
    """[B,P], one vector for the whole question."""
    regions: Regions
    """The regions that the model was handed, or its rewriting of them, one for one."""
    layers: tuple[Memory, ...] = ()
    """The last layers, lowest first."""
    attention: Tensor | None = None
    """[B,T,R]: where each token looked; sums to one over the real regions."""
    cache: Any = None
    """Whatever the model's own `Continuation.begin` needs."""
    encoded: Any = None
    """What the fusion's own `encode` made of this record."""


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Fused:
    """Holds a fusion's output: a state for each query, and any attention over the regions."""

    states: Tensor
    """[B,Q,F]. They carry the query's content too: a head may read nothing else."""
    attention: Tensor | None = None
    """[B,Q,G,R]; sums to one over the real regions."""
    notes: tuple[str, ...] = ()
    """For each row, a line for people on how its first query was handled. Read only when attention is."""
    terms: Mapping[str, Tensor] = field(default_factory=dict)
    """Auxiliary losses by name, each [B] and already weighted. They are added to the mean loss."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Context:
    """Holds a head's inputs: the question's tokens, the text model's output and the fusion."""

    question: Tokens
    text: Text
    fusion: Callable[[Tensor, Text], Fused]

    def fuse(self, queries: Tensor) -> Fused:
        """Fuse queries [B,Q,W] with the photo."""
        return self.fusion(queries, self.text)


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Targets:
    """Holds the right answers of a batch, in the form that the head trains on."""

    votes: Tensor | None = None
    """For a scoring head, [B,A]: how many references give each answer of its list."""
    references: Tensor | None = None
    """For a scoring head, [B]: how many references there are, in its list or not."""
    tokens: Tokens | None = None
    """For a generative head, [B,N]: the answer, and then the stop token."""
    states: Tensor | None = None
    """For a head that needs a continuation, [B,N,H]: the text model's state just before each token."""


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Step:
    """Holds the output of one decoding step of a generative head."""

    logits: Tensor
    """[B,V], for the next token."""
    state: Any
    """Handed to the next step, once, so it may change in place. It is anything that `select_rows` can pick beams from:
    a nest of tuples, lists, dicts and dataclasses whose tensors have the batch first, or an object with a
    `select_rows(rows)` method."""
    attention: Tensor | None = None
    """[B,R]: where this step looked, if the head attends."""


@documented
@from_mapping
@dataclass(frozen=True, kw_only=True, eq=False)
class Loss(Keyed):
    """Holds a batch's loss row by row, so that batches add up exactly and a bad row can be named."""

    totals: Tensor
    """[B]: each row's summed loss."""
    counts: Tensor
    """[B]: how many predictions each sum covers, such as the answer's tokens."""
    terms: Mapping[str, Tensor] = field(default_factory=dict)
    """Named shares of `totals`, each [B], which training logs as `loss/NAME`."""

    @property
    def loss(self) -> Tensor:
        """Return the mean over all predictions, to call `backward` on."""
        return self.totals.sum() / self.counts.sum()

    def plus(self, name: str, values: Tensor) -> "Loss":
        """Return this loss with the auxiliary `values` [B] added to each prediction of a row, and logged as `name`."""
        share = values * self.counts
        return self + Loss(totals=share, counts=torch.zeros_like(self.counts), terms={name: share})

    def __add__(self, other: "Loss") -> "Loss":
        terms = {**self.terms, **{name: self.terms.get(name, 0) + each for name, each in other.terms.items()}}
        return Loss(totals=self.totals + other.totals, counts=self.counts + other.counts, terms=terms)

    def __iter__(self) -> Iterator[str]:
        return iter(("loss", *super().__iter__()))

    def __getitem__(self, key: Any) -> Any:
        # transformers' Trainer reads an output that is no dict as the tuple (loss, *logits).
        return super().__getitem__(key) if isinstance(key, str) else (self.loss,)[key]
