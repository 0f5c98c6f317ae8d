"""`zoo benchmark`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import zoo
from zoo.cli.options import Columns, Device, Encoding, FormatName, Images, Json, MaxTokens, Prompt, SkipBad
from zoo.cli.sweep import Baseline, Ray, show_findings

app = typer.Typer()

_LABELLED = r"((?:[^=()/\\]|\([^=()]*\))+)=(.+)"


@app.command()
def benchmark(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Folders, hub ids or recipes. LABEL=MODEL names one's row.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The table's folder.")],
    data: Annotated[
        list[str] | None, Option(metavar="FILE", help="A benchmark's name or file. Repeat it for each column.")
    ] = None,
    suite: Annotated[str | None, Option(metavar="YAML", help="A file of benchmarks, or a suite's name.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N questions of each benchmark.")] = None,
    max_tokens: MaxTokens = None,
    prompt: Prompt = None,
    blind: Annotated[bool, Option("--blind", help="Add each model's score without the photos.")] = False,
    baseline: Baseline = None,
    batch_size: Annotated[int, Option(metavar="N", help="Questions answered at once.")] = 32,
    skip_bad: SkipBad = False,
    workers: Annotated[int | None, Option(metavar="N", help="Models at once; by default one for each GPU.")] = None,
    ray: Ray = None,
    images: Images = None,
    columns: Columns = None,
    encoding: Encoding = None,
    format: FormatName = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Score many models on many benchmarks, as one table. Repeat the command to carry on.

    The exit status is 1 if a cell failed.
    """
    table = zoo.benchmark(
        list(map(_labelled, models)),
        data or (),
        out=out,
        suite=suite,
        limit=limit,
        max_tokens=max_tokens,
        prompt=prompt,
        blind=blind,
        baseline=baseline,
        batch_size=batch_size,
        skip_bad=skip_bad,
        workers=workers,
        ray=ray,
        device=device,
        images=images,
        columns=columns,
        encoding=encoding,
        format=format,
    )
    show_findings(table, json, out)
    raise typer.Exit(int(bool(table.failed)))


def _labelled(word: str) -> tuple[str, str] | str:
    """Split LABEL=MODEL. An equals sign within a path or a name's options is no such thing."""
    found = None if os.path.exists(word) else re.fullmatch(_LABELLED, word)  # noqa: PTH110 - for any name
    return (found[1], found[2]) if found else word
