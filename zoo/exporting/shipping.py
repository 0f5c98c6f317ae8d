"""Writing an export's program and README, and loading that program for the check."""

import re
import runpy
from collections.abc import Sequence
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Template

from zoo.data.questions import Question
from zoo.storage.card import TINY, code_span

_OWN_IMPORT = re.compile(r"^from (zoo\.[\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
_DOCSTRING = re.compile(r'\A""".*?"""\n+', re.DOTALL)
_READER = '"""Reads a photo as the model did in training: upright, in 8-bit RGB, with transparency over white."""\n\n'


def ship(folder: Path, module: str) -> Any:
    """Write `module` as example.py, with the zoo's reader of photos beside it, and return that file's `Model`."""
    (folder / "example.py").write_text(_source(module), encoding="utf-8")
    reader = _bundled("zoo.parts.image_files", {"zoo.errors"})
    (folder / "photos.py").write_text(f"{_READER}ZooError = ValueError\n\n{reader}", encoding="utf-8")
    return runpy.run_path(str(folder / "example.py"))["Model"]


def write_readme(folder: Path, template: str, **values: Any) -> None:
    text = files(__package__).joinpath(template).read_text(encoding="utf-8")
    readme = Template(text, trim_blocks=True).render(values, code=code_span)
    (folder / "README.md").write_text(readme + "\n", encoding="utf-8")


def mark_tiny(folder: Path) -> None:
    """Say under the README's title that these are not the weights that its name suggests."""
    title, _, rest = (folder / "README.md").read_text(encoding="utf-8").partition("\n")
    (folder / "README.md").write_text(f"{title}\n\n{TINY}\n{rest}", encoding="utf-8")


def add_questions(folder: Path, questions: Sequence[Question], *, by_name: bool) -> None:
    """List the model's fixed questions in the README. `by_name` says that the program knows them."""
    lines = ["", "## Its questions", "", "It was trained on these, which `export.json` lists with their answers:", ""]
    lines += [f"- {f'{code_span(each.name)}: ' * bool(each.name)}{code_span(each.text)}" for each in questions]
    if by_name:
        lines += [
            "",
            "`python example.py photo.jpg` and `model.ask_all(photo)` answer them all, each within its answers.",
        ]
    with (folder / "README.md").open("a", encoding="utf-8") as readme:
        readme.write("\n".join([*lines, ""]))


def _bundled(module: str, done: set[str]) -> str:
    """Return a module's code, preceded by that of the zoo's modules that it imports."""
    if module in done:
        return ""
    done.add(module)
    source = _DOCSTRING.sub("", _source(module))
    return "".join(_bundled(each, done) for each in _OWN_IMPORT.findall(source)) + _OWN_IMPORT.sub("", source) + "\n\n"


def _source(module: str) -> str:
    spec: Any = find_spec(module)
    return str(spec.loader.get_source(module))
