"""Which of transformers' classes holds a name's parts, or else why none does, and the nearest name that one holds."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from zoo.catalog import lookup
from zoo.catalog.grammar import Term
from zoo.errors import ZooError
from zoo.exporting.checking import RefusalError
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice
from zoo.parts.stock import Layouts


def layout_of(blueprint: Blueprint) -> str:
    """Return the model type that holds all four parts as they are, or refuse."""
    for layout in _layouts(blueprint.fusion):
        if not any(_objections(blueprint, layout)):
            return layout
    catalogue = cache(_catalogue)  # it imports every part of a kind
    layouts = dict.fromkeys(layout for each in (blueprint.fusion, *catalogue("fusion")) for layout in _layouts(each))
    # Keep as many of the parts as can be kept, and the connector rather than another.
    layout = min(
        layouts,
        key=lambda layout: (
            sum(not any(layout in _layouts(each) for each in choice.members) for choice in blueprint),
            layout not in _layouts(blueprint.fusion),
        ),
    )
    nearest = blueprint
    for choice in blueprint:
        kept = [each for each in choice.members if layout in _layouts(each)]
        others = (each for each in ([] if kept else catalogue(choice.entry.kind)) if layout in _layouts(each))
        part = kept[0] if kept else max(others, key=lambda each: len(_layouts(each)), default=choice)
        nearest = nearest.having(with_options(part, _layouts(part).get(layout, {})))
    reason = f"{class_name(layout)} has no place for {', or for '.join(_objections(blueprint, layout))}"
    raise refusal(reason, nearest)


def refusal(reason: str, nearest: Blueprint) -> RefusalError:
    return RefusalError(f"{reason}. The nearest name that exports is {nearest.name!r}")


def class_name(layout: str) -> str:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    return str(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES[layout])


def with_options(choice: Choice, options: Mapping[str, Any]) -> Choice:
    return Choice.of(choice.entry.kind, Term(lookup.label(choice.entry), {**choice.options, **options}))


def _layouts(choice: Choice) -> Layouts:
    return choice.part_class.layouts_of(choice.spec)


def _objections(blueprint: Blueprint, layout: str) -> Iterator[str]:
    for choice in blueprint:
        name, needs = choice.entry.name, _layouts(choice).get(layout)
        if needs is None:
            yield f"the joined towers {name}" if choice.towers else f"the {choice.entry.kind} part {name}"
        elif wrong := {key: own for key, value in needs.items() if (own := getattr(choice.spec, key)) != value}:
            yield str(Term(name, wrong))


def _catalogue(kind: str) -> list[Choice]:
    choices = []
    for entry in lookup.entries(kind):
        with suppress(ZooError):  # it needs options, or its plugin is broken
            choices.append(Choice.of(kind, Term(lookup.label(entry))))
    return choices
