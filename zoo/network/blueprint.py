"""A name resolved into four classes and their specs, with nothing built or downloaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from zoo.catalog import lookup
from zoo.catalog.entry import SLOTS, Entry
from zoo.catalog.grammar import Term, parse
from zoo.catalog.predictors import refuse_predictor
from zoo.errors import ZooError, suggest
from zoo.network.choice import Choice, part_class_of, validate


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
        refuse_predictor(name)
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
    def members(self) -> list[Choice]:
        """Every part that the name spells out, with each of any joined towers by itself."""
        return [member for choice in self for member in choice.members]

    @property
    def text_reads_photo(self) -> bool:
        """Whether the text model's states depend on the photo: through a connector, or by its own means."""
        return self.fusion.traits.connects or self.text.traits.reads_regions

    @property
    def comes_trained(self) -> bool:
        """Whether its pretrained weights already answer questions: it is a trained recipe, or spells one out."""
        if self.recipe is not None:
            return self.recipe.trained
        return any(recipe.trained and self._spells(recipe) for recipe in lookup.entries("recipe"))

    def _spells(self, recipe: Entry) -> bool:
        blanks: dict[str, Any] = {}
        for choice, term in zip(self, parse(recipe.model or ""), strict=False):
            if choice.towers or lookup.as_meant(choice.entry.kind, term.word, recipe.plugin) != lookup.label(
                choice.entry
            ):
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


def _recipe(term: Term) -> tuple[Entry, list[Term]]:
    """A recipe's entry and its four terms, in which a value such as $features is an option of the recipe.

    Any other option goes to each part that has it.
    """
    try:
        recipe = lookup.find("recipe", term.word)
    except ZooError as error:
        raise ZooError(f"{error} A name is a recipe, or four parts: image+text+fusion+head.") from error
    terms = parse(recipe.model or "")
    members = [each for slot in terms for each in slot.members]
    blanks = {value[1:] for each in members for value in each.options.values() if value.startswith("$")}
    values = {**recipe.options, **term.options}
    if len(terms) != len(SLOTS):
        return recipe, terms
    passed = {key: value for key, value in term.options.items() if key not in blanks}
    known: set[str] = set()

    def filled(kind: str, each: Term) -> Term:
        word = lookup.as_meant(kind, each.word, recipe.plugin)
        fields = part_class_of(lookup.find(kind, word)).Spec.model_fields if passed else {}
        known.update(fields)
        options = {key: values.get(text[1:]) if text.startswith("$") else text for key, text in each.options.items()}
        options |= {key: value for key, value in passed.items() if key in fields}
        return Term(word, {key: value for key, value in options.items() if value is not None})

    terms = [slot.mapped(partial(filled, kind)) for kind, slot in zip(SLOTS, terms, strict=True)]
    if unknown := sorted(passed.keys() - known):
        advice = suggest(unknown[0], blanks | known)
        raise ZooError(f"Neither the recipe {recipe.name!r} nor its parts have an option {unknown[0]!r}. {advice}")
    if missing := sorted(blanks - values.keys()):
        example = ",".join(f"{key}=..." for key in missing)
        raise ZooError(f"The recipe {recipe.name!r} needs options: write {recipe.name}({example}). {recipe.summary}.")
    return recipe, terms
