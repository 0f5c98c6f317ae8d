"""Trains the papers' recipes in small, to show that each learns from the photo.

python benchmarks/recipes.py shapes          all of them, on drawn shapes
python benchmarks/recipes.py TRAIN VAL       the thesis's comparison, on your own data
"""

import argparse
from typing import Any

import torch

import zoo
from zoo.catalog import lookup
from zoo.catalog.grammar import Term
from zoo.data.shapes import shapes
from zoo.network.assembly import assemble
from zoo.network.blueprint import Blueprint
from zoo.network.choice import Choice

LEAD = 30
"""Points by which a recipe that sees the drawings must beat its own score on shuffled ones."""
# A paper's schedule is for a hundred thousand steps. Its optimiser, clipping and targets are kept.
SHORT = {"accumulate": 1, "warmup": 0.05, "schedule": "linear", "patience": None}

NARROWED = {
    "vggpt2": "resnet18+distilgpt2(space=false)+coattn(rescale=false)+genhead(question_loss=true)",
    "gpt2-blind": "none+distilgpt2(space=false)+none+genhead(question_loss=true,tied=true)",
    "saaa": "resnet18+lstm(dim=256,pool=cell,dropout=0.5)+stacked(dim=128,dropout=0.5,rescale=false)+"
    "classifier(answers=1000,hidden=512,input_dropout=0.5)",
    "lstm-qi": "resnet18+lstm(embedding=200,dim=128,layers=2,pool=all,dropout=0.5)+product(dim=512)+"
    "classifier(answers=1000,hidden=0)",
    "hiecoattn": "resnet18+embed(embedding=128,dropout=0.5)+hiecoattn(dim=128,guided=false)+"
    "classifier(answers=1000,hidden=0)",
    "mcb": "resnet18+lstm(dim=128,layers=2,pool=layers)+mcb(dim=512,hidden=64)+"
    "classifier(answers=1000,hidden=0,dropout=0.1)",
    "butd": "resnet18+gru(dim=256,tanh=false,dropout=0)+topdown(dim=256)+"
    "classifier(answers=1000,hidden=512,weight_norm=true,input_dropout=0,loss=sigmoid)",
    "seq2seq": "none+gru(dim=128,layers=3,pool=layers,tanh=false,dropout=0)+none+gru(dim=128,embedding=128)",
}


def in_small(recipe: str) -> zoo.Model:
    """Its text model, fusion and head in tiny form, behind a pretrained ResNet-18 unless it is blind."""
    blueprint = Blueprint.of(recipe).tiny()
    if not blueprint.image.traits.blind:
        blueprint = blueprint.having(Choice.of("image", Term("resnet18", {"size": 96})))
    torch.manual_seed(0)
    real = blueprint.image
    parts = assemble(blueprint, lambda choice: zoo.Wiring(tiny=choice is not real, pretrained=choice is real))
    return zoo.Model(blueprint, parts)


def show(recipe: str, model: zoo.Model, test: zoo.Dataset) -> float | None:
    """Prints the accuracy, that on shuffled photos and that of each answer type, and gives the lead over shuffled."""
    sees = not model.blueprint.image.traits.blind
    report = zoo.evaluate(model, test, shuffled=sees, batch_size=128)
    accuracy, (low, high) = report.metrics["accuracy"], report.intervals["accuracy"]
    shuffled = report.baselines["shuffled"]["accuracy"] if sees else None
    cells = [
        f"`{recipe}`",
        f"{accuracy:.1f} ({low:.1f} to {high:.1f})",
        "blind" if shuffled is None else f"{shuffled:.1f}",
        *(f"{kind} {figures['accuracy']:.1f}" for kind, figures in sorted(report.by_type.items())),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return None if shuffled is None else accuracy - shuffled


def on_shapes(recipes: list[str]) -> None:
    short = []
    for recipe in recipes:
        train, test = shapes(photos=300, seed=0), shapes(photos=50, seed=1)
        if recipe == "captioner":  # it reads no question, so it is asked one
            train, test = (each.subset(row for row in each if row.answer_type == "phrase") for each in (train, test))
        # Transformers that normalise after each layer stall at a high rate, and the deepest does so first.
        rate = 4e-4 if recipe == "vlm-12" else 1e-3
        settings: dict[str, Any] = {**SHORT, "epochs": 24_000 // len(train), "batch_size": 32, "lr": rate}
        lead = show(recipe, zoo.train(in_small(recipe), train, **settings).model, test)
        short += [recipe] if lead is not None and lead < LEAD else []
    if short:
        raise SystemExit(f"These lead their shuffled score by under {LEAD} points: {', '.join(short)}")


def on_data(recipes: list[str], train: zoo.Dataset, test: zoo.Dataset) -> None:
    for recipe in recipes:
        name, papers = NARROWED[recipe], lookup.find("recipe", recipe).training
        length = {"epochs": 2, "lr": 1e-3} if "gpt2" in name else {"epochs": 12, "lr": 2e-3}
        settings = {**papers, **SHORT, **length, "batch_size": 64}
        show(recipe, zoo.train(name, train, holdout=0.02, **settings).model, test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--only", nargs="+", metavar="RECIPE")
    arguments = parser.parse_args()
    if arguments.data == ["shapes"]:
        on_shapes(arguments.only or [entry.name for entry in lookup.entries("recipe") if entry.score])
    else:
        on_data(arguments.only or list(NARROWED), *map(zoo.read, arguments.data))


if __name__ == "__main__":
    main()
