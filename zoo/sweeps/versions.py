"""Knowing that a model is unchanged without loading it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zoo.data.identity import json_digest
from zoo.errors import ZooError
from zoo.files import as_path
from zoo.model.loading import file_of, recipe_for
from zoo.network.blueprint import Blueprint
from zoo.storage.inputs import model_inputs
from zoo.storage.manifest import MANIFEST, Manifest, model_folder


def version_of(source: str) -> str | None:
    """Return a text that changes whenever what `zoo.load` takes `source` for may have; or None if there is none."""
    try:
        return json_digest(_signs(source))
    except Exception:  # loading it says what is wrong, if anything is
        return None


def _signs(source: str) -> Iterator[Any]:
    name, local = recipe_for(source), os.path.exists(as_path(source))  # noqa: PTH110 - a long name is no error here
    if name is None and (local or file_of(source, MANIFEST)):
        folder = model_folder(as_path(source)) if local else _found(source, MANIFEST).parent
        parts = {slot: part.choice(slot) for slot, part in Manifest.read(folder).parts.items()}
        yield (_stamps(folder) if local else folder.name), model_inputs(Blueprint(**parts, recipe=None))
        return
    blueprint = Blueprint.of(name or source)
    yield model_inputs(blueprint), [member.qualified for member in blueprint.members]
    for checkpoint in sorted({str(getattr(each.spec, "model", None) or "") for each in blueprint.members} - {""}):
        # An adapter has no config.json, and its base may move, so it is always loaded.
        folder = _found(checkpoint, "config.json").parent
        yield checkpoint, _stamps(folder) if as_path(checkpoint).is_dir() else folder.name  # the hub's commit


def _found(source: str, name: str) -> Path:
    if (path := file_of(source, name)) is None:
        raise ZooError(f"{source} has no {name}.")
    return path


def _stamps(folder: Path) -> list[Any]:
    files = ((path.relative_to(folder), path.stat()) for path in sorted(folder.rglob("*")) if path.is_file())
    seen = ((path, file) for path, file in files if not path.parts[0].startswith("."))
    return [[path, file.st_size, file.st_mtime_ns, file.st_ctime_ns] for path, file in seen]
