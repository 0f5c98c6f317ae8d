"""The third slot: where queries meet the photo."""

from abc import abstractmethod
from typing import Any

from torch import Tensor

from zoo.docstrings import documented
from zoo.parts.part import Part, Traits
from zoo.parts.records import Fused, Text


@documented
class Fusion(Part):
    """Combines each query with the regions. The result for one query never depends on another.

    Set `width`, and write `forward`. Queries may be the positions of an answer, which is why none may see another.
    """

    kind = "fusion"
    traits = Traits(reads_regions=True)

    width: int
    """F, the width of a fused state."""

    def encode(self, text: Text) -> Any:
        """Do the work that no query changes, and return it as a nest of tensors with the batch first.

        It is done once for each question, and comes back as `text.encoded`.
        """
        return None

    @abstractmethod
    def forward(self, queries: Tensor, text: Text) -> Fused:
        """Fuse queries [B,Q,W]. The regions are `text.regions`."""
