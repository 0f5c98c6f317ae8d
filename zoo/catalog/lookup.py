"""The one route from a word to an entry, over installed plugins and classes registered in this process."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, overload

from zoo.catalog.entry import KINDS, Entry
from zoo.catalog.plugins import DISTRIBUTION, IN_PROCESS, Plugin, Registry, discover
from zoo.errors import ZooError, suggest

LOCAL = Plugin(name=IN_PROCESS, package="", version="")
Class = TypeVar("Class", bound=type)


@cache
def installed() -> list[Plugin]:
    return discover()


def plugins() -> list[Plugin]:
    return [*installed(), LOCAL] if LOCAL.entries else installed()


def plugin_of(entry: Entry) -> Plugin:
    return next(plugin for plugin in plugins() if plugin.name == entry.plugin and plugin.entries)


def entries(kind: str | None = None) -> list[Entry]:
    """Every entry, or those of one kind, in the order of kinds and then of registration."""
    if kind is not None and kind not in KINDS:
        raise ZooError(f"There is no kind {kind!r}. {suggest(kind, KINDS)}")
    found = [entry for plugin in plugins() for entry in plugin.entries.values() if kind in (None, entry.kind)]
    return sorted(found, key=lambda entry: KINDS.index(entry.kind))


def claims(kind: str, word: str) -> list[Entry]:
    """The entries that `word` or `plugin:word` could mean."""
    owner, _, name = (piece.strip() for piece in word.lower().rpartition(":"))
    owners = (plugin for plugin in plugins() if owner in ("", plugin.name))
    return [plugin.entries[kind, name] for plugin in owners if (kind, name) in plugin.entries]


def find(kind: str, word: str) -> Entry:
    """The entry that `word` or `plugin:word` names."""
    found = claims(kind, word)
    if len(found) > 1:
        spellings = " or ".join(repr(label(entry)) for entry in found)
        raise ZooError(f"More than one plugin has a {kind} called {word!r}. Write {spellings}.")
    if not found:
        raise ZooError(f"There is no {kind} called {word!r}. {_hint(kind, word)}")
    return found[0]


def label(entry: Entry) -> str:
    """The shortest spelling that means this entry and no other."""
    return entry.name if len(claims(entry.kind, entry.name)) == 1 else f"{entry.plugin}:{entry.name}"


def as_meant(kind: str, word: str, author: str | None = None) -> str:
    """A word that a plugin or the core wrote down means its own entry or the built-in, whatever is installed later."""
    found = claims(kind, word)
    own = [entry for entry in found if entry.plugin == author]
    meant = own or [entry for entry in found if plugin_of(entry).package == DISTRIBUTION]
    return label(meant[0]) if meant else word


def _hint(kind: str, word: str) -> str:
    hints = [suggest(word.lower(), map(label, entries(kind)))]
    if others := [other for other in KINDS if claims(other, word)]:
        hints.append(f"{word!r} is listed under {' and '.join(others)}.")
    for plugin in plugins():
        if plugin.error:
            hints.append(f"The plugin {plugin.name!r} failed to load ({plugin.error}).")
        elif not plugin.enabled:
            hints.append(f"The plugin {plugin.name!r} is left out by ZOO_PLUGINS.")
    return " ".join(hints)


@overload
def register(name: Class, /) -> Class: ...
@overload
def register(name: str | None = None, **fields: Any) -> Callable[[Class], Class]: ...
def register(name: Any = None, **fields: Any) -> Any:
    """Add a part, format, metric or predictor in this process, without packaging it.

    Bare, `@zoo.register` uses the class's name in lower case; `@zoo.register("word")` chooses another.
    Registering a name again replaces it, so a notebook's cell can be run twice.
    """

    def add(target: Class) -> Class:
        kind = getattr(target, "kind", None)
        if not isinstance(target, type) or kind not in KINDS:
            raise ZooError(f"Register a class derived from zoo.Fusion or another interface, not {target!r}.")
        summary = (target.__doc__ or "").strip().partition("\n")[0]
        registry = Registry(LOCAL.name)
        word = name if isinstance(name, str) else target.__name__
        registry.add(kind, word, target, **{"summary": summary, **fields})
        LOCAL.entries.update(registry._entries)
        return target

    return add if isinstance(name, str | None) else add(name)
