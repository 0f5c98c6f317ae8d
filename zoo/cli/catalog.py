"""`zoo list`, `info`, `plugins` and `cache`: what there is."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from zoo.cli.options import Json, Tiny
from zoo.cli.output import show, show_json, show_table

app = typer.Typer()


@app.command("list")
def list_entries(
    kind: Annotated[
        str | None, Argument(help="image, text, fusion, head, recipe, format, metric, predictor, benchmark or suite.")
    ] = None,
    json: Json = False,
) -> None:
    """List the parts, recipes, formats, metrics, predictors, benchmarks and suites."""
    from zoo.catalog import lookup
    from zoo.progress import say

    entries = lookup.entries(kind and kind.lower().removesuffix("s"))
    if json:
        show_json([entry.model_dump(include={"kind", "name", "summary", "plugin", "trained"}) for entry in entries])
    else:
        rows = [
            (entry.kind, lookup.label(entry), "[trained] " * entry.trained + entry.summary, entry.plugin)
            for entry in entries
        ]
        show_table(["kind", "name", "summary", "plugin"], rows)
    for plugin in lookup.plugins():
        if plugin.error:
            say(f"warning: the plugin {plugin.name!r} failed to load; `zoo plugins` says why.")


@app.command()
def info(
    name: Annotated[str, Argument(help="Four parts, a recipe, or any word from `zoo list`.")],
    kind: Annotated[str | None, Option(help="Which kind of entry a word means, as fusion or metric.")] = None,
    tiny: Tiny = False,
    json: Json = False,
) -> None:
    """Describe a model, or one part, format, metric or benchmark. No weights are fetched.

    A word that is a recipe too, such as mcb or lxmert, means the recipe. For the part, add --kind, as in
    `zoo info mcb --kind fusion`.
    """
    from zoo.catalog.describing import describe_entry, entries_called

    entries = entries_called(name, kind and kind.lower())
    if entries and all(entry.kind != "recipe" for entry in entries):
        found = list(map(describe_entry, entries))
        return show_json(found) if json else _show_entries(found)
    if not json:
        for entry in (each for each in entries if each.kind != "recipe"):
            show(f"This is the recipe. For the {entry.kind} part, add --kind {entry.kind}.")
    from zoo.model.description import describe

    about = describe(name, tiny=tiny)
    if json:
        return show_json(about)
    show(about["name"] + "\n")
    rows = [
        (part["kind"], part["name"], part["width"] or "", f"{part['parameters']:,}", f"{part['trainable']:,}")
        for part in about["parts"]
    ]
    total = ("", "", "", f"{about['parameters']:,}", f"{about['trainable']:,}")
    show_table(["slot", "part", "width", "parameters", "trainable"], [*rows, total])
    show("A vocabulary that grows from the training data is counted as empty.\n")
    options = [
        (part["name"], key, _spell(option["value"]), option["description"])
        for part in about["parts"]
        for key, option in part["options"].items()
    ]
    show_table(["part", "option", "value", "meaning"], options)
    for key, value in (about["recipe"] or {}).items():
        if value:
            text = ", ".join(f"{k}={_spell(v)}" for k, v in value.items()) if isinstance(value, dict) else value
            show(f"\n{'paper' if key == 'source' else key}: {text}")
    return None


@app.command()
def plugins(json: Json = False) -> None:
    """Show each plugin's version, what it adds, and why one failed to load."""
    from zoo.catalog import lookup

    reports: list[dict[str, Any]] = [
        {
            "name": plugin.name,
            "package": plugin.package,
            "version": plugin.version,
            "status": "failed" if plugin.error else "loaded" if plugin.enabled else "left out by ZOO_PLUGINS",
            "error": plugin.error,
            "adds": [{"kind": kind, "name": name} for kind, name in plugin.entries],
            "conflicts": [
                f"{other.plugin} has a {kind} called {name!r} too: write {plugin.name}:{name} for this one."
                for kind, name in plugin.entries
                for other in lookup.claims(kind, name)
                if other.plugin != plugin.name
            ],
        }
        for plugin in lookup.plugins()
    ]
    if json:
        return show_json(reports)
    for report in reports:
        show(f"{report['name']} ({report['package']} {report['version']}): {report['status']}")
        for kind in dict.fromkeys(entry["kind"] for entry in report["adds"]):
            show(f"  {kind}: {', '.join(entry['name'] for entry in report['adds'] if entry['kind'] == kind)}")
        for remark in filter(None, [report["error"], *report["conflicts"]]):
            show(f"  ! {remark}")
    return None


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Delete it.")] = False, json: Json = False) -> None:
    """Show or clear the cache of what frozen image encoders and text models gave.

    Past ZOO_CACHE_GB, the encoder that was unused longest goes first. One that was used in the last day loses only its
    oldest entries. Frozen text models are cached only on a CPU.
    """
    from rich.filesize import decimal

    from zoo.inputs.cache_directory import cache_root, contents

    folder, held = cache_root(), contents(clear=clear)
    size = sum(each["bytes"] for each in held)
    if json:
        return show_json({"folder": str(folder), "bytes": size, "cleared": clear, "encoders": held})
    if held:
        rows = [(each["encoder"], f"{each['entries']:,}", decimal(each["bytes"])) for each in held]
        show_table(["encoder", "entries", "size"], rows)
    return show(f"{'Cleared ' if clear else ''}{decimal(size)} in {folder}. ZOO_CACHE moves it.")


def _show_entries(entries: list[dict[str, Any]]) -> None:
    for about in entries:
        show(f"{about['kind']} {about['name']}: {about['summary']}\n")
        if about["description"]:
            show(f"{about['description']}\n")
        for key, value in about["facts"].items():
            text = ", ".join(value) if isinstance(value, list) else repr(value) if key == "prompt" else value
            show(f"{key}: {text}")
        options = [
            (key, "required" if each["required"] else _spell(each["value"]), each["description"])
            for key, each in about["options"].items()
        ]
        if options:
            show_table(["option", "default", "meaning"], options)
        show()


def _spell(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
