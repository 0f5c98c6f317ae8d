"""The columns of a benchmark table: from files, benchmarks' names and suites."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from zoo.data.examples import Dataset
from zoo.data.reading import read
from zoo.files import PathLike, as_path


def benchmarks_of(
    items: Sequence[Any], suite: PathLike | None = None, **read_options: Any
) -> dict[str, Callable[[], Dataset]]:
    """Map a short, unique label for each benchmark to a picklable function that reads it."""
    found: list[tuple[str, Callable[[], Dataset]]] = []
    for item in items:
        name = item if isinstance(item, str | os.PathLike) else getattr(item, "source", "") or "data"
        found.append((Path(name).stem, partial(read, item, **read_options)))
    for entry in yaml.safe_load(as_path(suite).read_bytes()) if suite else ():
        folder = as_path(suite or "").parent
        rules = {key: entry.pop(key) for key in ("prompt", "max_tokens", "metric", "limit") if key in entry}
        entry |= {key: folder / entry[key] for key in ("data", "images") if key in entry}
        found.append((entry.pop("name"), partial(_read, rules, **entry)))
    labels = [label for label, _ in found]
    return {
        label if label not in labels[:place] else f"{label}-{place + 1}": reader
        for place, (label, reader) in enumerate(found)
    }


def _read(rules: dict[str, Any], **options: Any) -> Dataset:
    data = read(**options)[: rules.get("limit")]
    for key in rules.keys() - {"limit"}:
        setattr(data, key, rules[key])
    return data
