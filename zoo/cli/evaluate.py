"""`zoo eval`, `zoo calibrate`, `zoo score` and `zoo compare`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import zoo
from zoo.cli.options import (
    Device,
    Json,
    MaxTokens,
    Precision,
    Prompt,
    Read,
    SkipBad,
    reads_data,
)
from zoo.cli.output import show, show_blocks, show_json
from zoo.progress import say
from zoo.sheets import Sheet

if TYPE_CHECKING:
    from zoo.evaluation.report import Report

app = typer.Typer()

Data = Annotated[
    list[Path], Option(metavar="FILE", help="The split of questions: a file, shards, a hub id or a benchmark.")
]
By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Break the scores down by this column of the data.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the predictions and an HTML report here.")]
Metrics = Annotated[
    list[str] | None,
    Option("--metrics", metavar="NAMES", help='More than the accuracies, as "length,bleu(smoothing=1),wmd".'),
]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's or run's folder, a hub id or a recipe.")]
BatchSize = Annotated[int, Option(metavar="N", help="Questions answered at once.")]
Limit = Annotated[int | None, Option(metavar="N", help="Only the first N questions.")]
Longest = Annotated[int | None, Option(metavar="N", help="Only the N questions with the longest answers.")]


@app.command("eval")
@reads_data
def evaluate(
    read: Read,
    model: ModelName,
    data: Data,
    out: Out = None,
    metrics: Metrics = None,
    shuffled: Annotated[bool, Option("--shuffled", help="Also score the model on shuffled photos.")] = False,
    prompt: Prompt = None,
    rotate: Annotated[bool, Option("--rotate", help="Also ask with the choices rotated, as MMBench does.")] = False,
    by: By = None,
    limit: Limit = None,
    longest: Longest = None,
    beams: Annotated[int, Option(metavar="N", help="The width of the beam search.")] = 1,
    max_tokens: MaxTokens = None,
    precision: Precision = "auto",
    batch_size: BatchSize = 32,
    skip_bad: SkipBad = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Ask a model every question of a split, and score its answers."""
    from zoo.data.checks import has_answers

    [questions] = read(data)
    if out is None and not has_answers(questions):
        raise zoo.ZooError(
            f"There are no answers in {questions.source} to score. To keep the predictions, add --out DIR."
        )
    report = zoo.evaluate(
        model,
        questions,
        beams=beams,
        max_tokens=max_tokens,
        precision=precision,
        batch_size=batch_size,
        limit=limit,
        longest=longest,
        shuffled=shuffled,
        prompt=prompt,
        rotate=rotate,
        distributed=True,
        by=by or (),
        metrics=metrics or None,
        skip_bad=skip_bad,
        out=out,
        device=device,
    )
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or os.environ.get("RANK", "0") == "0":
        _show(report, out, json)


@app.command()
@reads_data
def calibrate(
    read: Read,
    model: ModelName,
    data: Data,
    out: Annotated[Path | None, Option(metavar="DIR", help="Save a calibrated copy here instead.")] = None,
    prompt: Prompt = None,
    limit: Limit = None,
    batch_size: BatchSize = 32,
    skip_bad: SkipBad = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Learn how often a model is right at each confidence, and store that with it."""
    from zoo.evaluation import calibrating

    [questions] = read(data)
    found = calibrating.calibrate(
        model,
        questions,
        out=out,
        prompt=prompt,
        limit=limit,
        batch_size=batch_size,
        skip_bad=skip_bad,
        device=device,
    )
    if json:
        show_json(found)
        return
    show(
        f"{found['model']} scores {found['accuracy']:.1f} on {found['count']:,} questions.\n"
        f"Calibration error: {found['raw_error']:.3f} before, and {found['error']:.3f} after (cross-validated).\n"
        f"The model is in {found['folder']}."
    )
    show("\n".join(found["notes"]))


@app.command()
@reads_data
def score(
    read: Read,
    results: Annotated[Path, Argument(metavar="RESULTS", help="Predictions, in a leaderboard's format.")],
    data: Data,
    out: Out = None,
    metrics: Metrics = None,
    train: Annotated[Path | None, Option(metavar="FILE", help="The training split, for the baseline.")] = None,
    prediction: Annotated[str | None, Option(metavar="COLUMN", help="The results' column of predictions.")] = None,
    pair_by: Annotated[
        str | None, Option(metavar="COLUMN", help="The results' column of ids; or `order`, for the data's own order.")
    ] = None,
    by: By = None,
    longest: Longest = None,
    skip_bad: SkipBad = False,
    json: Json = False,
) -> None:
    """Score anyone's predictions. No photos are needed."""
    # POT would otherwise import each of these that is installed, which takes longer than the scoring.
    for backend in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")
    questions, training = read(data, train)
    report = zoo.score(
        results,
        questions,
        metrics=metrics or None,
        train=training,
        prediction=prediction,
        pair_by=pair_by,
        by=by or (),
        longest=longest,
        skip_bad=skip_bad,
        out=out,
    )
    _show(report, out, json)


@app.command()
def compare(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Folders that eval or score wrote.")],
    metric: Annotated[
        str | None, Option(metavar="NAME", help="Any figure or metric; by default, the headline.")
    ] = None,
    json: Json = False,
) -> None:
    """Give the paired differences between evaluations, with their intervals."""
    from zoo.evaluation import comparing
    from zoo.evaluation.spelling import digits, number, span

    found = comparing.compare(folders, metric)
    if json:
        show_json(found)
        return
    places = digits(found["metric"])

    def spelt(each: dict[str, Any], key: str) -> list[str]:
        return [number(each[key], places), span(each["interval"], places)]

    own = [
        [e["folder"], f"{e['model']}\n{e['prompt'] or ''}".strip(), *spelt(e, "score")] for e in found["evaluations"]
    ]
    counted = ["higher", "lower"] * (found["differences"][0]["higher"] is not None)
    pairs = [[f"{d['b']} - {d['a']}", *spelt(d, "difference"), *map(d.get, counted)] for d in found["differences"]]
    sheets = (
        Sheet(["evaluation", "model", found["metric"], "95% interval"], own),
        Sheet(["pair", "difference", "95% interval", *(f"{word} on" for word in counted)], pairs),
    )
    basis = (
        f"Differences are paired over the same {found['count']:,} questions. "
        "If an interval includes 0, neither model is clearly ahead."
    )
    show_blocks([*sheets, basis, *found["notes"]])


def _show(report: "Report", out: Path | None, json: bool) -> None:
    if json:
        show_json(report.to_dict())
    else:
        show_blocks(report.blocks())
    if out is not None:
        say(f"Wrote the predictions and report.html to {out}.")
