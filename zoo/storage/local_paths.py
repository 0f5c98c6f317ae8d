"""Reducing local paths to file names, in whatever is made to be shared."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

from zoo.errors import ZooError
from zoo.files import as_path
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice

_NO_PATH = re.compile(r'[<>{}|"?*\n]|://')
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?:@[\w./-]+)?")
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]*$")
_TAKES_A_PATH = re.compile(r"file|folder|director|path", re.IGNORECASE)
_NAMES_A_SOURCE = re.compile(r".*(?:name_or_path|_file)")


def is_path(value: str, about: str) -> bool:
    """Tell whether a value names a file or folder together with a folder that it lies in.

    A relative path that leads nowhere from here looks like other text, so `about`, the option's name, type and
    description, decides.
    """
    path = PureWindowsPath(value)  # which splits at both kinds of slash
    if not path.parent.name:
        return False
    if os.path.exists(as_path(value)):  # noqa: PTH110 - any text may come here
        return True
    if _NO_PATH.search(value):
        return False
    if path.drive or value.startswith(("/", "~", "./", "../")):
        return True
    if _HUB_ID.fullmatch(value) and re.search(r"\bhub\b", about):
        return False
    return bool(_TAKES_A_PATH.search(about) or ("/" in value and _EXTENSION.search(value)))


def file_names(blueprint: Blueprint) -> dict[str, str]:
    """Map each path in the parts' options to its last name. Parts compare options, so different ones stay different."""
    values = [pair for choice in blueprint.members for pair in _texts(choice)]
    taken = {value for value, _ in values}
    names: dict[str, str] = {}
    for path in dict.fromkeys(value for value, about in values if is_path(value, about)):
        twin = next((name for other, name in names.items() if _place(other) == _place(path)), None)
        last = PureWindowsPath(path)
        numbered = (last.name if number == 1 else f"{last.stem}-{number}{last.suffix}" for number in count(1))
        names[path] = twin or next(name for name in numbered if name not in taken)
        taken.add(names[path])
    return names


def _place(path: str) -> str:
    return os.path.realpath(as_path(path))


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    """Copy a JSON value, with the strings that `names` lists replaced at any depth."""
    if isinstance(value, Mapping):
        return {renamed(key, names): renamed(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, names) for each in value]
    return names.get(value, value) if isinstance(value, str) else value


def shared_name(blueprint: Blueprint) -> str:
    """Return the model's name with file names in place of paths."""
    names = file_names(blueprint)
    shared = (choice.mapped(lambda each: replace(each, options=renamed(each.options, names))) for choice in blueprint)
    return "+".join(map(str, shared))


def remove_paths(files: Iterable[Path], names: Mapping[str, str]) -> None:
    """Rewrite what parts and libraries saved, so that it holds `names` in place of paths. Refuse where that fails."""
    spellings = {
        spelling: name
        for path, name in names.items()
        for spelling in (path, os.path.abspath(as_path(path)), os.path.realpath(as_path(path)))  # noqa: PTH100
    }
    for file in (each for each in files if each.is_file() and each.suffix != ".safetensors"):
        if file.suffix == ".json":
            record = json.loads(file.read_bytes())
            shared = renamed(record, spellings)
            if file.name.endswith("config.json"):
                shared = _without_sources(shared)
            if shared != record:
                file.write_text(json.dumps(shared, indent=2), encoding="utf-8")
        content = file.read_bytes()
        for path in filter(os.path.isabs, spellings):
            if os.fsencode(path) in content or json.dumps(path)[1:-1].encode() in content:
                raise ZooError(f"The model cannot be shared: one of its parts writes the path {path} into {file.name}.")


def _without_sources(config: Any) -> Any:
    """Reduce to file names the source paths that transformers records in a configuration, at any depth."""
    if not isinstance(config, dict):
        return config
    return {
        key: PureWindowsPath(value).name
        if isinstance(value, str) and _NAMES_A_SOURCE.fullmatch(key) and is_path(value, "a hub id or a path")
        else _without_sources(value)
        for key, value in config.items()
    }


def _texts(choice: Choice) -> Iterator[tuple[str, str]]:
    """Yield each string in a part's options, with what its option says of itself."""
    values = choice.spec.model_dump(mode="json")
    for key, field in type(choice.spec).model_fields.items():
        for text in _strings([values.get(key), choice.options.get(key)]):
            yield text, f"{key} {field.annotation} {field.description}"


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _strings(each)
