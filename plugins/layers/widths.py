"""Joining a paper's layers to parts of other widths than the paper's."""

from torch import nn


def adapter(given: int, wanted: int) -> nn.Module:
    """A linear map from one width to another; nothing where they agree, as they do in the paper."""
    return nn.Identity() if given == wanted else nn.Linear(given, wanted)
