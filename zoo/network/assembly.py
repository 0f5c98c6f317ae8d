"""Building four parts in order, each told the widths of those before it."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from zoo.errors import ZooError
from zoo.network.blueprint import Blueprint, Choice
from zoo.network.devices import is_out_of_memory
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.part import Part, Wiring


def assemble(blueprint: Blueprint, start: Callable[[Choice], Wiring]) -> list[Part]:
    """`start` says where each part's weights and files come from; the widths are added here."""

    def make(choice: Choice, widths: Mapping[str, Any]) -> Any:
        with warnings.catch_warnings():  # a layer with a vocabulary rightly starts with no rows
            warnings.filterwarnings("ignore", message="Initializing zero-element tensors")
            try:
                part = choice.part_class(choice.spec, replace(start(choice), **widths))
            except (RuntimeError, MemoryError, OverflowError, TypeError) as error:
                if not (is_out_of_memory(error) or "overflow" in f"{error!r}".lower()):
                    raise
                raise ZooError(
                    f"The {choice.entry.kind} part {choice} is too large for this machine's memory."
                ) from error
        if choice.entry.kind != "head" and not isinstance(getattr(part, "width", None), int):
            raise ZooError(f"The {choice.entry.kind} part {choice} must set self.width in its __init__.")
        return part.requires_grad_(False) if part.frozen else part

    # A frozen encoder with random weights is the same under every seed, so its features are cached once.
    with torch.random.fork_rng(devices=[]):
        if blueprint.image.spec.frozen:
            torch.default_generator.manual_seed(0)
        image = make(blueprint.image, {})
    needs = blueprint.head.traits
    widths: dict[str, Any] = {
        "region_width": image.width,
        "region_source": image.source,
        "continued": needs.needs_continuation,
    }

    text = make(blueprint.text, widths)
    pooled_width = text.pooled_width or text.width
    widths.update(
        region_width=text.region_width or image.width,
        text_width=text.width,
        pooled_width=pooled_width,
        query_width=pooled_width if needs.queries == "pooled" else text.width,
        layers=min(needs.layers, text.depth),
    )

    fusion = make(blueprint.fusion, widths)
    reads = blueprint.fusion.traits.reads_regions or blueprint.fusion.traits.reads_question
    widths.update(
        fused_width=fusion.width,
        fuses=reads or fusion.width != widths["query_width"],
        continuation=text if needs.needs_continuation else None,
    )

    head = make(blueprint.head, widths)
    if not isinstance(head, ScoringHead | GenerativeHead):
        raise ZooError(f"The head {blueprint.head} must derive from zoo.ScoringHead or zoo.GenerativeHead.")
    return [image, text, fusion, head]
