"""Finding installed plugins, and asking each what it adds."""

import os
import re
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import pluggy
import yaml
from packaging.utils import canonicalize_name as normalised
from pydantic import ValidationError

from zoo.catalog.entry import WORD, Entry
from zoo.docstrings import listing
from zoo.errors import ZooError, explain
from zoo.files import PathLike

DISTRIBUTION = "vqa-zoo"
IN_PROCESS, KIT = "local", "conformance-kit"
RESERVED = (IN_PROCESS, KIT)
"""The plugins' names under which `@zoo.register` and the conformance kit add their parts."""
_SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # every command reads the catalogue
hookspec = pluggy.HookspecMarker("zoo")
hookimpl = pluggy.HookimplMarker("zoo")


class Registry:
    __doc__ = f"""Collects a plugin's parts, recipes, formats and metrics. Its `zoo_register` hook receives one.

An entry point in the group `zoo` gives the plugin its name, and points at the module that holds the hook:

    @zoo.hookimpl
    def zoo_register(registry):
        registry.add("fusion", "gate", "my_package.gate:Gate", summary="Gates the query by the photo")
        registry.add_file(Path(__file__).with_name("registry.yaml"))  # which must be in the package's data

A recipe needs `model`, a benchmark `data`, a suite `benchmarks`, and any other entry a `target`.

{listing("Fields", {name: each.description for name, each in Entry.model_fields.items() if name != "plugin"})}

If the hook raises or an entry is invalid, the plugin adds nothing, and `zoo plugins` says why. A target that cannot
be imported is an error only when it is used. A word in an entry means its own plugin's, or else the built-in one.
The bare words accuracy, vqa-official and exact always mean the built-in metrics. Of two plugins with one name, the
built-in or the alphabetically first package loads. The names {" and ".join(RESERVED)} are reserved.
"""

    def __init__(self, plugin: str) -> None:
        self._plugin = plugin
        self._entries: dict[tuple[str, str], Entry] = {}

    def add(self, kind: str, name: str, target: str | type | None = None, **fields: Any) -> None:
        """Add one entry, under a `kind` such as "fusion" or "metric".

        `target` is a class, or `"module:Class"`, which is imported only when the entry is used.
        `fields` are those of an entry in a YAML file, such as `summary`.
        """
        given = {"summary": "", **fields, "kind": kind, "name": str(name).lower(), "target": target}
        try:
            entry = Entry.model_validate({**given, "plugin": self._plugin})
        except ValidationError as error:
            raise ZooError(f"The entry {name!r} is not valid. {explain(error, Entry)}") from error
        if self._entries.setdefault((entry.kind, entry.name), entry) is not entry:
            raise ZooError(f"The {kind} {name!r} is added twice.")

    def add_file(self, path: PathLike) -> None:
        """Add the entries of a YAML file laid out as `kind: {name: {field: value}}`."""
        for kind, entries in _mapping(yaml.load(Path(path).read_bytes(), _SafeLoader), path).items():
            for name, fields in _mapping(entries, path).items():
                self.add(kind, name, **_mapping(fields, path))


def _mapping(value: Any, path: PathLike) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise ZooError(f"{path} must be laid out as kind: {{name: {{field: value}}}}, and has {value!r}.")
    return value or {}


class _Hooks:
    @hookspec
    def zoo_register(self, registry: Registry) -> None:
        """Add this plugin's entries. The module that holds the hook should not import torch."""


@dataclass(kw_only=True)
class Plugin:
    """An installed plugin: its entries, or why it has none."""

    name: str
    package: str
    version: str
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)
    error: str | None = None
    enabled: bool = True


def discover() -> list[Plugin]:
    """Load every plugin that ZOO_PLUGINS allows. One that fails disables only itself."""
    allowed = os.environ.get("ZOO_PLUGINS")
    plugins: list[Plugin] = []
    for point in sorted(entry_points(group="zoo"), key=_ours_first):
        version = point.dist.version if point.dist else ""
        plugin = Plugin(name=point.name.lower(), package=_package(point), version=version)
        if allowed is not None and plugin.package != DISTRIBUTION:
            listed = normalised(allowed).replace(",", " ").split()
            plugin.enabled = normalised(plugin.name) in listed or normalised(plugin.package) in listed
        namesake = next((other for other in plugins if other.name == plugin.name and other.enabled), None)
        if plugin.enabled and namesake:
            plugin.error = f"{namesake.package} already provides a plugin called {plugin.name!r}."
        elif plugin.enabled:
            try:
                with redirect_stdout(sys.stderr):  # a plugin's prints must not spoil a command's JSON
                    plugin.entries = _entries_of(point, plugin.name)
            except ZooError as error:
                plugin.error = str(error)
            except (Exception, SystemExit) as error:
                plugin.error = f"{type(error).__name__}: {error}"
        plugins.append(plugin)
    return plugins


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else ""


def _ours_first(point: EntryPoint) -> tuple[bool, str, str]:
    return _package(point) != DISTRIBUTION, point.name, _package(point)


def _entries_of(point: EntryPoint, name: str) -> dict[tuple[str, str], Entry]:
    if name in RESERVED or not re.fullmatch(WORD, name):
        raise ZooError(
            f"Rename the entry point {name!r}: use letters, digits, - and _, and neither {' nor '.join(RESERVED)}."
        )
    # A manager each: pluggy's own loader stops at the first plugin that raises.
    manager = pluggy.PluginManager("zoo")
    manager.add_hookspecs(_Hooks)
    manager.register(point.load(), name)
    if unknown := sorted(vars(manager.hook).keys() - {"zoo_register"}):
        raise ZooError(f"{point.value} has a hook {unknown[0]!r}, and the only hook is 'zoo_register'.")
    if not manager.hook.zoo_register.get_hookimpls():
        raise ZooError(f"{point.value} has no function zoo_register marked with @zoo.hookimpl.")
    registry = Registry(name)
    manager.hook.zoo_register(registry=registry)
    return registry._entries
