"""What pretrained text models have in common: positions that bound a question, and adapters."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field
from torch import Tensor

import zoo
from zoo_plugins.layers.lora import Rank, readapted


class AdaptableText(zoo.TextModel):
    """A text model that can train low-rank adapters, and can start from a run with another rank or none."""

    class Spec(zoo.TextModel.Spec):
        limit: int | None = Field(
            default=None, ge=1, description="Cut questions to this many tokens. By default they are read whole."
        )
        lora: Rank = None

    def weights_for(self, other: Self) -> Mapping[str, Tensor]:
        return super().weights_for(other) if self.spec.lora == other.spec.lora else readapted(self, other)
