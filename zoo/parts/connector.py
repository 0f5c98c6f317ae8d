"""Early fusion: from a photo's regions to tokens that the text model reads."""

from abc import abstractmethod

from torch import Tensor

from zoo.docstrings import documented
from zoo.parts.fusion import Fusion
from zoo.parts.part import Traits, Wiring
from zoo.parts.records import Fused, Text
from zoo.parts.regions import Regions
from zoo.parts.spec import Spec


@documented
class Connector(Fusion):
    """A fusion that turns regions into input embeddings for the text model, as a VLM's projector does.

    The core calls `connect` before the text model, once for each photo. The head's queries pass through unchanged.
    The text model and the head see the tokens as the regions. Write only `connect`.
    """

    traits = Traits(connects=True)

    def __init__(self, spec: Spec, wiring: Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = wiring.query_width

    @abstractmethod
    def connect(self, regions: Regions) -> Regions:
        """Return any number of tokens of width `wiring.token_width` for each photo, each with the box it shows.

        The regions have width `wiring.region_width`. Give the tokens a `grid` if they form one, so that attention can
        be drawn.
        """

    def forward(self, queries: Tensor, text: Text) -> Fused:
        """Return the queries, since the text model has already read the photo."""
        return Fused(states=queries)
