"""Whether connectors learn from photos, and whether models compare two of them, on drawn shapes.

    python benchmarks/drawn.py connectors    # each connector, with one tower and with two
    python benchmarks/drawn.py pairs         # questions about two photos
    python benchmarks/drawn.py batching      # steps that hold one question about a photo, or four

The towers are pretrained. The language model is a random one of two layers, so that a run takes about a minute.
Training, choosing the epoch and scoring each have photos of their own.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

import zoo
from zoo.data.shapes import shapes

ONE = "resnet18(size=96,standardise=true)"
TWO = f"{ONE}&dinov2(size=42,standardise=true)"
CONNECTORS = ("linear", "mlp", "pixelshuffle", "resampler(tokens=8,layers=1)")
WHICH = {(True, True): "both", (True, False): "first", (False, True): "second", (False, False): "neither"}


def small_language_model(folder: str) -> str:
    torch.manual_seed(0)
    text = zoo.build("none+lm+none+genhead", tiny=True).text
    text.network.save_pretrained(folder)
    text.save(Path(folder))
    return f'lm(model="{folder}",template=<regions><question>)'


def pairs(photos: int, count: int, seed: int, *, naming: bool = False) -> zoo.Dataset:
    """Draw pairs with even answers, so that the first photo alone is worth 50%. `naming` adds a third question."""
    chance = random.Random(seed)
    drawn = [(each.photo, *each.answer.split()[1:]) for each in shapes(photos, seed) if each.answer_type == "phrase"]

    def pick(fits: Callable[[Any], bool]) -> Any:
        return chance.choice([each for each in drawn if fits(each)])

    examples = []
    for number in range(count):
        first, same, circles = chance.choice(drawn), number % 2 == 0, list(WHICH)[number % 4]
        second = pick(lambda each: (each[1] == first[1]) == same and each is not first)  # noqa: B023
        question = "Is the second shape the colour of the first?"
        examples.append(((first[0], second[0]), question, "yes" if same else "no", "colour"))
        if naming:
            colour = chance.choice(drawn)[1]
            found = "yes" if colour in (first[1], second[1]) else "no"
            examples.append(((first[0], second[0]), f"Is either shape {colour}?", found, "naming"))
        shown = tuple(pick(lambda each: (each[2] == "circle") == wanted)[0] for wanted in circles)  # noqa: B023
        examples.append((shown, "Which picture has the circle?", WHICH[circles], "circle"))
    return zoo.Dataset(
        zoo.Example(id=number, photos=shown, question=question, answers=(answer,), answer_type=kind)
        for number, (shown, question, answer, kind) in enumerate(examples)
    )


def score_connectors(lm: str) -> None:
    train, val, test = shapes(200, 0), shapes(20, 1), shapes(100, 2)
    for tower in (ONE, TWO):
        for connector in CONNECTORS:
            name = f"{tower}+{lm}+{connector}+genhead(tied=true)"
            model = zoo.train(name, train, val=val, epochs=8, batch_size=32, lr=3e-3, pretrained_lr=3e-3).model
            report = zoo.evaluate(model, test, shuffled=True)
            scores = report.metrics["accuracy"], report.baselines["shuffled"]["accuracy"]
            print(f"{tower}, {connector}: {scores[0]:.1f}, and {scores[1]:.1f} on shuffled photos", flush=True)


def score_batching(lm: str) -> None:
    """Four epochs leave the task half learnt, which is where the order of the rows would show."""
    train, val, test = shapes(200, 0), shapes(20, 1), shapes(100, 2)
    name, settings = f"{ONE}+{lm}+linear+genhead(tied=true)", {"batch_size": 32, "lr": 3e-3, "pretrained_lr": 3e-3}
    for rows in (1, 4):
        runs = (zoo.train(name, train, val=val, epochs=4, rows_per_photo=rows, seed=n, **settings) for n in range(5))
        scores = [zoo.evaluate(run.model, test).metrics["accuracy"] for run in runs]
        print(f"rows_per_photo={rows}: {sum(scores) / len(scores):.1f}, the mean of {scores}", flush=True)


def score_pairs(lm: str) -> None:
    # A new connector drops the colours before the language model learns to compare them, unless they are asked for.
    train, val, test = pairs(400, 3000, 0, naming=True), pairs(50, 100, 1), pairs(100, 400, 6)
    others = random.Random(0).choices(test.photos(), k=len(test))
    shuffled = [replace(each, photos=(each.photo, other)) for each, other in zip(test, others, strict=True)]
    tower = "resnet18(size=96,grid=1,standardise=true)"
    head = "classifier(hidden=256,dropout=0,input_dropout=0)"
    classic = f"gru(dim=64,embedding=32)+stacked(dim=64)+{head}"
    for rest in (classic, f"{lm}+mlp+{head}"):
        model = zoo.train(
            f"{tower}+{rest}",
            train,
            val=val,
            epochs=10,
            batch_size=32,
            lr=1e-3,
            pretrained_lr=1e-3,
            schedule="constant",
        ).model
        for label, data in (("as drawn", test), ("second photo shuffled", shuffled)):
            scores = {kind: round(each["accuracy"], 1) for kind, each in zoo.evaluate(model, data).by_type.items()}
            print(f"{model.blueprint.fusion}, {label}: {scores}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tasks = {"connectors": score_connectors, "pairs": score_pairs, "batching": score_batching}
    parser.add_argument("task", choices=tasks)
    task = tasks[parser.parse_args().task]
    with tempfile.TemporaryDirectory() as scratch:
        task(small_language_model(scratch))
