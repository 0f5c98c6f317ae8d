"""The files of a plugin that adds one part."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from zoo.catalog import lookup
from zoo.catalog.plugins import RESERVED, normalised
from zoo.errors import ZooError, suggest
from zoo.files import write_text

_EXAMPLES = {
    "image": "{}+gru+stacked+classifier",
    "text": "resnet18+{}+stacked+classifier",
    "fusion": "resnet18+gru+{}+classifier",
    "connector": "siglip(grid=4)+lm(lora=8)+{}+genhead(tied=true)",
    "head": "resnet18+gru+stacked+{}",
}
_SUMMARIES = {
    "image": "A small convolutional network, trained from scratch",
    "text": "A convolution over word embeddings",
    "fusion": "Multi-head attention over the regions, gating the query",
    "connector": "A gated layer that makes a token of each region and its box",
    "head": "A cosine classifier over the training answers",
}


def slot_of(kind: str) -> str:
    """Return the slot of a kind of part."""
    return "fusion" if kind == "connector" else kind


def write_plugin(folder: Path, kind: str, name: str) -> list[Path]:
    if kind not in _EXAMPLES:
        raise ZooError(f"There is no kind of part {kind!r}. {suggest(kind, _EXAMPLES)}")
    package = normalised(f"vqa-zoo-{name}")
    _require_free_name(slot_of(kind), name, package)
    _require_empty(folder)
    module = package.replace("-", "_")
    values = {
        "kind": kind,
        "slot": slot_of(kind),
        "name": name,
        "package": package,
        "module": module,
        "cls": re.sub("[-_]", "", name.title()).removesuffix(kind.title()) + kind.title(),
        "summary": _SUMMARIES[kind],
        "example": _EXAMPLES[kind].format(name),
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": "hook.py",
        f"src/{module}/{kind}.py": f"{kind}.py",
        "tests/test_conformance.py": "test.py",
    }
    templates = Environment(
        loader=PackageLoader("zoo.scaffold", "."), undefined=StrictUndefined, keep_trailing_newline=True
    )
    for path, template in files.items():
        write_text(folder / path, templates.get_template(f"{template}.jinja").render(values))
    return [folder / path for path in files]


def _require_free_name(kind: str, name: str, package: str) -> None:
    if len(name) > 60 or not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise ZooError(f"{name!r} cannot name a part. Use up to 60 letters, digits and single - or _, a letter first.")
    if name in RESERVED:
        raise ZooError(f"The name {name!r} is reserved. Choose another.")
    for plugin in lookup.plugins():
        if normalised(plugin.package) != package and (plugin.name == name or (kind, name) in plugin.entries):
            raise ZooError(f"The name {name!r} is taken, by the plugin {plugin.name!r}. Choose another.")


def _require_empty(folder: Path) -> None:
    """Hidden files may be there, such as .git and .venv: no template has such a name."""
    try:
        visible = [item for item in folder.iterdir() if not item.name.startswith(".")]
    except FileNotFoundError:
        return
    except OSError as error:
        raise ZooError(f"Cannot write into {folder}: {error.strerror}. Choose an empty or new folder.") from error
    if visible:
        raise ZooError(f"{folder} is not empty. Choose an empty or new folder.")
