"""Showing in `help()` the descriptions that are written beside fields."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import TypeVar

Class = TypeVar("Class", bound=type)
_DOCUMENTED: set[type] = set()


def documented(cls: Class) -> Class:
    """Add to a class's docstring those under its attributes, which Python discards, and any documented base's."""
    sections = [inspect.cleandoc(cls.__doc__ or "")]
    if attributes := _attribute_docstrings(cls.__module__).get(cls.__name__):
        sections.append(listing("Attributes", attributes))
    sections += [f"From {base.__name__}: {base.__doc__}" for base in cls.__bases__ if base in _DOCUMENTED]
    cls.__doc__ = "\n\n".join(sections)
    _DOCUMENTED.add(cls)
    return cls


def listing(heading: str, meanings: Mapping[str, str | None]) -> str:
    """Lay out names with their meanings as one section of a docstring."""
    lines = (" ".join(f"{name}: {meaning}".split()) for name, meaning in meanings.items())
    wrapper = textwrap.TextWrapper(112, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return "\n".join([f"{heading}:", *map(wrapper.fill, lines)])


@cache
def _attribute_docstrings(module: str) -> dict[str, dict[str, str]]:
    """Return them by class and then by attribute. A module that is installed without its source has none."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except OSError:
        return {}
    found: dict[str, dict[str, str]] = {}
    for owner in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for pair in pairwise(owner.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))) if name[0] != "_":
                    found.setdefault(owner.name, {})[name] = text
    return found
