"""How separate parts become one of transformers' own models, for an export."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from zoo.docstrings import documented
from zoo.errors import ZooError

Layouts = Mapping[str, Mapping[str, Any]]
"""By transformers' model type, such as "llava": the values that some of a part's options must have in it."""


@documented
@dataclass(kw_only=True)
class StockModel:
    """Collects the configuration, processor and weights of a stock class, from each part in the order of a name."""

    config: Any
    """It starts with the class's defaults, and its `model_type` is the layout."""
    processor: dict[str, Any] = field(default_factory=dict)
    """The arguments of the class's processor."""
    weights: dict[str, nn.Module | Tensor] = field(default_factory=dict)
    """Modules and tensors by their names in the class. A later entry replaces what an earlier one gave that name."""
    matrix: Tensor
    """[D,N]. The regions that the connector learnt from are `matrix @ x + offset`, where the class's tower gives x."""
    offset: Tensor
    """[D]"""


class MisfitError(ZooError):
    """Says why a part does not fit a stock class, as the end of a sentence, and which `options` of `slot` would."""

    def __init__(self, reason: str, slot: str, options: Mapping[str, Any]) -> None:
        super().__init__(reason)
        self.slot, self.options = slot, options
