"""Whether columns that look like choices are choices. They are if the answers name them."""

from collections.abc import Sequence
from dataclasses import replace

import zoo
from zoo_plugins.formats.cells import Row, warn
from zoo_plugins.formats.choices import MEANINGS, among_distractors, best_readings, from_question, resolved
from zoo_plugins.formats.columns import KEYS, Roles, folded
from zoo_plugins.formats.rows import read_rows

_NEARLY_ALL = 0.9
_ONLY_WRONG = ("distractors", "wronganswers", "incorrectanswers")
_MAYBE_ONLY_WRONG = "multiplechoices"  # Visual7W's leave the answer out, and VQA v1's hold it


def with_choices(source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> list[zoo.Example]:
    """Read the rows, with each answer to a multiple-choice question as the text of its choice."""

    def without(*unused: str) -> list[zoo.Example]:
        return read_rows(source, {role: names for role, names in roles.items() if role not in unused}, rows)

    if not (offered := roles.get("choices") or roles.get("series")):
        return without() if "choices" in source.columns else list(map(from_question, without()))
    numbered = offered[0] in roles.get("numbered", ())  # answer1, answer2: votes, or choices?
    examples = without("numbered") if numbered else without()
    if roles.keys() & KEYS:
        return examples
    column = roles.get("answer", roles.get("answers", [""]))[0]
    readings, share = best_readings(examples)
    whole = share >= _NEARLY_ALL and {"answer_text", "answer_letter"}.intersection(readings)
    if folded(offered[0]) in _ONLY_WRONG or (folded(offered[0]) == _MAYBE_ONLY_WRONG and not whole):
        return among_distractors(examples)
    if "choices" in source.columns or (numbered and folded(column).startswith(("correct", "right"))):
        return resolved(examples, readings if share else readings[:1], column)
    if numbered and not column and not _are_votes(examples):
        _refuse_any_key(source, examples, offered)
    if numbered and (not column or share < _NEARLY_ALL or _are_votes(examples)):
        return without("series")
    if share and any(example.choices for example in examples):
        return resolved(examples, readings, column)
    if any(example.choices or example.problem for example in examples):
        warn(
            f"The questions are read as open-ended: no answer names one of a list of choices in {', '.join(offered)}. "
            "Name the right columns with --columns choices=NAME,answer=NAME."
        )
    return without("choices", "series")


def _are_votes(examples: list[zoo.Example]) -> bool:
    """Votes often repeat each other within a row, and choices hardly ever."""
    return sum(len(set(each.choices)) < len(each.choices) for each in examples) > (1 - _NEARLY_ALL) * len(examples)


def _refuse_any_key(source: zoo.Source, examples: list[zoo.Example], offered: list[str]) -> None:
    """Another column that picks one of them in every row may be the key, whatever it is called."""
    series, ways = "+".join(offered), []
    for name in dict.fromkeys(name for each in examples for name in each.fields if name != "index"):
        keyed = [replace(each, answers=(str(each.fields.get(name)).strip(),)) for each in examples]
        readings, share = best_readings(keyed)
        ways += [
            (f"If {name!r} holds {MEANINGS[role]}", "--columns", f"choices={series},{role}={name}")
            for role in readings
            if share >= _NEARLY_ALL
        ]
    if ways:
        raise zoo.AmbiguityError(
            f"In {source}, {offered[0]!r} to {offered[-1]!r} could be choices, of which another column names one.",
            [*ways, ("If each of them is a right answer", "--columns", f"answer={series},choices=")],
        )
