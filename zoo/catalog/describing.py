"""What `zoo info` and the reference say about one entry of the catalogue."""

import inspect
from typing import Any

from zoo.catalog import lookup
from zoo.catalog.entry import KINDS, Entry, Rules

_FACTS = {"source", "benchmarks", "departures", *Rules.model_fields}


def entries_called(word: str, kind: str | None = None) -> list[Entry]:
    """Return the entries that a word names, within one kind if that is given."""
    if kind is None:
        return [entry for each in KINDS for entry in lookup.claims(each, word)]
    lookup.entries(kind)  # which refuses an unknown kind
    return [lookup.find(kind, word)]


def describe_entry(entry: Entry) -> dict[str, Any]:
    """Return an entry's fields, with its class's docstring and options."""
    target = entry.load() if entry.target else None
    fields = getattr(getattr(target, "Spec", None), "model_fields", {})
    options = {
        key: {
            "value": entry.options.get(
                key, None if each.is_required() else each.get_default(call_default_factory=True)
            ),
            "required": each.is_required() and key not in entry.options,
            "description": each.description or "",
        }
        for key, each in fields.items()
    }
    return {
        "kind": entry.kind,
        "name": lookup.label(entry),
        "summary": entry.summary,
        "description": inspect.cleandoc(target.__doc__ or "") if target else "",
        "facts": entry.model_dump(mode="json", include=_FACTS, exclude_defaults=True),
        "options": options,
    }
