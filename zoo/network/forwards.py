"""Running some layers by another function for a while."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import nn


@contextmanager
def replacing_forward(layers: Iterable[nn.Module], forward: Callable[..., Any]) -> Iterator[None]:
    """A layer whose `forward` someone else has replaced is left alone."""
    plain = [layer for layer in layers if "forward" not in vars(layer)]
    for layer in plain:
        vars(layer)["forward"] = partial(forward, layer)
    try:
        yield
    finally:
        for layer in plain:
            vars(layer).pop("forward", None)
