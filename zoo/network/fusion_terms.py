"""Carrying a fusion's auxiliary losses past the head, which calls the fusion as often as it likes."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from zoo.parts.fusion import Fusion
from zoo.parts.records import Fused, Loss, Text


@dataclass(frozen=True)
class FusionTerms:
    """Stands in for the fusion in a `Context`, and notes each term with the rows of the batch that it is for."""

    fusion: Fusion
    rows: Tensor
    noted: list[tuple[str, Tensor, Tensor]]

    def __call__(self, queries: Tensor, text: Text) -> Fused:
        fused: Fused = self.fusion(queries, text)
        self.noted.extend((name, self.rows, values) for name, values in fused.terms.items())
        return fused

    def select_rows(self, rows: Tensor) -> "FusionTerms":
        return replace(self, rows=self.rows[rows])

    def added_to(self, loss: Loss) -> Loss:
        """A row that was fused several times gets each term's mean."""
        for name in dict.fromkeys(note[0] for note in self.noted):
            rows, values = map(torch.cat, zip(*(note[1:] for note in self.noted if note[0] == name), strict=True))
            zeros = values.new_zeros(len(self.rows))
            loss = loss.plus(name, zeros.scatter_reduce(0, rows, values, "mean", include_self=False))
        return loss
