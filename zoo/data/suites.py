"""The columns of a benchmark table, from files, benchmarks' names and suites."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from zoo.catalog.entry import Entry, Rules
from zoo.catalog.grammar import parse
from zoo.catalog.lookup import as_meant, entries, find, label
from zoo.data.benchmarks import benchmark_in, entry_named
from zoo.data.examples import Dataset
from zoo.data.parsing import read_text
from zoo.data.reading import read
from zoo.data.shards import is_hub_id
from zoo.errors import ZooError, explain, suggest
from zoo.files import PathLike, as_path

_AFTER_THE_STEM = re.compile(r"[-_.]?(?:\*|\d+-of-\d+).*|(?:\.[a-z]+)?(?:\.gz)?$")


class _Listed(Rules):
    """One entry of a suite's file."""

    name: str | None = Field(default=None, min_length=1)
    limit: int | None = Field(default=None, ge=1)


@dataclass(frozen=True)
class _Column:
    """Reads one benchmark when it is called."""

    data: Any
    options: dict[str, Any] = field(default_factory=dict)
    listed: _Listed = field(default_factory=_Listed)

    def __call__(self) -> Dataset:
        data, listed = read(self.data, **self.options), self.listed
        if listed.prompt and all(example.choices for example in data):
            raise ZooError(f"A suite's prompt is for open questions, and {data.source} has none. Remove the prompt.")
        part = listed.applied_to(data[: listed.limit])
        if len(part) < len(data):
            part.notes += (f"The suite keeps the first {len(part):,} of the split's {len(data):,} questions.",)
        return part


def benchmarks_of(
    items: Sequence[Any], suite: PathLike | None = None, **read_options: Any
) -> dict[str, Callable[[], Dataset]]:
    """Map a short, unique label for each benchmark to a picklable function that reads it. Nothing is read yet.

    Args:
        items: Each is whatever `zoo.read` takes, a benchmark's name included, or the name of a suite.
        suite: A suite's name, or its YAML file. Its benchmarks follow the items.
        read_options: Those of `zoo.read`. They apply to the user's own files, unless a suite gives one its own.
    """
    options = {name: value for name, value in read_options.items() if value is not None}
    found: list[tuple[list[str], _Column]] = []
    for item in items:
        entry = entry_named("suite", item)
        found += _registered(entry) if entry else [_column(item, options, _Listed())]
    if suite is not None:
        entry = entry_named("suite", suite)
        found += _registered(entry) if entry else _in_file(as_path(suite), options)
    if not found:
        raise ZooError("Name a benchmark: a file, or one of those that `zoo list benchmark` shows.")
    # Two suites may share a benchmark. Data in memory cannot be compared cheaply, so it counts by identity.
    keys = [repr((each.data if _paths(each.data) else id(each.data), each.options, each.listed)) for _, each in found]
    return _labelled(list(dict(zip(keys, found, strict=True)).values()))


def _registered(suite: Entry) -> Iterator[tuple[list[str], _Column]]:
    for word in suite.benchmarks:
        yield _from_hub(find("benchmark", as_meant("benchmark", word, suite.plugin)), _Listed())


def _from_hub(entry: Entry, listed: _Listed, **options: Any) -> tuple[list[str], _Column]:
    # With its plugin's name, no file can be taken for it.
    return [listed.name or _plain(label(entry))], _Column(f"{entry.plugin}:{entry.name}", options, listed)


def _in_file(path: Path, options: dict[str, Any]) -> Iterator[tuple[list[str], _Column]]:
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on an overlong name)
        raise ZooError(f"There is no suite or file {path}. {suggest(str(path), map(label, entries('suite')))}")
    try:
        rows = yaml.safe_load(read_text(path, None))
    except (yaml.YAMLError, RecursionError) as error:
        raise ZooError(f"Cannot read {path} as YAML: {error}") from error
    if not (isinstance(rows, list) and rows and all(isinstance(row, str | dict) for row in rows)):
        raise ZooError(f"{path} must be a list of benchmarks, each a name or as `- {{name: mine, data: val.csv}}`.")
    names = set()
    for number, row in enumerate(rows, 1):
        try:
            listed = _Listed.model_validate(row if isinstance(row, dict) else {"data": row})
            for term in parse(listed.metric) if listed.metric else ():
                find("metric", as_meant("metric", term.word))
            if not (listed.data or entry_named("benchmark", listed.name, str(path.parent))):
                raise ZooError("'data' is required, unless the name is a benchmark's.")
            if listed.name and listed.name.lower() in names:
                raise ZooError(f"The name {listed.name!r} is used twice.")
        except (ValidationError, ZooError) as error:
            why = explain(error, _Listed) if isinstance(error, ValidationError) else error
            raise ZooError(f"Entry {number} of {path} is not valid. {why}") from error
        names.add((listed.name or "").lower())
        yield _column(listed.data or listed.name, options, listed, path.absolute().parent)


def _column(
    data: Any, options: dict[str, Any], listed: _Listed, folder: Path | None = None
) -> tuple[list[str], _Column]:
    """Return the labels that would suit some data, best first, and its reader. `folder` is that of a suite's file."""
    own = listed.model_dump(include={"format", "columns", "images"}, exclude_none=True)
    if folder and listed.images:
        own["images"] = _beside(listed.images, folder, hub=":" in listed.images)
    listed = listed.model_copy(update={"data": None})
    if not (paths := _paths(data)):
        return _labels(data.source if isinstance(data, Dataset) else ""), _Column(data, options)
    entry, paths = benchmark_in(paths, str(folder or ""))
    if entry and not paths:
        return _from_hub(entry, listed, **own)
    paths = [_beside(path, folder) if folder else path for path in paths]
    labels = _labels(paths[0])
    if entry:
        labels = [_plain(each) for each in (label(entry), *(f"{label(entry)}-{each}" for each in labels))]
        paths[0] = f"{entry.plugin}:{entry.name}={paths[0]}"
    return [listed.name] if listed.name else labels, _Column(paths, options | own, listed)


def _paths(data: Any) -> list[str]:
    names = list(data) if isinstance(data, list | tuple) else [data]
    return list(map(os.fspath, names)) if all(isinstance(name, str | os.PathLike) for name in names) else []


def _beside(name: str, folder: Path, *, hub: bool = True) -> str:
    path = folder / as_path(name)
    return name if hub and is_hub_id(Path(name), folder) and not os.path.lexists(path) else str(path)


def _labels(name: str) -> list[str]:
    """Return a file's stem, and then that with its folders or its suffix."""
    file, _, part = name.rpartition(":") if ":" in name[2:] else (name, "", "")
    path = Path(file)
    words = [*path.parts[:-1], _AFTER_THE_STEM.sub("", path.name, count=1)]
    words = [word for word in words if _plain(word)] or ["data"]
    spellings = [words[-1:], words[-2:], [path.name], words[-3:]]
    return [_plain("-".join([*each, part])) or "data" for each in spellings]


def _plain(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")


def _labelled(found: list[tuple[list[str], _Column]]) -> dict[str, Callable[[], Dataset]]:
    """Give each column the first of its labels that no other would have, or else a number."""
    columns: dict[str, Callable[[], Dataset]] = {}
    claims = Counter(name for labels, _ in found for name in {each.lower() for each in labels})
    for labels, column in found:
        name = best = next((each for each in labels if claims[each.lower()] == 1), labels[0])
        number = 1
        while name.lower() in map(str.lower, columns):
            name = f"{best}-{(number := number + 1)}"
        columns[name] = column
    return columns
