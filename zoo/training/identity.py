"""What a run's or a trial's result depends on, and how two such records differ."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from zoo.catalog import lookup
from zoo.catalog.plugins import DISTRIBUTION
from zoo.data.examples import Dataset, Example
from zoo.errors import ZooError
from zoo.files import file_digest
from zoo.model.model import Model
from zoo.network.blueprint import Blueprint
from zoo.storage.limits import named_paths
from zoo.storage.provenance import samples
from zoo.storage.references import fixed_tensors
from zoo.storage.weights import digest_of
from zoo.training.settings import INCIDENTAL, UNRECORDED, Settings

# In a folder that an option names, which may hold logs and photos too: features, weights and their configurations.
_INPUT = re.compile(r"[^.].*\.(tsv(\.\d+)?|safetensors|bin|pth?|np[yz]|h5|hdf5|mdb|json|txt|model|jinja)")


def run_identity(
    model: Model, data: Dataset, val: Dataset, digests: Mapping[str, str], settings: Settings
) -> dict[str, Any]:
    """What must be the same for a run to be resumed."""
    # No checkpoint holds these, so a run would go on with whatever the hub has by then.
    fixed = {slot: tensors for slot, part in model.parts.items() if (tensors := fixed_tensors(part))}
    return {
        "model": "+".join(choice.qualified for choice in model.blueprint),
        "tiny": model.head.wiring.tiny,
        "pretrained": sorted(model.inherited),
        "starting weights": model.origin,
        "the model in memory": model.provenance.start or "as built",
        "inputs": model_inputs(model.blueprint)
        | {f"the pretrained {slot} model": digest_of(tensors)[:16] for slot, tensors in fixed.items()},
        "training data": describe_data(data, digests),
        "validation data": describe_data(val, digests),
        "settings": settings.model_dump(mode="json", exclude={*INCIDENTAL, "start_from"}),
    }


def model_inputs(blueprint: Blueprint) -> dict[str, str]:
    """The content of the files that a name's options name, and the versions of its plugins.

    The zoo's own version is not among them: a run resumes after an upgrade, under the edition that it recorded.
    """
    found = {}
    for choice in blueprint:
        plugin = lookup.plugin_of(choice.entry)
        if plugin.package not in ("", DISTRIBUTION):
            found[f"the plugin {plugin.name}"] = plugin.version
        for path in named_paths(choice):
            try:
                files = [each for each in path.iterdir() if _INPUT.fullmatch(each.name)] if path.is_dir() else [path]
                found |= {f"the content of {file}": _content(file) for file in sorted(filter(Path.is_file, files))}
            except OSError as error:
                raise ZooError(f"Cannot read {error.filename}, which {choice} names: {error.strerror}.") from error
    return found


def describe_data(data: Sequence[Example], digests: Mapping[str, str]) -> str:
    """A split by its content, wherever it lies. A photo with no digest counts by its id."""
    hasher = hashlib.sha256()
    for example in data:
        photo = digests.get(example.photo.key, example.photo.id)
        choices = [example.choices, example.right_choice] if example.choices else []
        hasher.update(json.dumps([photo, example.question, example.answers, *choices]).encode())
    return f"{len(data)} questions ({hasher.hexdigest()[:16]})"


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Keys that only `now` has are newer than what was stored, which had no say in them.

    An input that is gone is not compared either: a part that still needs it says so itself.
    """
    changes = []
    for key, old in before.items():
        new = now.get(key)
        if key == "settings":
            changes += differences(UNRECORDED | old, new or {})
        elif key == "inputs":
            changes += differences(old, old | (new or {}))
        elif old != new:
            changes.append(f"{key} was {_brief(old)} and is now {_brief(new)}")
    return changes


@contextmanager
def starting(model: Model, out: Path) -> Iterator[None]:
    """Note the weights that a run in `out` starts from. A model that this run has moved on is still that start."""
    record, out = model.provenance, out.absolute()
    start, left = record.runs.get(out, (None, None))
    if left != _sampled(model):
        changed = record.changed(model, grown=model.trained and not model.blueprint.comes_trained)
        start = f"one with its own weights ({digest_of(changed)[:16]})" if changed else None
    record.start = start
    try:
        yield
    finally:
        record.runs[out] = start, _sampled(model)


def _sampled(model: Model) -> str:
    return digest_of({name: sample for name, (_, sample) in samples(model).items()})


def _content(path: Path) -> str:
    file = path.stat()
    return _hashed(path.absolute(), file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns)


@cache
def _hashed(path: Path, *version: int) -> str:
    """Once in a process for each version of a file, since features take tens of gigabytes."""
    return file_digest(path)[:16]


def _brief(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
