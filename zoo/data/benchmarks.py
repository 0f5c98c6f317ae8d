"""Telling a benchmark's name from a path."""

import os
from typing import Any

from zoo.catalog.entry import Entry
from zoo.catalog.lookup import claims, find
from zoo.files import as_path


def entry_named(kind: str, name: Any, folder: str = "") -> Entry | None:
    """Return the benchmark or suite of this name, unless a file in `folder` has it."""
    if not isinstance(name, str | os.PathLike) or os.path.lexists(os.path.join(folder, name)):  # noqa: PTH118
        return None
    return find(kind, str(name)) if claims(kind, str(name)) else None


def benchmark_in(names: Any, folder: str = "") -> tuple[Entry | None, list[Any]]:
    """Return the benchmark that `NAME` or `NAME=PATH` opens a list with, and the paths of any copy of it."""
    first, *rest = names
    if not rest and (entry := entry_named("benchmark", first, folder)):
        return entry, []
    word, _, path = str(first).partition("=")
    if path and claims("benchmark", word) and not os.path.lexists(as_path(folder) / first):
        return find("benchmark", word), [path, *rest]
    return None, names
