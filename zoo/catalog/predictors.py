"""From a name such as `openai(url=...,model=...)` to a predictor. No message repeats a value, which may be a secret."""

import os
import re
from typing import Any

from pydantic import ValidationError

from zoo.catalog import lookup
from zoo.catalog.entry import Entry
from zoo.catalog.grammar import parse
from zoo.errors import ZooError, suggest

_USERINFO = re.compile(r"://(?:(?!,\s*\w+\s*=)[^/])*@")


def predictor_entry(source: object) -> Entry | None:
    """Return the entry that a name opens with, if it is a predictor's. A path, a folder or a recipe never is."""
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110 - a long name is no error here
        return None
    if _USERINFO.search(source):  # before any message about a misspelt name could repeat it
        raise ZooError("A URL may hold no user name or password. Put the server's key in an environment variable.")
    word = source.partition("(")[0].strip()
    if lookup.claims("recipe", word) or not lookup.claims("predictor", word):
        return None
    return lookup.find("predictor", word)


def refuse_predictor(source: object) -> None:
    """Raise `ZooError` if this names a predictor, where a model's weights are needed."""
    if entry := predictor_entry(source):
        raise ZooError(
            f"{entry.name!r} is a predictor: it answers questions, and has no weights to train, calibrate, export or "
            "serve. Use it with `zoo ask`, `zoo eval` or zoo.load."
        )


def open_predictor(source: object) -> Any:
    """Return the predictor that `source` names, or None if it names none."""
    if (entry := predictor_entry(source)) is None:
        return None
    try:
        [term] = [member for each in parse(str(source)) for member in each.members]
    except (ZooError, ValueError):
        raise ZooError(
            f"Cannot read the predictor's name. Write {entry.name}(key=value,key=value) and nothing more, with "
            "quotes around a value that has a comma or a bracket."
        ) from None
    found = entry.load()
    if getattr(found, "kind", None) != entry.kind:
        raise ZooError(f"The plugin {entry.plugin!r} lists {found!r} as a predictor, but it is no zoo.Predictor.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise ZooError(f"The predictor {entry.name!r} does not define {', '.join(missing)}.")
    try:
        spec = found.Spec.model_validate({**entry.options, **term.options})
    except ValidationError as error:
        faults = (_fault(problem, found.Spec) for problem in error.errors())
        raise ZooError(f"In the predictor {entry.name!r}: {' '.join(faults)}") from None
    predictor = found(spec)
    if not hasattr(predictor, "name"):
        predictor.name = str(term)
    return predictor


def _fault(problem: Any, schema: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"There is no option {key!r}. {suggest(key, schema.model_fields)}"
    if problem["type"] == "missing":
        return f"{key!r} is required."
    return f"{key}: " * bool(key) + f"{problem['msg'].removeprefix('Value error, ').rstrip('.')}."
