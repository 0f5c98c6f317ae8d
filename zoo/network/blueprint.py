"""A name resolved into four classes and their specs, with nothing built or downloaded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from zoo.catalog import lookup
from zoo.catalog.entry import SLOTS, Entry
from zoo.catalog.grammar import Term, parse
from zoo.errors import ZooError, explain, suggest
from zoo.parts.image import ImageEncoder
from zoo.parts.part import Part, Traits
from zoo.parts.spec import Spec
from zoo.parts.text import TextModel


@dataclass(frozen=True, kw_only=True)
class Choice:
    """One slot of a name."""

    entry: Entry
    part_class: type[Part]
    spec: Spec
    options: Mapping[str, Any]
    """The spec's values that differ from the entry's."""

    @classmethod
    def of(cls, kind: str, term: Term) -> "Choice":
        entry = lookup.find(kind, term.word)
        part_class = part_class_of(entry)
        spec = validate(entry, {**entry.options, **term.options})
        fields = part_class.Spec.model_fields
        preset = {key: field.get_default(call_default_factory=True) for key, field in fields.items()}
        preset.update(entry.options)
        values = spec.model_dump(mode="json")
        changed = [key for key in term.options if preset[key] not in (values[key], getattr(spec, key))]
        return cls(entry=entry, part_class=part_class, spec=spec, options={key: values[key] for key in changed})

    def __str__(self) -> str:
        return str(Term(lookup.label(self.entry), self.options))

    @property
    def qualified(self) -> str:
        """A spelling that no plugin installed later can change."""
        return str(Term(f"{self.entry.plugin}:{self.entry.name}", self.options))

    @property
    def traits(self) -> Traits:
        return self.part_class.traits_of(self.spec)

    @property
    def standardises(self) -> bool:
        return isinstance(self.spec, ImageEncoder.Spec | TextModel.Spec) and self.spec.standardise

    def tiny(self) -> "Choice":
        values = {**self.entry.options, **self.part_class.tiny, **self.options}
        return replace(self, spec=validate(self.entry, values))


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """The four slots of a name."""

    image: Choice
    text: Choice
    fusion: Choice
    head: Choice
    recipe: Entry | None = None

    @classmethod
    def of(cls, name: str) -> "Blueprint":
        terms, recipe = parse(name), None
        if len(terms) == 1:
            recipe, terms = _recipe(terms[0])
        if len(terms) != len(SLOTS):
            raise ZooError(
                f"{name!r} has {len(terms)} parts. A name is a recipe, or four parts: image+text+fusion+head, "
                "with none in a slot that you do not need."
            )
        choices = {kind: Choice.of(kind, term) for kind, term in zip(SLOTS, terms, strict=True)}
        return cls(**choices, recipe=recipe)

    def __iter__(self) -> Iterator[Choice]:
        return iter((self.image, self.text, self.fusion, self.head))

    @property
    def name(self) -> str:
        return "+".join(map(str, self))

    @property
    def comes_trained(self) -> bool:
        """Whether its pretrained weights already answer questions: it is a trained recipe, or spells one out."""
        if self.recipe is not None:
            return self.recipe.trained
        return any(recipe.trained and self._spells(recipe) for recipe in lookup.entries("recipe"))

    def _spells(self, recipe: Entry) -> bool:
        blanks: dict[str, Any] = {}
        for choice, term in zip(self, parse(recipe.model or ""), strict=False):
            if lookup.as_meant(choice.entry.kind, term.word, recipe.plugin) != lookup.label(choice.entry):
                return False
            for key, value in term.options.items():
                own = getattr(choice.spec, key, None)
                if not value.startswith("$"):
                    value = getattr(validate(choice.entry, {**choice.entry.options, key: value}), key)
                elif own is not None:
                    value = blanks.setdefault(value, own)
                if own != value:
                    return False
        return True

    def tiny(self) -> "Blueprint":
        return Blueprint(**{choice.entry.kind: choice.tiny() for choice in self}, recipe=self.recipe)

    def having(self, choice: Choice) -> "Blueprint":
        """This blueprint with one slot changed."""
        return Blueprint(**{each.entry.kind: each for each in (*self, choice)}, recipe=self.recipe)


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


def _recipe(term: Term) -> tuple[Entry, list[Term]]:
    """A recipe's entry and its four terms, in which a value such as $features is an option of the recipe.

    Any other option goes to each part that has it.
    """
    try:
        recipe = lookup.find("recipe", term.word)
    except ZooError as error:
        raise ZooError(f"{error} A name is a recipe, or four parts: image+text+fusion+head.") from error
    terms = parse(recipe.model or "")
    blanks = {value[1:] for each in terms for value in each.options.values() if value.startswith("$")}
    values = {**recipe.options, **term.options}
    if len(terms) != len(SLOTS):
        return recipe, terms
    words = [lookup.as_meant(kind, each.word, recipe.plugin) for kind, each in zip(SLOTS, terms, strict=True)]
    passed = {key: value for key, value in term.options.items() if key not in blanks}
    fields = [
        part_class_of(lookup.find(*each)).Spec.model_fields if passed else {} for each in zip(SLOTS, words, strict=True)
    ]
    if unknown := sorted(passed.keys() - set().union(*fields)):
        advice = suggest(unknown[0], blanks.union(*fields))
        raise ZooError(f"Neither the recipe {recipe.name!r} nor its parts have an option {unknown[0]!r}. {advice}")
    if missing := sorted(blanks - values.keys()):
        example = ",".join(f"{key}=..." for key in missing)
        raise ZooError(f"The recipe {recipe.name!r} needs options: write {recipe.name}({example}). {recipe.summary}.")

    def filled(word: str, each: Term, known: Mapping[str, Any]) -> Term:
        options = {key: values[value[1:]] if value.startswith("$") else value for key, value in each.options.items()}
        options |= {key: value for key, value in passed.items() if key in known}
        return Term(word, {key: value for key, value in options.items() if value is not None})

    return recipe, list(map(filled, words, terms, fields))
