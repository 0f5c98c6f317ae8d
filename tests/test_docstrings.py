"""Every public name, with its public methods and properties, has a docstring for `help` to show."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import zoo
import zoo.testing

ROOT = Path(__file__).parents[1]
UNDOCUMENTED = {"Batch.to"}


def public_objects():
    """Yield each public name with its object. Of `Model`, only the members that the manual names are public."""
    manual = "\n".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    named = {"forward", *re.findall(r"\b[Mm]odel\.(\w+)", manual)}
    for module in zoo, zoo.testing:
        for name in module.__all__:
            yield name, (value := getattr(module, name))
            for key, member in own_members(value).items():
                if not key.startswith("_") and (value is not zoo.Model or key in named):
                    yield f"{name}.{key}", member


def own_members(value):
    """Return a class's methods and properties, without those that it inherits from other libraries."""
    bases = reversed(value.__mro__) if inspect.isclass(value) else ()
    members = {key: each for base in bases if base.__module__.startswith("zoo.") for key, each in vars(base).items()}
    kinds = property | cached_property | classmethod | staticmethod
    return {key: each for key, each in members.items() if inspect.isfunction(each) or isinstance(each, kinds)}


def is_documented(name, value):
    text = (value.__doc__ or "").strip()
    return bool(text) and not text.startswith(f"{name}(")  # a dataclass without one gets its signature


def test_every_public_name_has_a_docstring():
    assert {name for name, value in public_objects() if not is_documented(name, value)} <= UNDOCUMENTED
