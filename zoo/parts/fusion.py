"""The third slot: where queries meet the photo."""

from abc import abstractmethod

from torch import Tensor

from zoo.parts.part import Part, Traits
from zoo.parts.records import Fused, Text


class Fusion(Part):
    """Combines each query with the regions. The result for one query never depends on another."""

    kind = "fusion"
    traits = Traits(reads_regions=True)

    width: int
    """F, the width of a fused state."""

    @abstractmethod
    def forward(self, queries: Tensor, text: Text) -> Fused:
        """Fuse queries [B,Q,W]. The regions are `text.regions`."""
