"""LXMERT and VL-BERT, started from BERT's weights, on DETR's regions of a few hundred real photos.

    python benchmarks/regions.py FILE [--photos 240] [--epochs 3] [--size 224] [--precision bf16] [--out DIR]

Each model trains on one question a photo, and then answers about a photo that it has not seen, in one call.
DETR runs once for both. The exit status is 1 unless each model's loss falls from every epoch to the next.
"""

import argparse
import random
import sys
from itertools import pairwise
from pathlib import Path

import zoo

NAMES = {
    "lxmert": "detr(size={size})+lxmert(start=bert)+none+gru",
    "vlbert": "detr(size={size})+vlbert+none+meshed",
}
HELD_OUT = 16
# The default rate of new weights suits a small head. LXMERT's cross layers and a meshed decoder are far deeper.
SETTINGS = {"batch_size": 16, "lr": 1e-4, "warmup": 0.1}


def one_question_a_photo(data: zoo.Dataset, count: int) -> zoo.Dataset:
    examples = list({example.photo.key: example for example in data}.values())
    if len(examples) < count:
        sys.exit(f"{data.source} has {len(examples):,} photos, and {count:,} are needed. Lower --photos.")
    return data.subset(random.Random(0).sample(examples, count))


def learns(word: str, data: zoo.Dataset, options: argparse.Namespace) -> bool:
    name, unseen = NAMES[word].format(size=options.size), data[-1]
    run = zoo.train(
        name,
        data[: options.photos],
        val=data[options.photos : -1],
        out=options.out and options.out / word,
        epochs=options.epochs,
        precision=options.precision,
        **SETTINGS,
    )
    losses = [epoch["loss"] for epoch in run.history]
    answer = run.model.ask(unseen.photo.source, unseen.question)
    assert answer.attention is not None
    words, regions = answer.attention.weights.shape
    print(name)
    print("  mean loss by epoch:", ", ".join(f"{loss:.2f}" for loss in losses))
    print(f"  {unseen.photo.id}: {unseen.question} {answer.text!r} (the reference is {unseen.answer!r})")
    print(f"  attention: {words} words over {regions} regions", flush=True)
    return len(losses) > 1 and all(later < earlier for earlier, later in pairwise(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", help="Questions with answers and photos, in any format that zoo reads.")
    parser.add_argument("--photos", type=int, default=240, help="How many to train on.")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--size", type=int, default=224, help="The short side of DETR's input.")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--out", type=Path, help="Keep the runs here.")
    options = parser.parse_args()
    data = one_question_a_photo(zoo.read(options.file), options.photos + HELD_OUT + 1)
    if stuck := [word for word in NAMES if not learns(word, data, options)]:
        sys.exit(f"The loss did not fall for {' and '.join(stuck)}.")


if __name__ == "__main__":
    main()
