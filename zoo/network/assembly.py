"""Building four parts in order, each told the widths of those before it."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate, cycle
from typing import Any

import torch

from zoo.errors import ZooError
from zoo.files import as_path
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice
from zoo.network.devices import is_out_of_memory
from zoo.network.ensemble import Average, Members
from zoo.parts.head import GenerativeHead, ScoringHead
from zoo.parts.part import Part, Wiring
from zoo.parts.towers import inner_wiring, towers_of


def anchored(blueprint: Blueprint) -> Blueprint:
    """Make the paths in the specs absolute, so that a saved model finds them from any folder.

    The name keeps them as typed, and that spelling is tried where the files have since moved.
    """
    for choice in blueprint:
        blueprint = blueprint.having(choice.mapped(_anchored))
    return blueprint


def _anchored(choice: Choice) -> Choice:
    paths = {}
    for key in choice.part_class.path_options:
        spellings = (as_path(str(each)) for each in (getattr(choice.spec, key), choice.options.get(key)) if each)
        if found := next(filter(os.path.exists, spellings), None):
            paths[key] = str(found.resolve() if ".." in found.parts else found.absolute())
    return replace(choice, spec=choice.spec.model_copy(update=paths))


def assemble(
    blueprint: Blueprint, start: Callable[[Choice], Wiring], fill: Callable[[Part], None] = lambda part: None
) -> list[Part]:
    """Build the parts. `start` says where each one's files come from, and `fill` gets it before the next is built."""

    def make(choice: Choice, widths: Mapping[str, Any]) -> Any:
        return filled(_construct(choice, replace(start(choice), **widths)))

    def filled(part: Part) -> Any:
        fill(part)
        return part

    # A frozen encoder with random weights is the same under every seed, so its features are cached once.
    with torch.random.fork_rng(devices=[]):
        if blueprint.image.spec.frozen:
            torch.default_generator.manual_seed(0)
        image = make(blueprint.image, {})
    needs, connected = blueprint.head.traits, blueprint.fusion.traits.connects
    widths: dict[str, Any] = {
        "region_width": image.width,
        "region_source": image.source,
        "continued": needs.needs_continuation,
        "connected": connected,
    }

    text = make(blueprint.text, widths)
    pooled_width = text.pooled_width or text.width
    widths.update(
        region_width=image.width if connected else text.region_width or image.width,
        token_width=text.token_width,
        text_width=text.width,
        pooled_width=pooled_width,
        query_width=pooled_width if needs.queries == "pooled" else text.width,
        layers=min(needs.layers, text.depth),
    )

    if blueprint.fusion.towers:
        wirings = (replace(start(choice), **widths) for choice in (blueprint.fusion, blueprint.head))
        return [image, text, *map(filled, _ensemble(blueprint, image, *wirings))]

    fusion = make(blueprint.fusion, widths)
    widths.update(_after(blueprint.fusion, fusion), continuation=text if needs.needs_continuation else None)

    if connected:  # the head meets the connector's tokens, and not the encoder's regions
        widths.update(region_width=text.region_width or text.token_width, region_source="")

    head = make(blueprint.head, widths)
    if not isinstance(head, ScoringHead | GenerativeHead):
        raise ZooError(f"The head {blueprint.head} must derive from zoo.ScoringHead or zoo.GenerativeHead.")
    return [image, text, fusion, head]


def _after(choice: Choice, fusion: Any) -> dict[str, Any]:
    """Return what a head is told of the fusion before it."""
    reads = choice.traits.reads_regions or choice.traits.reads_question
    return {"fused_width": fusion.width, "fuses": reads or fusion.width != fusion.wiring.query_width}


def _ensemble(blueprint: Blueprint, image: Any, fusing: Wiring, scoring: Wiring) -> tuple[Members, Average]:
    """Build each member as it would be built alone, on the tower that it sees."""
    towers = towers_of(image)
    edges = [0, *accumulate(tower.width for tower in towers)]
    views: dict[int | None, tuple[slice | None, int, str]] = {
        None: (slice(image.width), image.width, image.source),
        0: (None, 1, ""),
        **{n: (slice(edges[n - 1], edges[n]), tower.width, tower.source) for n, tower in enumerate(towers, 1)},
    }
    fusions: list[Any] = []
    heads, channels, firsts = [], [], []
    for fusion, head in zip(blueprint.fusion.towers, cycle(blueprint.head.members)):
        seen, width, source = views[fusion.membership.tower]
        firsts.append(len(fusions))
        for place in range(len(fusions), len(fusions) + fusion.membership.copies):
            own = [
                replace(inner_wiring(each, "members", place), region_width=width, region_source=source)
                for each in (fusing, scoring)
            ]
            fusions.append(_construct(fusion, own[0]))
            heads.append(_construct(head, replace(own[1], **_after(fusion, fusions[-1]))))
            channels.append(seen)
    members = Members(blueprint.fusion.spec, fusing, fusions, channels)
    average = Average(blueprint.head.spec, scoring, heads)
    members.firsts = average.firsts = firsts
    return members, average


def _construct(choice: Choice, wiring: Wiring) -> Any:
    with warnings.catch_warnings():  # a layer with a vocabulary rightly starts with no rows
        warnings.filterwarnings("ignore", message="Initializing zero-element tensors")
        try:
            part = choice.part_class(choice.spec, wiring)
        except (RuntimeError, MemoryError, OverflowError, TypeError) as error:
            if not (is_out_of_memory(error) or "overflow" in f"{error!r}".lower()):
                raise
            raise ZooError(f"The {choice.entry.kind} part {choice} is too large for this machine's memory.") from error
    if choice.entry.kind != "head" and not isinstance(getattr(part, "width", None), int):
        raise ZooError(f"The {choice.entry.kind} part {choice} must set self.width in its __init__.")
    if part.frozen:
        part.requires_grad_(False)
    part.keep_in_float32(name for name, dtype in (part.wiring.saved or {}).items() if dtype == torch.float32)
    return part
