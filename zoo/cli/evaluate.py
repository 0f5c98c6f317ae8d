"""`zoo eval`, `zoo calibrate`, `zoo score` and `zoo compare`."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import zoo
from zoo.cli.options import (
    Annotations,
    Columns,
    Device,
    Encoding,
    FormatName,
    Images,
    Json,
    MaxTokens,
    Precision,
    Prompt,
    SkipBad,
    read_splits,
)
from zoo.cli.output import show, show_json, show_table
from zoo.progress import say

if TYPE_CHECKING:
    from zoo.evaluation.report import Report

app = typer.Typer()

Data = Annotated[list[Path], Option(metavar="FILE", help="The split of questions: a file, its shards or a hub id.")]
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
def evaluate(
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
    images: Images = None,
    columns: Columns = None,
    encoding: Encoding = None,
    format: FormatName = None,
    annotations: Annotations = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Ask a model every question of a split, and score its answers."""
    from zoo.data.checks import has_answers

    [questions] = read_splits([data], annotations, images=images, columns=columns, encoding=encoding, format=format)
    if out is None and not has_answers(questions):
        raise zoo.ZooError(
            f"There are no answers in {questions.source} to score. To keep the predictions, add --out DIR."
        )
    with _tuned(device):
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
def calibrate(
    model: ModelName,
    data: Data,
    out: Annotated[Path | None, Option(metavar="DIR", help="Save a calibrated copy here instead.")] = None,
    prompt: Prompt = None,
    limit: Limit = None,
    batch_size: BatchSize = 32,
    skip_bad: SkipBad = False,
    images: Images = None,
    columns: Columns = None,
    encoding: Encoding = None,
    format: FormatName = None,
    annotations: Annotations = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Learn how often a model is right at each confidence, and store that with it."""
    from zoo.evaluation import calibrating

    [questions] = read_splits([data], annotations, images=images, columns=columns, encoding=encoding, format=format)
    with _tuned(device):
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
def score(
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
    images: Images = None,
    columns: Columns = None,
    encoding: Encoding = None,
    format: FormatName = None,
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """Score anyone's predictions. No photos are needed."""
    # POT would otherwise import each of these that is installed, which takes longer than the scoring.
    for backend in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")
    questions, training = read_splits(
        [data, train], annotations, images=images, columns=columns, encoding=encoding, format=format
    )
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
        str | None, Option(metavar="NAME", help="Any figure that each question has; by default, the headline.")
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
    show_table(
        ["evaluation", "model", found["metric"], "95% interval"],
        [
            (
                e["folder"],
                "\n".join(filter(None, (e["model"], e["prompt"]))),
                number(e["score"], places),
                span(e["interval"], places),
            )
            for e in found["evaluations"]
        ],
    )
    show()
    show_table(
        ["pair", "difference", "95% interval", "higher on", "lower on"],
        [
            (
                f"{d['b']} - {d['a']}",
                number(d["difference"], places),
                span(d["interval"], places),
                d["higher"],
                d["lower"],
            )
            for d in found["differences"]
        ],
    )
    show(f"\nPaired over {found['count']:,} questions. An interval that holds 0 shows no clear lead.")
    for note in found["notes"]:
        show(note)


def _tuned(device: str) -> AbstractContextManager[object]:
    from zoo.network.devices import pick_device
    from zoo.training.cpu_tuning import fast_matmul

    return fast_matmul(pick_device(device))


def _show(report: "Report", out: Path | None, json: bool) -> None:
    if json:
        show_json(report.to_dict())
    else:
        show(f"{report.model}{f' ({report.run})' if report.run else ''} on {report.data}: {report.count:,} questions\n")
        if report.metrics:
            _show_figures(report)
        show("\n".join(report.notes))
    if out is not None:
        say(f"Wrote the predictions and report.html to {out}.")


def _show_figures(report: "Report") -> None:
    from zoo.evaluation.spelling import BASELINE_TITLES, calibration_note, digits, main_figures, number, span

    def with_interval(group: dict[str, Any], name: str) -> tuple[str, str]:
        return number(group[name], digits(name)), span(group["intervals"].get(name), digits(name))

    figures = []
    for name in dict.fromkeys([report.headline, *report.metrics]):
        figures.append((name, *with_interval({**report.metrics, "intervals": report.intervals}, name)))
        if name == "accuracy":
            figures += [(f"  {BASELINE_TITLES[b]}", *with_interval(of, name)) for b, of in report.baselines.items()]
    show_table(["figure", "value", "95% interval"], figures)
    show()
    first, *others = main_figures(report.headline, report.metrics)
    for heading, groups in {"answer type": report.by_type, **report.by_column}.items():
        rows = [
            (label, number(group["count"]), *with_interval(group, first), *(number(group[name]) for name in others))
            for label, group in groups.items()
        ]
        show_table([heading, "questions", first, "95% interval", *others], rows)
        show()
    if report.calibration:
        show(calibration_note(report.calibration))
