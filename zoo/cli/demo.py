"""`zoo demo` and `zoo shapes`: trying the zoo without data."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zoo.cli.options import Device, Json, Tiny
from zoo.cli.output import show, show_json, show_table

app = typer.Typer()
MODEL = "resnet18(size=96)+distilgpt2(frozen=true)+coattn+genhead(tied=true)"
TINY_MODEL = "resnet18+gru+coattn+genhead"  # a tiny text model is random, so it cannot stay frozen


@app.command()
def demo(
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the run in this folder.")] = None,
    tiny: Tiny = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Train a model on drawn shapes, and ask it questions. It needs no data."""
    import zoo
    from zoo.data.shapes import shapes
    from zoo.progress import say
    from zoo.training.cpu_tuning import reuse_memory

    reuse_memory()
    data, test = shapes(photos=400, seed=0), shapes(photos=50, seed=1)
    name, rate = (TINY_MODEL, 2e-2) if tiny else (MODEL, 1e-3)
    say(f"Training {name} on {len(data):,} questions about drawn shapes.")
    model = zoo.train(name, data, out=out, tiny=tiny, device=device, epochs=4, batch_size=32, lr=rate).model
    report = zoo.evaluate(model, test, shuffled=True)
    accuracy, shuffled = report.metrics["accuracy"], report.baselines["shuffled"]["accuracy"]
    asked = test[:20:5]
    answers = model.ask_many([(example.photo, example.question) for example in asked])
    rows = [
        {"question": answer.question, "text": answer.text, "confidence": answer.confidence, "truth": example.answer}
        for example, answer in zip(asked, answers, strict=True)
    ]
    if json:
        return show_json({"name": model.name, "accuracy": accuracy, "shuffled": shuffled, "answers": rows})
    show(f"\nAccuracy on {len(test)} questions about new drawings: {accuracy:.1f}")
    show(f"With the drawings shuffled among the questions: {shuffled:.1f}\n")
    cells = [(row["question"], row["text"], f"{row['confidence']:.0%}", row["truth"]) for row in rows]
    return show_table(["question", "answer", "confidence", "truth"], cells)


@app.command("shapes")
def draw_shapes(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    photos: Annotated[
        int, Option(metavar="N", min=4, max=10_000, help="Training photos. A quarter as many more are for testing.")
    ] = 200,
    json: Json = False,
) -> None:
    """Write a small data set of drawn shapes, to try the other commands on."""
    from zoo.data.shape_files import write_shapes
    from zoo.files import as_path

    rows = write_shapes(as_path(folder), photos)
    if json:
        return show_json({"folder": str(folder), "rows": rows})
    return show_table(["file", "rows"], [(folder / name, f"{count:,}") for name, count in rows.items()])
