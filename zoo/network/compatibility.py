"""Refusing a combination that cannot work, with the reason and the nearest one that can."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from zoo.catalog import lookup
from zoo.catalog.grammar import Term
from zoo.errors import ZooError
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice
from zoo.parts.head import ScoringHead


@dataclass(frozen=True)
class Objection:
    reason: str
    slots: tuple[str, ...]
    """The slots where another part would mend it."""


def objection(blueprint: Blueprint) -> Objection | None:
    """Why these four parts cannot work together, if they cannot."""
    image, text, fusion, head = blueprint
    if (fusion.towers or head.towers) and (reason := _against_ensemble(blueprint)):
        return Objection(reason, ())
    if head.traits.needs_continuation and not text.traits.continues:
        reason = f"{head} writes its answer with the text model, and {text} cannot continue a text"
        return Objection(reason, ("head", "text"))
    if head.traits.needs_continuation and text.standardises:
        return Objection(f"{head} writes its answer from the states that {text} would standardise", ("text", "head"))
    if head.traits.question_loss and not text.traits.causal:
        reason = f"{head} learns to predict the question, and {text} sees the words that it would predict"
        return Objection(reason, ("head", "text"))
    if head.traits.question_loss and fusion.traits.reads_question:
        reason = f"{head} learns to predict the question, and {fusion} sees the words that it would predict"
        return Objection(reason, ("head", "fusion"))
    if fusion.traits.connects and not text.traits.takes_tokens:
        reason = f"{fusion} makes tokens for the text model to read, and {text} has no place for them"
        return Objection(reason, ("text", "fusion"))
    looks = blueprint.text_reads_photo or fusion.traits.reads_regions or head.traits.reads_regions
    if not (image.traits.blind or looks):
        return Objection(f"no part looks at what {image} sees", ("fusion", "image"))
    return None


def _against_ensemble(blueprint: Blueprint) -> str | None:
    image, text, fusion, head = blueprint
    if len(head.members) not in (1, len(fusion.towers)):
        return "an ensemble needs one head for each of its fusions, or one for all of them"
    for each in head.members:
        if not issubclass(each.part_class, ScoringHead) or each.traits.queries != "pooled" or each.traits.layers:
            return f"an ensemble averages heads that score a list of answers from the pooled question, unlike {each}"
    if text.traits.reads_regions or any(each.traits.connects for each in fusion.towers):
        return "an ensemble's members share the text model's states, so those must not depend on the photo"
    if (tower := max(each.membership.tower or 0 for each in fusion.towers)) > len(image.members):
        return f"there is no tower {tower} in {image}"
    return None


def require_compatible(blueprint: Blueprint) -> None:
    if found := objection(blueprint):
        repairs = [name for slot in found.slots if (name := _nearest(blueprint, slot))]
        advice = f" Try {' or '.join(map(repr, repairs))}." if repairs else ""
        raise ZooError(f"{blueprint.name!r} cannot work: {found.reason}.{advice}")


def require_takes(blueprint: Blueprint, *, photos: int, history: bool) -> None:
    """Refuse a question with this many photos, or with earlier turns, where a part declares that it cannot take it."""

    def refuses(choice: Choice) -> bool:
        return (choice.traits.one_photo and photos != 1) or (choice.traits.one_turn and history)

    if part := next(filter(refuses, blueprint), None):
        need = f"exactly one photo, not {photos}" if part.traits.one_photo and photos != 1 else "no earlier turns"
        trained = (lookup.label(each) for each in lookup.entries("recipe") if "*" in each.opens)
        other = next(trained, None) if blueprint.comes_trained else _nearest(blueprint, part.entry.kind, refuses)
        raise ZooError(f"The {part.entry.kind} part {part} takes {need}.{f' Try {other!r}.' if other else ''}")


def _nearest(blueprint: Blueprint, slot: str, barred: Callable[[Choice], bool] = lambda choice: False) -> str | None:
    candidates = (blueprint.having(each) for each in _replacements(getattr(blueprint, slot)) if not barred(each))
    return next((candidate.name for candidate in candidates if objection(candidate) is None), None)


def _replacements(current: Choice) -> Iterator[Choice]:
    """The same part without its options, then the others in the catalogue's order."""
    for entry in (current.entry, *lookup.entries(current.entry.kind)):
        with suppress(ZooError):  # it needs options, or its plugin is broken
            yield Choice.of(entry.kind, Term(lookup.label(entry)))
