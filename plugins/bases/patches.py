"""What the built-in connectors have in common."""

from dataclasses import replace

from pydantic import Field

import zoo


class PatchConnector(zoo.Connector):
    """Reads a tower's patches, and its global token only when asked, as the papers' connectors do."""

    class Spec(zoo.Connector.Spec):
        whole: bool = Field(default=False, description="Read the tower's global token too, where it has one.")

    def patches(self, regions: zoo.Regions) -> zoo.Regions:
        """Return the regions to read, with zeros for padding."""
        first = 0 if self.spec.whole else regions.global_tokens
        features = regions.features.masked_fill(~regions.mask[..., None], 0)
        return replace(
            regions, features=features[:, first:], mask=regions.mask[:, first:], boxes=regions.boxes[:, first:]
        )
