"""Putting models that were trained apart together as one ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from zoo.model.building import build
from zoo.model.model import Model
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice


class Encoders:
    """Keeps one of each frozen encoder for all the members. With random weights, theirs would differ by seed."""

    def __init__(self) -> None:
        self.images: dict[str, Any] = {}
        self.text: Any = None

    def shared_with(self, model: Model) -> Model:
        model.image, model.features = self.images.setdefault(str(model.blueprint.image), (model.image, model.features))
        model.text = self.text = self.text or model.text
        return model


@dataclass(frozen=True, kw_only=True)
class Member:
    """Holds what an ensemble needs of a model."""

    blueprint: Blueprint
    image: Any
    text: Any
    fusion: Any
    head: Any
    region_standardiser: Any
    pooled_standardiser: Any

    @classmethod
    def of(cls, model: Model) -> "Member":
        return cls(**{name: getattr(model, name) for name in cls.__dataclass_fields__})


def average(members: Sequence[Member], *, tiny: bool, device: torch.device) -> Model:
    """Return one model whose probabilities are the mean of the members'. They have learnt from the same rows."""
    kinds: dict[str, list[Member]] = {}
    for member in members:
        kinds.setdefault(member.blueprint.name, []).append(member)
    seeing = {str(each.blueprint.image): each for each in members if not each.blueprint.image.traits.blind}
    towers = list(seeing.values()) or [members[0]]

    def placed(kind: list[Member]) -> Choice:
        image = str(kind[0].blueprint.image)
        tower = 0 if seeing and image not in seeing else list(seeing).index(image) + 1 if towers[1:] else None
        return kind[0].blueprint.fusion.placed(copies=len(kind), tower=tower)

    heads = [kind[0].blueprint.head for kind in kinds.values()]
    slots = (
        Choice.joining([each.blueprint.image for each in towers]),
        members[0].blueprint.text,
        Choice.joining([one for kind in kinds.values() for one in placed(kind).members]),
        Choice.joining(heads if len(set(map(str, heads))) > 1 else heads[:1]),
    )
    model: Any = build("+".join(slot.qualified for slot in slots), tiny=tiny, device=device)
    for place, member in enumerate(member for kind in kinds.values() for member in kind):
        model.fusion.members[place], model.head.members[place] = member.fusion, member.head
    if towers[1:]:
        model.image.towers = nn.ModuleList(each.image for each in towers)
    else:
        model.image = towers[0].image
    model.text, model.pooled_standardiser = members[0].text, members[0].pooled_standardiser
    if model.region_standardiser is not None:
        states = [each.region_standardiser.state_dict() for each in towers]
        model.region_standardiser.load_state_dict(
            {name: torch.cat([each[name] for each in states]) if one.dim() else one for name, one in states[0].items()}
        )
    model.trained = True
    return model.eval()
