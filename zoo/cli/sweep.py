"""`zoo sweep` and `zoo report`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from typer import Argument, Option

import zoo
from zoo.cli.options import Annotations, Columns, Encoding, FormatName, Images, Json, SkipBad, Tiny, read_splits
from zoo.cli.output import show, show_blocks, show_json
from zoo.cli.settings import Assignments, Epochs, Val, Weights, gather_settings, mixed, read_config
from zoo.errors import ZooError, explain
from zoo.files import as_path

app = typer.Typer()

Baseline = Annotated[str | None, Option(metavar="NAME", help="The model that the others are compared with.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")]


class _Plan(BaseModel):
    """What a sweep's YAML file and the command's flags can both say. Any other key is a training setting."""

    model_config = ConfigDict(extra="allow")

    patterns: str | list[Any]
    train: Path | Annotated[list[Path], Field(min_length=1)]
    weights: str | float | list[float] | None = None
    out: Path
    val: Path | None = None
    test: Path | list[Path] = []
    baseline: str | None = None
    annotations: Path | list[Path] = []
    images: Path | None = None
    columns: str | dict[str, str] | None = None
    encoding: str | None = None
    format: str | None = None
    seeds: int | list[int] = 1
    grid: dict[str, Any] = {}
    exclude: str | list[Any] = []
    blind: bool = False
    tiny: bool = False
    pretrained: bool = True
    workers: int | None = None
    ray: str | None = None
    device: str = "auto"


@app.command()
def sweep(
    patterns: Annotated[list[str] | None, Argument(help="Names, with {a,b} alternatives or * for a slot.")] = None,
    train: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The training questions. Repeat it to mix several sets.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The sweep's folder.")] = None,
    weights: Weights = None,
    val: Val = None,
    test: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Held-out questions that rank the trials. Repeat it to score them on more sets."),
    ] = None,
    baseline: Baseline = None,
    seeds: Annotated[str | None, Option(metavar="N", help="How many seeds; or which, as 0,1,7.")] = None,
    epochs: Epochs = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Chooses the best epochs, and ranks the trials.")] = None,
    prompt: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Text around {question}. Repeat it to try several.")
    ] = None,
    config: Annotated[Path | None, Option(metavar="YAML", help="A file of these options and of settings.")] = None,
    assignments: Assignments = None,
    exclude: Annotated[list[str] | None, Option(metavar="PATTERN", help="Models to leave out; may repeat.")] = None,
    blind: Annotated[bool, Option("--blind", help="Add each model's twin that sees no photo.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the trials and their sizes, and stop.")] = False,
    retry: Annotated[bool, Option("--retry", help="Run the failed trials again.")] = False,
    workers: Annotated[int | None, Option(metavar="N", help="Trials at once; by default one for each GPU.")] = None,
    ray: Ray = None,
    skip_bad: SkipBad = False,
    tiny: Tiny = False,
    annotations: Annotations = None,
    images: Images = None,
    columns: Columns = None,
    encoding: Encoding = None,
    format: FormatName = None,
    device: Annotated[str | None, Option(help="auto, cpu, mps, cuda or cuda:N.")] = None,
    json: Json = False,
) -> None:
    """Train and compare many models. Repeat the command to carry on.

    A setting with alternatives, as in --set "lr={1e-3,3e-4}", is tried with each of them.
    """
    flags = {
        **{
            "patterns": patterns or None,
            "train": train or None,
            "out": out,
            "val": val,
            "test": test or None,
            "baseline": baseline,
            "epochs": epochs,
        },
        **{"images": images, "columns": columns, "encoding": encoding, "format": format, "exclude": exclude or None},
        **{"blind": blind or None, "tiny": tiny or None, "skip_bad": skip_bad or None, "workers": workers},
        **{"annotations": annotations or None, "metric": metric, "weights": weights, "prompt": prompt or None},
        **{"ray": ray, "device": device, "seeds": seeds.strip(",").split(",") if seeds and "," in seeds else seeds},
    }
    plan = _plan(read_config(config), gather_settings({}, assignments, **flags))
    reading = {key: plan.pop(key) for key in ("images", "columns", "encoding", "format")}
    given = (plan.pop(key) for key in ("train", "test", "annotations"))
    sets, tests, files = (each if isinstance(each, list) else [each] for each in given)
    splits = read_splits([*sets, plan.pop("val"), *tests], files, **reading)
    data, (checks, *tests) = mixed(splits[: len(sets)], plan.pop("weights")), splits[len(sets) :]
    table = zoo.sweep(plan.pop("patterns"), data, val=checks, test=tests or None, **plan, dry_run=dry_run, retry=retry)
    show_findings(table, json, None if dry_run else plan["out"])
    raise typer.Exit(int(bool(table.failed)))


@app.command()
def report(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A sweep's or a benchmark's folder. It may still be running.")
    ],
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="Any metric; by default the sweep's own."),
    ] = None,
    baseline: Baseline = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write CSV, Markdown, LaTeX and HTML here.")] = None,
    json: Json = False,
) -> None:
    """Show a sweep's leaderboard and the effect of each part, or a benchmark's table."""
    kind = zoo.BenchmarkTable if (as_path(folder) / "benchmark.json").exists() else zoo.Table
    table = kind.read(folder, metric=metric, baseline=baseline)
    if out is not None:
        table.export(out)
    show_findings(table, json)


def _plan(file: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """Flags win over the file, and over its grid."""
    from zoo.sweeps.patterns import expand
    from zoo.training.settings import Settings

    try:
        plan = _Plan.model_validate(file | flags)
    except ValidationError as error:
        raise ZooError(f"In the sweep's options: {explain(error, _Plan)}") from error
    settings = dict(plan.model_extra or {})
    grid = {key: values for key, values in plan.grid.items() if key not in flags}
    for key, value in list(settings.items()):
        if key == "prompt":  # its braces are its own
            if isinstance(value, list):
                grid[key] = settings.pop(key)
        elif isinstance(value, str) and "{" in value:
            grid[key] = expand(settings.pop(key))
    Settings.of(settings)  # a misspelt key is refused before anything slow
    return {key: getattr(plan, key) for key in _Plan.model_fields} | settings | {"grid": grid}


def show_findings(table: "zoo.Table | zoo.BenchmarkTable", json: bool, out: Path | None = None) -> None:
    if json:
        show_json(table.to_dict())
        return
    if sys.stdout.isatty():
        show_blocks(table.blocks())
    else:  # with no width to fit, no cell is folded
        show(str(table))
    if out is not None:
        show(f"The report is {out / 'report.html'}. The same folder has the table as CSV, Markdown and LaTeX.")
