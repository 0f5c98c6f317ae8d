"""The first slot: from photos to regions."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from zoo.docstrings import documented
from zoo.parts.part import Part
from zoo.parts.photo import Photo
from zoo.parts.regions import Regions


@documented
class ImageEncoder(Part):
    """Turns photos into `Regions`, and owns its preprocessing.

    Set `width`, and write `preprocess` and `forward`. An encoder is frozen by default, and its features are then cached
    in half precision. One without pretrained weights should redeclare `frozen` with a default of false.
    """

    kind = "image"

    class Spec(Part.Spec):
        frozen: bool = Field(default=True, description="Keep the weights fixed, and cache each photo's features.")
        standardise: bool = Field(default=False, description="Standardise the features on the training data.")

    width: int
    """D, the width of a region."""
    source: str = ""
    """What the features come from, for text models that were pretrained on one detector's."""
    lossless: bool = False
    """Cache the features as they are, rather than in half precision."""

    def check(self, photo: Photo) -> None:
        """Raise `ZooError` if this photo cannot be used. Called for every photo before training starts."""
        if self.traits_of(self.spec).needs_pixels:
            photo.check()

    @abstractmethod
    def preprocess(self, photo: Photo) -> Any:
        """Turn one photo into a CPU tensor, or a tuple or dict of them. It runs in threads, and uses no weights."""

    def abridge(self, inputs: Any) -> Any:
        """Cut down what `preprocess` made of the test picture, which each process encodes to check its cache."""
        return inputs

    @abstractmethod
    def forward(self, inputs: Sequence[Any]) -> Regions:
        """Encode what `preprocess` gave, which is now on this part's device."""
