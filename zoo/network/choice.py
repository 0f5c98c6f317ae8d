"""One slot of a name, resolved into a class and its spec."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from zoo.catalog import lookup
from zoo.catalog.entry import Entry
from zoo.catalog.grammar import Term
from zoo.errors import ZooError, explain
from zoo.network.ensemble import Average, Members, Membership
from zoo.parts.grid import GridEncoder
from zoo.parts.image import ImageEncoder
from zoo.parts.part import Part, Traits
from zoo.parts.spec import Spec
from zoo.parts.text import TextModel
from zoo.parts.towers import Towers


@dataclass(frozen=True, kw_only=True)
class Choice:
    """One slot of a name."""

    entry: Entry
    part_class: type[Part]
    spec: Spec
    options: Mapping[str, Any]
    """The spec's values that differ from the entry's."""
    towers: "tuple[Choice, ...]" = ()
    """The parts that & joins into this one: image encoders, or an ensemble's fusions or heads."""

    @classmethod
    def joining(cls, towers: "Sequence[Choice]") -> "Choice":
        """Return one part for these, or the only one."""
        kind = towers[0].entry.kind
        if len(towers) == 1 and towers[0].membership == Membership():
            return towers[0]
        if kind in ("fusion", "head"):
            entry = _joined_entry(list({each.entry.name: each.entry for each in towers}.values()))
            part_class, frozen = Members if kind == "fusion" else Average, all(each.spec.frozen for each in towers)
            return cls(entry=entry, part_class=part_class, spec=Spec(frozen=frozen), options={}, towers=tuple(towers))
        if other := next((each for each in towers if not issubclass(each.part_class, GridEncoder)), None):
            raise ZooError(f"& joins image encoders that cut the photo into a square grid, and {other} is not one.")
        shared = {key: {getattr(each.spec, key) for each in towers} for key in ImageEncoder.Spec.model_fields}
        if key := next((key for key, values in shared.items() if len(values) > 1), None):
            raise ZooError(f"Joined towers share the option {key}. Give each of them the same value for it.")
        values = {key: values.pop() for key, values in shared.items()}
        spec = Towers.Spec.model_validate(
            values | {"towers": [each.spec for each in towers], "classes": [each.part_class for each in towers]}
        )
        entry = _joined_entry([each.entry for each in towers])
        return cls(entry=entry, part_class=Towers, spec=spec, options={}, towers=tuple(towers))

    @classmethod
    def of(cls, kind: str, term: Term) -> "Choice":
        """Find the part of this kind that a term names, and validate its options."""
        return cls.joining([cls._single(kind, each) for each in term.members])

    @classmethod
    def _single(cls, kind: str, term: Term) -> "Choice":
        entry = lookup.find(kind, term.word)
        part_class = part_class_of(entry)
        own, membership = _divided(entry, term.options)
        spec = validate(entry, {**entry.options, **own})
        fields = part_class.Spec.model_fields
        preset = {key: field.get_default(call_default_factory=True) for key, field in fields.items()}
        preset.update(entry.options)
        values = spec.model_dump(mode="json")
        changed = [key for key in own if preset[key] not in (values[key], getattr(spec, key))]
        options = {key: values[key] for key in changed} | membership.model_dump(exclude_defaults=True)
        return cls(entry=entry, part_class=part_class, spec=spec, options=options)

    @property
    def membership(self) -> Membership:
        """Its place in an ensemble."""
        return _divided(self.entry, self.options)[1] if self.options else Membership()

    def placed(self, *, copies: int, tower: int | None = None) -> "Choice":
        """Return this fusion as members of an ensemble."""
        membership = Membership(copies=copies, tower=tower).model_dump(exclude_defaults=True)
        return Choice.joining([replace(self, options={**self.options, **membership})])

    @property
    def members(self) -> "tuple[Choice, ...]":
        """Its towers, or else itself."""
        return self.towers or (self,)

    def mapped(self, change: "Callable[[Choice], Choice]") -> "Choice":
        """Return it with `change` applied to each member."""
        return Choice.joining(list(map(change, self.members)))

    def __str__(self) -> str:
        return "&".join(str(Term(lookup.label(each.entry), each.options)) for each in self.members)

    @property
    def qualified(self) -> str:
        """A spelling that no plugin installed later can change."""
        return "&".join(str(Term(f"{each.entry.plugin}:{each.entry.name}", each.options)) for each in self.members)

    @property
    def traits(self) -> Traits:
        if self.towers and self.entry.kind != "image":
            traits = [each.traits for each in self.towers]
            reads = {name: any(getattr(each, name) for each in traits) for name in ("reads_regions", "reads_question")}
            return Traits(**reads)  # type: ignore[arg-type]
        return self.part_class.traits_of(self.spec)

    @property
    def standardises(self) -> bool:
        return isinstance(self.spec, ImageEncoder.Spec | TextModel.Spec) and self.spec.standardise

    def tiny(self) -> "Choice":
        if self.towers:
            return self.mapped(Choice.tiny)
        values = {**self.entry.options, **self.part_class.tiny, **_divided(self.entry, self.options)[0]}
        return replace(self, spec=validate(self.entry, values))


def _joined_entry(entries: Sequence[Entry]) -> Entry:
    summary = ", joined with ".join(each.summary for each in entries)
    name, source = "&".join(each.name for each in entries), "; ".join(each.source for each in entries)
    return entries[0].model_copy(update={"name": name, "summary": summary, "source": source})


def _divided(entry: Entry, options: Mapping[str, Any]) -> tuple[dict[str, Any], Membership]:
    """Separate a part's own options from those that place a fusion in an ensemble."""
    keys = Membership.model_fields.keys() & options.keys() if entry.kind == "fusion" else set()
    keys -= part_class_of(entry).Spec.model_fields.keys() if keys else keys
    try:
        membership = Membership.model_validate({key: options[key] for key in keys})
    except ValidationError as error:
        raise ZooError(f"In the fusion part {entry.name!r}: {explain(error, Membership)}") from error
    return {key: value for key, value in options.items() if key not in keys}, membership


def part_class_of(entry: Entry) -> type[Part]:
    found = entry.load()
    if not (isinstance(found, type) and issubclass(found, Part) and found.kind == entry.kind):
        raise ZooError(f"The plugin {entry.plugin!r} lists {found!r} as a {entry.kind} part, which it is not.")
    if missing := sorted(found.__abstractmethods__):
        raise ZooError(f"The {entry.kind} part {entry.name!r} does not define {', '.join(missing)}.")
    return found


def validate(entry: Entry, values: Mapping[str, Any]) -> Spec:
    schema = part_class_of(entry).Spec
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise ZooError(f"In the {entry.kind} part {entry.name!r}: {explain(error, schema)}") from error
