"""What `zoo info` says about a name."""

from typing import Any

from torch import nn

from zoo.model.building import outline
from zoo.network.ensemble import parts_of_terms
from zoo.parts.quantised import count_parameters


def sizes(module: nn.Module) -> dict[str, int]:
    return {
        "parameters": count_parameters(module),
        "trainable": sum(weight.numel() for weight in module.parameters() if weight.requires_grad),
    }


def describe(name: str, *, tiny: bool = False) -> dict[str, Any]:
    model = outline(name, tiny=tiny)
    parts = [
        {
            "kind": kind,
            "name": choice.entry.name,
            "plugin": choice.entry.plugin,
            "summary": choice.entry.summary,
            "width": getattr(part, "width", None),
            **sizes(part),
            "options": {
                key: {"value": value, "description": choice.part_class.Spec.model_fields[key].description or ""}
                for key, value in part.spec.model_dump(mode="json").items()
            },
        }
        for slot, (kind, whole) in zip(model.blueprint, model.parts.items(), strict=True)
        for choice, part in zip(slot.members, parts_of_terms(whole), strict=False)
    ]
    recipe = model.blueprint.recipe
    about = recipe.model_dump(include={"source", "training", "score", "departures"}) if recipe else None
    return {"name": model.name, **sizes(model), "parts": parts, "recipe": about}
