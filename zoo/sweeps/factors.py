"""Naming a sweep's rows by what differs between them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from zoo.catalog.entry import SLOTS
from zoo.catalog.grammar import Term, parse
from zoo.errors import ZooError, suggest
from zoo.sweeps.leaderboard import Row, label, row_key, varied_settings
from zoo.sweeps.trial import Trial


def name_defaults(trials: Sequence[Trial]) -> list[Trial]:
    """Spell out the default of each option that another trial sets, so that `stacked` reads `stacked(glimpses=2)`."""
    term_of = cache(lambda text: parse(text)[0])
    varied: dict[tuple[str, str], set[str]] = defaultdict(set)
    defaults: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for trial in trials:
        for slot, text in trial.parts.items():
            for term in term_of(text).members:
                varied[slot, term.word] |= term.options.keys()
                defaults[slot, term.word] |= trial.defaults.get(slot, {}).get(term.word, {})

    @cache
    def named(slot: str, text: str) -> str:
        def filled(term: Term) -> Term:
            own = {key: value for key, value in defaults[slot, term.word].items() if key in varied[slot, term.word]}
            return Term(term.word, {**own, **term.options})

        return str(term_of(text).mapped(filled))

    return [e.model_copy(update={"named": {slot: named(slot, e.parts[slot]) for slot in e.parts}}) for e in trials]


def factor_columns(rows: Sequence[Row]) -> tuple[dict[str, list[str]], list[str]]:
    """Return a column for each factor that varies, by its heading; and in words, the parts that all rows share."""
    trials = [row.trials[0] for row in rows]
    varied = rows[0].varied if rows else ()
    settings = {key: [row.factors[key].removeprefix(f"{key}=") for row in rows] for key in varied}
    settings["trained"] = ["no" if trial.zero_shot else "yes" for trial in trials]
    columns, shared = {"recipe": [trial.recipe or "" for trial in trials]}, []
    # Recipes that tell the rows apart stand for all their parts.
    named = all(columns["recipe"]) and len(set(zip(*(columns | settings).values(), strict=True))) == len(rows)
    for slot in () if named and len(set(columns["recipe"])) > 1 else SLOTS:
        terms = [parse(trial.levels[slot])[0] for trial in trials]
        if len({term.word for term in terms}) != 1 or terms[0].towers:
            columns[slot] = [trial.levels[slot] for trial in trials]
            shared += [f"{slot} {columns[slot][0]}"] if len(set(columns[slot])) == 1 else []
            continue
        common = {}
        for option in sorted({option for term in terms for option in term.options}):
            values = [str(term.options.get(option, "default")) for term in terms]
            if len(set(values)) == 1:
                common[option] = values[0]
            elif columns.get(option) != values:  # as a VLM's `model` is, in two slots
                columns[f"{slot} {option}" if option in {*columns, *settings, *SLOTS} else option] = values
        shared.append(f"{slot} {Term(terms[0].word, common)}")
    varying = {name: values for name, values in (columns | settings).items() if len(set(values)) > 1}
    if len(set(zip(*varying.values(), strict=True))) < len(rows):
        return {"model": [row.label for row in rows]}, []
    return varying, shared


def find_baseline(trials: Sequence[Trial], wanted: str) -> Trial:
    """Return a trial of the one row that has this label, name or trial id, or else all these parts and settings.

    A blind twin shares its model's other parts, so it is chosen only if no model that sees fits.
    """
    varied, words = varied_settings(trials), set(re.findall(r"(?:\([^)]*\)|[^\s+])+", wanted))
    exact, seeing, blind = (dict[Any, Trial]() for _ in range(3))
    for trial in name_defaults(trials):
        row = Row(trials=[trial], metric="", varied=varied)
        factors = [*row.factors.values(), *trial.parts.values()]
        if wanted in (trial.id, label(trial, varied), label(trial.model_copy(update={"named": {}}), varied)):
            exact[row_key(trial)] = trial
        elif words <= {trial.recipe, *factors, *(each.partition("(")[0] for each in factors)}:
            (blind if row.blind else seeing)[row_key(trial)] = trial
    if len(found := list((exact or seeing or blind).values())) == 1:
        return found[0]
    if found:
        some = ", ".join(repr(label(trial, varied)) for trial in found[:3])
        raise ZooError(f"The baseline {wanted!r} fits {len(found):,} models, such as {some}. Name one of them.")
    labels = [label(trial, varied) for trial in trials[:50]]
    raise ZooError(f"The baseline {wanted!r} is none of the sweep's models. {suggest(wanted, labels)}")
