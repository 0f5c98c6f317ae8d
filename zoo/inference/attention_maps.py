"""Attention maps: where a model looked, word by word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from zoo.data.examples import Example
from zoo.docstrings import documented
from zoo.inference.decoding import Hypothesis
from zoo.inputs.collator import Collator
from zoo.network.network import Network
from zoo.parts.head import GenerativeHead
from zoo.parts.photo import Photo
from zoo.parts.records import Context

Map = tuple[str, str, Tensor]  # label, role, weights [R]


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Attention:
    """Where the model looked: one map over the regions for each label."""

    photos: tuple[Photo, ...]
    labels: tuple[str, ...]
    """The question's words and then the answer's, or glimpses where the model attends once for the whole."""
    roles: tuple[str, ...]
    """For each label: "question", "answer" or "glimpse"."""
    weights: np.ndarray
    """[labels, R]; each row sums to one."""
    boxes: np.ndarray
    """[R,4]: left, top, right and bottom, in 0..1 of the upright photo."""
    grid: tuple[int, int] | None
    """Rows and columns, if the last regions are the cells of a grid."""
    note: str = ""
    """What the fusion says of its work, such as the modules that it chose."""
    photo_index: np.ndarray
    """[R]: which of `photos` each region is from."""

    @property
    def photo(self) -> Photo:
        """Return the first of the photos."""
        return self.photos[0]


class AttentionMaps:
    """One batch's attention over the photo."""

    def __init__(self, network: Network, context: Context, collator: Collator) -> None:
        self.network, self.regions, self.collator = network, context.text.regions, collator
        text, by_word = context.text, network.blueprint.head.traits.queries == "states"
        fused = context.fuse(text.states if by_word else text.pooled[:, None])
        self.notes = fused.notes
        self.words, self.glimpses = text.attention, None  # [B,T,R] and [B,G,R]
        if fused.attention is not None and not by_word:
            self.glimpses = fused.attention[:, 0]
        elif fused.attention is not None and self.words is None:
            self.words = fused.attention.mean(2)

    def attention(self, row: int, asked: Example, answer: Hypothesis | None) -> Attention | None:
        maps: list[Map] = []
        if self.words is not None:
            maps += _by_word(*self.collator.words(asked), list(self.words[row]), "question")
        if self.glimpses is not None:
            maps += [(f"glimpse {n}", "glimpse", weights) for n, weights in enumerate(self.glimpses[row], 1)]
        if answer is not None and answer.attention is not None and isinstance(self.network.head, GenerativeHead):
            decode = self.network.head.tokenizer.decode
            ends = [len(decode(answer.ids[:count])) for count in range(len(answer.ids) + 1)]
            maps += _by_word(decode(answer.ids), list(pairwise(ends)), list(answer.attention), "answer")
        if not maps or not asked.photos or self.network.blueprint.image.traits.blind:
            return None
        labels, roles, weights = zip(*maps, strict=True)
        real, index = self.regions.mask[row], self.regions.photo_index
        places = np.zeros(int(real.sum()), int) if index is None else index[row][real].cpu().numpy()
        return Attention(
            photos=asked.photos,
            photo_index=np.array(self.collator.photo_order(asked))[places],
            labels=labels,
            roles=roles,
            weights=torch.stack([each.float() for each in weights])[:, real].cpu().numpy(),
            boxes=self.regions.boxes[row][real].float().cpu().numpy(),
            grid=self.regions.grid,
            note=self.notes[row] if self.notes else "",
        )


def _by_word(text: str, offsets: Sequence[tuple[int, int]], weights: Sequence[Tensor], role: str) -> list[Map]:
    """Return each word's attention map: the mean over the tokens that cover it."""
    maps = []
    for word in re.finditer(r"\S+", text):
        tokens = [
            each
            for (start, end), each in zip(offsets, weights, strict=False)
            if max(start, word.start()) < min(end, word.end())
        ]
        if tokens:
            maps.append((word[0], role, torch.stack(tokens).float().mean(0)))
    return maps
