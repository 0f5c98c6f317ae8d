"""Dropout for a CPU. torch draws its masks there one value at a time, about four times as slowly."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16  # each value draws 16 bits, so a rate is rounded to one of these
_FEWEST_VALUES = 2**14


@contextmanager
def quick_dropout(model: nn.Module) -> Iterator[None]:
    """Covers the model's `nn.Dropout` layers. It must span the gradient too, which may run a layer again."""
    layers = [each for each in model.modules() if type(each) is nn.Dropout and "forward" not in vars(each)]
    for layer in layers:
        vars(layer)["forward"] = partial(_drop, layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def _drop(layer: nn.Dropout, values: Tensor) -> Tensor:
    dropped, count = round(layer.p * _LEVELS), values.numel()
    suits = values.is_cpu and not values.is_nested and count >= _FEWEST_VALUES and 0 < dropped < _LEVELS
    if not (layer.training and suits) or layer.inplace:
        return nn.Dropout.forward(layer, values)
    # Seeded from torch, so that resuming and checkpointing draw the same mask again.
    bits = np.random.PCG64(int(torch.randint(2**62, ()))).random_raw(-(-count // 4)).view(np.uint16)
    kept = torch.from_numpy((bits[:count] >= dropped).view(np.uint8)).view(values.shape)
    return values * kept.to(values.dtype).mul_(_LEVELS / (_LEVELS - dropped))
