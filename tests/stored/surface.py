"""What a release promises, as plain data. Run this file with a release's own code to record it in a new folder."""

import base64
import inspect
import json
import sys
import tempfile
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import typer.main
from PIL import Image

import zoo
import zoo.testing
from zoo.catalog import lookup
from zoo.cli.main import app
from zoo.training.settings import Settings

HOSTS = {"image": "resnet18", "text": "gru", "fusion": "coattn", "head": "classifier"}
# Options that change which tensors a part has.
VARIANTS = [
    "resnet18(pooled=true)+gpt2(lora=2)+stacked(hops=2)+genhead(tied=true)",
    "resnet18+bert(lora=2)+hiecoattn(mode=parallel)+genhead",
    "resnet18+lm(regions=true)+none+genhead",
    "resnet18+vlbert+coattn(heads=2)+genhead",
]
# The manual names these, and calls the rest of a model private.
MODEL_MEMBERS = {"ask", "ask_many", "collate", "forward", "name", "prepare", "push_to_hub", "save"}


def colours(photos=12):
    """Two questions about each of some plain photos."""
    rows = []
    for number in range(photos):
        colour = ("red", "green", "blue", "yellow")[number % 4]
        image = Image.new("RGB", (16, 16), colour)
        image.putpixel((0, 0), (number, 0, 0))
        photo = zoo.Photo(image, id=f"photo-{number}")
        for question, answer in (("What colour?", colour), ("What do you see here?", f"a {colour} square")):
            rows.append(zoo.Example(id=len(rows), photo=photo, question=question, answers=(answer,)))
    return zoo.Dataset(rows)


def names():
    """A model for each built-in part, and every recipe."""
    entries = [entry for entry in lookup.entries() if entry.plugin == "builtin"]
    found = []
    for entry in entries:
        if entry.kind in HOSTS:
            blind = {"image": "none"} if (entry.kind, entry.name) == ("fusion", "none") else {}
            found.append("+".join((HOSTS | blind | {entry.kind: entry.name}).values()))
    return [*dict.fromkeys(found), *VARIANTS, *(entry.name for entry in entries if entry.kind == "recipe")]


def model_surface(name, folder):
    """For each slot, its spec and the shape of each of its tensors."""
    if name == "lxmert-vqa":
        blobs = [base64.b64encode(np.ones(count, "f").tobytes()).decode() for count in (4, 8)]
        (folder / "regions.tsv").write_text("\t".join(["1", "9", "9", "1", *blobs]))
        (folder / "answers.json").write_text('["red", "no"]')
        name += f'(features="{folder}/regions.tsv",answers="{folder}/answers.json")'
    model = zoo.build(name, tiny=True, device="cpu")
    model.prepare(colours(4))
    surface = {}
    for slot in HOSTS:
        spec = getattr(model, slot).spec.model_dump(mode="json")
        tensors = {key: tensor for key, tensor in model.state_dict().items() if key.startswith(f"{slot}.")}
        surface[slot] = {
            "name": str(getattr(model.blueprint, slot)),
            "spec": {key: Path(value).name if str(folder) in str(value) else value for key, value in spec.items()},
            "tensors": " ".join(f"{key}:{'x'.join(map(str, each.shape))}" for key, each in tensors.items()),
        }
    return surface


def python_surface():
    """Each public name, with its parameters if it is a function and its members if it is a class."""
    exports = {name: getattr(zoo, name) for name in zoo.__all__ if name != "Field"}
    exports |= {f"testing.{name}": getattr(zoo.testing, name) for name in zoo.testing.__all__}
    surface = {}
    for name, value in exports.items():
        surface[name] = _parameters(value) if inspect.isfunction(value) or is_dataclass(value) else []
        if not inspect.isclass(value):
            continue
        own = {key for base in value.__mro__ if base.__module__.startswith("zoo.") for key in vars(base)}
        members = {key for key in own if not key.startswith("_") or key == "__init__"}
        members |= {each.name for each in fields(value) if each.init} if is_dataclass(value) else set()
        for key in sorted(members & MODEL_MEMBERS if value is zoo.Model else members):
            member = getattr(value, key, None)
            surface[f"{name}.{key}"] = (
                _parameters(member) if inspect.isfunction(member) or inspect.ismethod(member) else []
            )
    return surface | {f"setting {key}": [] for key in Settings.model_fields}


def abstract_methods():
    exports = {name: getattr(zoo, name) for name in zoo.__all__}
    return {name: sorted(getattr(each, "__abstractmethods__", ())) for name, each in exports.items()}


def command_surface():
    """Each command's arguments and flags, as `_parameters` gives a function's."""
    return {
        name: [
            [spelling, "keyword" if spelling.startswith("-") else "position", parameter.required]
            for parameter in command.params
            for spelling in (*parameter.opts, *parameter.secondary_opts)
        ]
        for name, command in typer.main.get_command(app).commands.items()
    }


def _parameters(function):
    """[name, "position" or "keyword", whether it is required]"""
    return [
        [name, "keyword" if each.kind is each.KEYWORD_ONLY else "position", each.default is each.empty]
        for name, each in inspect.signature(function).parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _write(path, entries):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    release = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        _write(release / "models.json", {name: model_surface(name, Path(scratch)) for name in names()})
    _write(release / "python.json", python_surface())
    _write(release / "abstract.json", abstract_methods())
    _write(release / "commands.json", command_surface())
