"""From patterns, settings and seeds to the list of trials."""

import math
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from zoo.catalog import lookup
from zoo.catalog.entry import SLOTS, Entry
from zoo.catalog.grammar import Term, parse
from zoo.errors import ZooError, ZooWarning
from zoo.model.loading import is_name, recipe_for
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice
from zoo.network.compatibility import objection
from zoo.sweeps.patterns import expand, require_few, slots
from zoo.sweeps.trial import Trial, trial_id
from zoo.training.settings import INCIDENTAL, Settings

# Every trial is scored on the same questions, and started from the sweep's own seeds.
_NOT_IN_A_GRID = {"seed", "holdout", "skip_bad", *INCIDENTAL}
_View = tuple[tuple[int, tuple[str, ...]], ...] | None
"""What an exclusion looks at: some slots, each with some of its options; or the recipe."""
_Key = Hashable


@dataclass(frozen=True)
class _Unusable:
    """A part that `*` brought in, and that cannot be used as it stands."""

    label: str
    qualified: str
    reason: str

    @classmethod
    def of(cls, entry: Entry, reason: str = "") -> "_Unusable":
        return cls(lookup.label(entry), f"{entry.plugin}:{entry.name}", reason)

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class _Combination:
    parts: tuple[Choice | _Unusable, ...]
    recipe: str | None = None
    training: Mapping[str, Any] | None = None

    def seen_by(self, view: _View) -> _Key:
        if view is None:
            return self.recipe
        parts = ((self.parts[slot], options) for slot, options in view)
        return tuple(_key(part, options) for part, options in parts)

    def refusal(self) -> str | None:
        if unusable := [part.reason for part in self.parts if isinstance(part, _Unusable)]:
            return unusable[0]
        image, text, fusion, head = (part for part in self.parts if isinstance(part, Choice))
        found = objection(Blueprint(image=image, text=text, fusion=fusion, head=head))
        return found.reason if found else None


def plan(
    patterns: Sequence[str],
    *,
    settings: Mapping[str, Any],
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
    exclude: Sequence[str],
    blind: bool,
    defaults: Mapping[str, Any] | None = None,
) -> list[Trial]:
    """Every model once with the first seed, then with the second: an unfinished sweep compares all of them."""
    variants = _variants(settings, grid)
    combinations: list[_Combination] = []
    for name in (name for pattern in patterns for name in expand(pattern)):
        combinations += _combinations(name)
        require_few(len(combinations) * len(variants) * len(seeds))
    combinations = _without(combinations, exclude)
    if blind:
        eyeless = Choice.of("image", Term("builtin:none"))
        combinations += [replace(each, parts=(eyeless, *each.parts[1:])) for each in combinations if not each.refusal()]
    trials: dict[str, Trial] = {}
    for seed, combination, variant in product(seeds, combinations, variants):
        trial = _trial(combination, variant, seed, defaults or Settings.defaults())
        trials.setdefault(trial.id, trial)
    require_few(len(trials))
    return list(trials.values())


def _variants(settings: Mapping[str, Any], grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if "seed" in settings or "seed" in grid:
        raise ZooError("A sweep takes seeds, not seed: a count, or a list such as 0,1,2.")
    if Settings.of(settings).refit or "refit" in grid:
        raise ZooError(
            "A sweep cannot refit: its trials are ranked on rows that a refit would learn. Refit the winner."
        )
    for key, values in grid.items():
        if key in _NOT_IN_A_GRID:
            raise ZooError(f"{key} must be the same for every trial, so it cannot be part of the grid.")
        if not isinstance(values, list | tuple | range) or not values:
            raise ZooError(f"The grid needs a list of values for {key}, not {values!r}.")
    require_few(math.prod(map(len, grid.values())))
    return [{**settings, **dict(zip(grid, values, strict=True))} for values in product(*grid.values())]


def _combinations(name: str) -> list[_Combination]:
    texts = slots(name)
    if "*" not in texts:
        blueprint = Blueprint.of(_as_name(name))
        if recipe := blueprint.recipe:
            return [_Combination(tuple(blueprint), lookup.label(recipe), recipe.training)]
        return [_Combination(tuple(blueprint))]
    _require_four(texts, name)
    choices = [list(_choices(kind, text)) for kind, text in zip(SLOTS, texts, strict=True)]
    require_few(math.prod(map(len, choices)))
    return [_Combination(parts) for parts in product(*choices)]


def _as_name(text: str) -> str:
    """A hub id or a folder of a transformers model stands for the recipe that opens it."""
    if is_name(text) or lookup.claims("recipe", text):
        return text
    if (name := recipe_for(text)) is None:
        raise ZooError(
            f"{text!r} is no name, and no model in transformers' layout can be read there. For a gated one, run "
            "`hf auth login`. To start trials from a model that the zoo saved, use the setting start_from."
        )
    return name


def _choices(kind: str, text: str) -> Iterator[Choice | _Unusable]:
    if text != "*":
        yield Choice.of(kind, parse(text)[0])
        return
    for entry in lookup.entries(kind):
        try:
            yield Choice.of(kind, Term(lookup.label(entry)))
        except ZooError as error:
            yield _Unusable.of(entry, str(error))


def _without(combinations: list[_Combination], exclude: Sequence[str]) -> list[_Combination]:
    """Exclusions that look at the same things share an index, so many of them cost no more than a look-up each."""
    present: dict[_View, set[_Key]] = {}
    dropped: dict[_View, set[_Key]] = defaultdict(set)
    for pattern in exclude:
        hit = False
        for view, key in map(_exclusion, expand(pattern)):
            if view not in present:
                present[view] = {each.seen_by(view) for each in combinations}
            hit |= key in present[view]
            dropped[view].add(key)
        if not hit:
            warnings.warn(f"The exclusion {pattern!r} matches nothing in this sweep.", ZooWarning, stacklevel=4)
    return [each for each in combinations if not any(each.seen_by(view) in keys for view, keys in dropped.items())]


def _exclusion(name: str) -> tuple[_View, _Key]:
    """A part matches whatever other options it has: `coattn` excludes `coattn(heads=2)` too."""
    texts = slots(name)
    if len(texts) == 1 and texts != ["*"]:
        term = parse(name := _as_name(name))[0]
        if not term.options:
            return None, lookup.label(lookup.find("recipe", term.word))
        model = _Combination(parts := tuple(Blueprint.of(name)))
        named = ({*part.options, *(key for key in term.options if hasattr(part.spec, key))} for part in parts)
        whole = tuple(enumerate(tuple(sorted(options)) for options in named))
        return whole, model.seen_by(whole)
    _require_four(texts, name)
    view, key = [], []
    for slot, (kind, text) in enumerate(zip(SLOTS, texts, strict=True)):
        if text != "*":
            term = parse(text)[0]
            options = tuple(sorted({key for each in term.members for key in each.options}))
            view.append((slot, options))
            bare = not (options or term.towers)  # which names even a part that cannot be used without options
            key.append(_key(_Unusable.of(lookup.find(kind, term.word)) if bare else Choice.of(kind, term), options))
    return tuple(view), tuple(key)


def _key(part: Choice | _Unusable, options: Sequence[str]) -> tuple[Hashable, ...]:
    """Return the word of each of a slot's members, and then their values for these options."""
    members = part.members if isinstance(part, Choice) else (part,)
    values = (getattr(getattr(each, "spec", None), option, ...) for each in members for option in options)
    words = (each.qualified.partition("(")[0] for each in members)
    return (*words, *(value if isinstance(value, Hashable) else repr(value) for value in values))


def _require_four(texts: Sequence[str], name: str) -> None:
    if len(texts) != len(SLOTS):
        raise ZooError(f"{name!r} has {len(texts)} parts. With *, write all four: image+text+fusion+head.")


def _trial(combination: _Combination, variant: Mapping[str, Any], seed: int, defaults: Mapping[str, Any]) -> Trial:
    resolved = Settings.of(defaults, combination.training or {}, variant, {"seed": seed})
    values = resolved.model_dump(mode="json", exclude=_NOT_IN_A_GRID)
    settings = {key: value for key, value in values.items() if value != defaults[key]}
    qualified, image = "+".join(part.qualified for part in combination.parts), combination.parts[0]
    trial = Trial(
        id=trial_id(qualified, settings, resolved.seed),
        parts={kind: str(part) for kind, part in zip(SLOTS, combination.parts, strict=True)},
        defaults={
            kind: {lookup.label(e.entry): e.spec.model_dump(mode="json", exclude=set(e.options)) for e in part.members}
            for kind, part in zip(SLOTS, combination.parts, strict=True)
            if isinstance(part, Choice)
        },
        qualified=qualified,
        recipe=combination.recipe,
        blind=isinstance(image, Choice) and image.traits.blind,
        seed=resolved.seed,
        settings=settings,
        chosen=resolved.model_dump(mode="json", include=set(variant) - _NOT_IN_A_GRID),
    )
    reason = combination.refusal()
    return trial.becomes("skipped", reason) if reason else trial
