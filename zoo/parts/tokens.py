"""A batch of token ids."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.docstrings import documented
from zoo.parts.rows import to_device


@documented
@dataclass(frozen=True, kw_only=True, eq=False)
class Tokens:
    """Holds rows of token ids, padded on the right. Only the mask tells padding apart: its id is arbitrary."""

    ids: Tensor
    """[B,T]"""
    mask: Tensor
    """[B,T], true where real."""
    slots: Tensor | None = None
    """[B,P]: each row's `Encoded.slots`, where the rows are conversations with photos among their tokens."""

    # Counted on the host, since asking a GPU would stall the step. Not arguments, so `dataclasses.replace` drops them.
    _lengths: list[int] | None = field(default=None, init=False, repr=False)
    _places: Tensor | None = field(default=None, init=False, repr=False)
    _longest: int | None = field(default=None, init=False, repr=False)

    @classmethod
    def pad(cls, rows: Sequence[Sequence[int]]) -> "Tokens":
        """Batch rows of ids of any lengths, on the CPU."""
        lengths = list(map(len, rows))
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        ids, places = np.zeros(mask.shape, dtype=np.int64), np.flatnonzero(mask)
        ids[mask] = np.fromiter(chain.from_iterable(rows), np.int64, len(places))
        tokens = cls(ids=torch.from_numpy(ids), mask=torch.from_numpy(mask))
        return tokens._knowing(_lengths=lengths, _places=torch.from_numpy(places))

    @property
    def lengths(self) -> list[int]:
        """Return each row's number of real tokens. A part that declares `Traits(static=True)` must not use it."""
        return self.mask.sum(1).tolist() if self._lengths is None else self._lengths

    @property
    def static(self) -> bool:
        """Say whether the batch has a fixed shape. `real` and `rows` then end with padding, to keep M fixed."""
        return self._longest is not None

    @property
    def rows(self) -> Tensor:
        """Return the row [M] of each real token."""
        return self._real_places() // self.mask.shape[1]

    def real(self, values: Tensor) -> Tensor:
        """Drop the padding from values [B,T,...], and return those [M,...] at the real tokens."""
        return values.flatten(0, 1).index_select(0, self._real_places())

    def longest_with(self, other: "Tokens") -> int:
        """Return the most tokens that one row has here and in `other` together; if `static`, an upper bound."""
        return self._longest or max(own + more for own, more in zip(self.lengths, other.lengths, strict=True))

    def bucketed(self, width: int, count: int, longest: int) -> "Tokens":
        """Return a `static` copy, padded to `width` columns.

        Its `real` gives `count` values, and its `longest_with` gives `longest`.
        """
        ids, mask = (F.pad(each, (0, width - each.shape[1])) for each in (self.ids, self.mask))
        places = (~mask).flatten().byte().argsort(stable=True)[:count].clone()
        return Tokens(ids=ids, mask=mask)._knowing(_places=places, _longest=longest)

    def moved(self, device: torch.device) -> "Tokens":
        """Return a copy on `device` that keeps the lengths already counted on the host."""
        slots = None if self.slots is None else to_device(self.slots, device)
        moved = Tokens(ids=to_device(self.ids, device), mask=to_device(self.mask, device), slots=slots)
        lengths = None if self.static else self.lengths
        return moved._knowing(_lengths=lengths, _places=to_device(self._real_places(), device), _longest=self._longest)

    def _real_places(self) -> Tensor:
        return self.mask.flatten().nonzero().squeeze(1) if self._places is None else self._places

    def _knowing(self, **counts: Any) -> "Tokens":
        vars(self).update(counts)
        return self
