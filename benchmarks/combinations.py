"""Run the whole product of the built-in part classes in tiny form: one loss, its gradient and one answer each.

    python benchmarks/combinations.py [IMAGE ...]

Name image encoders to run their share alone. It prints each failure as it comes, then the counts, and exits with 1
if anything failed.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import torch
import yaml

import zoo

SLOTS = ("image", "text", "fusion", "head")
REFUSALS = {
    "cannot continue a text": "refused: the text model cannot continue",
    "no part looks": "refused: nothing looks",
}
ROWS = [("What color is it?", "red"), ("Who?", "a dog")]


def class_words() -> list[list[str]]:
    """For each slot, the first word of each class."""
    registry = yaml.safe_load((Path(__file__).parents[1] / "registry.yaml").read_bytes())
    firsts = [{entry["target"]: word for word, entry in reversed(registry[slot].items())} for slot in SLOTS]
    return [sorted(each.values()) for each in firsts]


def examples() -> zoo.Dataset:
    pixels = np.random.default_rng(0).integers(256, size=(len(ROWS), 40, 48, 3), dtype=np.uint8)
    return zoo.Dataset(
        zoo.Example(id=number, photo=zoo.Photo(pixels[number], id=str(number)), question=question, answers=(answer,))
        for number, (question, answer) in enumerate(ROWS)
    )


def outcome(name: str, data: zoo.Dataset) -> str:
    """Raises whatever is not a refusal up front."""
    try:
        model = zoo.build(name, tiny=True, device="cpu")
    except zoo.ZooError as error:
        for reason, label in REFUSALS.items():
            if reason in str(error):
                return label
        raise
    model.prepare(data)
    model.train()(model.collate(data)).loss.backward()
    norm = torch.nn.utils.get_total_norm([weight.grad for weight in model.parameters() if weight.grad is not None])
    if not 0 < norm < torch.inf:
        raise ValueError(f"the gradient's norm is {norm}")
    (answer,) = model.ask_many([(data[0].photo, data[0].question)], max_tokens=2)
    if not 0 < answer.confidence <= 1:
        raise ValueError(f"the answer's confidence is {answer.confidence}")
    return "trained and answered"


def main(images: list[str]) -> int:
    words, data, counts = class_words(), examples(), Counter({"failed": 0})
    words[0] = images or words[0]
    names = ["+".join(each) for each in product(*words)]
    print(" × ".join(f"{len(each)} {slot}" for each, slot in zip(words, SLOTS, strict=True)), f"= {len(names):,}")
    torch.manual_seed(0)
    for done, name in enumerate(names, 1):
        try:
            counts[outcome(name, data)] += 1
        except Exception as error:
            counts["failed"] += 1
            print(f"{name}: {type(error).__name__}: {error}", flush=True)
        if done % 250 == 0:
            print(f"{done:,} of {len(names):,}", file=sys.stderr, flush=True)
    for label, count in counts.most_common():
        print(f"{count:6,}  {label}")
    print(f"{time.process_time():.0f} s of CPU time")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ZOO_CACHE"] = cache
        sys.exit(main(sys.argv[1:]))
