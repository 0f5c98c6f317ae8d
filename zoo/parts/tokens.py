"""A batch of token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from zoo.parts.rows import to_device


@dataclass(frozen=True, kw_only=True, eq=False)
class Tokens:
    """Rows of ids, padded on the right. Only the mask tells padding apart: its id is arbitrary."""

    ids: Tensor
    """[B,T]"""
    mask: Tensor
    """[B,T], true where real."""

    @classmethod
    def pad(cls, rows: Sequence[Sequence[int]]) -> "Tokens":
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = [token for row in rows for token in row]
        return cls(ids=torch.from_numpy(ids), mask=torch.from_numpy(mask))

    @cached_property
    def lengths(self) -> list[int]:
        return self.mask.sum(1).tolist()

    @property
    def rows(self) -> Tensor:
        """[M]: the row of each real token."""
        return self._places // self.mask.shape[1]

    def real(self, values: Tensor) -> Tensor:
        """[B,T,...] to [M,...]: the values at the real tokens."""
        return values.flatten(0, 1).index_select(0, self._places)

    def moved(self, device: torch.device) -> "Tokens":
        moved = Tokens(ids=to_device(self.ids, device), mask=to_device(self.mask, device))
        # Counted while still on the CPU: asking a GPU for them would stall the training step.
        vars(moved).update(lengths=self.lengths, _places=to_device(self._places, device))
        return moved

    @cached_property
    def _places(self) -> Tensor:
        return self.mask.flatten().nonzero().squeeze(1)
