"""What the network takes."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from zoo.parts.keyed import Keyed, from_mapping
from zoo.parts.records import Targets
from zoo.parts.regions import Regions
from zoo.parts.rows import move, to_device
from zoo.parts.tokens import Tokens


@dataclass(frozen=True, kw_only=True, eq=False)
class TextStates:
    """What a frozen text model gave: `Text.states`, `Text.pooled` and `Targets.states`."""

    states: Tensor
    pooled: Tensor
    answer: Tensor | None = None


@dataclass(frozen=True, eq=False)
class ResidentRows:
    """Some photos of those whose features stay on a GPU. They are picked out by the thread that runs the step."""

    regions: Regions
    rows: Tensor

    def moved(self, device: torch.device) -> Regions:
        return replace(self.regions.select_rows(to_device(self.rows, device)))  # a record that shares nothing


@from_mapping
@dataclass(frozen=True, kw_only=True, eq=False)
class Batch(Keyed):
    """What `Model.collate` gives. Its fields are private."""

    question: Tokens
    photos: Regions | ResidentRows | list[Any]
    """Each photo once: its cached features, or what the encoder's `preprocess` gave."""
    photo_of_row: Tensor
    """[B]; or [B,P], padded with -1, where rows are conversations or have several photos or none."""
    targets: Targets | None = None
    text: TextStates | None = None
    choices: Tensor | None = None
    """[B,C]: places in a scoring head's list, with the right choice first and -1 for padding."""

    def to(self, device: torch.device | str, non_blocking: bool = True) -> "Batch":
        return self if self.photo_of_row.device == torch.device(device) else move(self, torch.device(device))
