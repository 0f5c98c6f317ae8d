"""`zoo new-plugin` and `zoo check`: for authors of parts."""

import shlex
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zoo.cli.options import Json
from zoo.cli.output import show, show_json

app = typer.Typer()


@app.command("new-plugin")
def new_plugin(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    kind: Annotated[str, Option(help="image, text, fusion, connector or head.")],
    name: Annotated[str, Option(help="The part's word in a model's name.")],
    json: Json = False,
) -> None:
    """Write a small, working package that adds one part."""
    from zoo.scaffold.writing import slot_of, write_plugin

    files = write_plugin(folder, kind.lower(), name.lower())
    if json:
        return show_json({"folder": str(folder), "files": [str(file) for file in files]})
    show("\n".join(map(str, files)))
    place = shlex.quote(str(folder.resolve()))
    return show(f"\nNext:\n  pip install -e {place}\n  zoo check {name.lower()} --kind {slot_of(kind.lower())}")


@app.command()
def check(
    part: Annotated[str, Argument(help='A word with any options, such as "coattn(heads=4)".')],
    kind: Annotated[str | None, Option(help="image, text, fusion or head, where the word is in several.")] = None,
    device: Annotated[str, Option(help="auto is CUDA where there is one, and else the CPU.")] = "auto",
    json: Json = False,
) -> None:
    """Run the conformance kit on a part. The exit status is 1 if a check fails.

    With --json it prints part, kind, passed and checks, each with its check, message and status: passed, failed or
    exempt.
    """
    from zoo.testing import kit
    from zoo.testing.subject import Subject

    with redirect_stdout(sys.stderr):  # an author's own prints are no part of the result
        subject = Subject(part, kind and kind.lower(), device)
    results = []
    for each in kit.applicable(subject):
        with redirect_stdout(sys.stderr):
            results.append(result := kit.run(subject, each))
        if not json:
            show(f"{result.status:7} {result.check}{': ' * (result.status == 'exempt')}{result.message}")
    failed = sum(result.status == "failed" for result in results)
    if json:
        show_json(
            {"part": subject.word, "kind": subject.kind, "passed": not failed, "checks": list(map(asdict, results))}
        )
    else:
        show(f"\n{subject} {f'fails {failed} of {len(results)} checks' if failed else 'conforms'}.")
    raise typer.Exit(1 if failed else 0)
