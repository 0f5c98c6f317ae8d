"""Bringing regions to one scale, since encoders' features differ in size a hundredfold."""

import math
from typing import Annotated

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

Rescale = Annotated[
    bool,
    Field(description="Give each region's values a mean square of one, which learns sooner. The paper does not."),
]


def unit_length(features: Tensor) -> Tensor:
    return F.normalize(features, dim=-1, eps=1e-6)


def unit_scale(features: Tensor) -> Tensor:
    return unit_length(features) * math.sqrt(features.shape[-1])
