"""A VLM against transformers' own `generate`: the same answers, and how much sooner from a cold cache."""

import argparse
import os
import resource
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

import zoo

PROMPT, TOKENS = "{question} Give a very brief answer.", 20
TILE = 512


def questions(data: zoo.Dataset, photos: int, each: int) -> list[zoo.Example]:
    by_photo = defaultdict(list)
    for example in data:
        by_photo[example.photo.key].append(example)
    return [
        example
        for rows in [rows for rows in by_photo.values() if len(rows) >= each][:photos]
        for example in rows[:each]
    ]


def generate(network: Any, processor: Any, rows: list[zoo.Example], side: int) -> list[str]:
    text = [
        [
            {
                "role": "user",
                "content": [{"type": "image"}, {"type": "text", "text": PROMPT.format(question=row.question)}],
            }
        ]
        for row in rows
    ]
    tiling = {"size": {"longest_edge": side * TILE}} if side > 1 else {"do_image_splitting": False}
    inputs = processor(
        images=[[row.photo.image()] for row in rows],
        text=processor.apply_chat_template(text, add_generation_prompt=True),
        return_tensors="pt",
        padding=True,
        padding_side="left",
        **tiling,
    )
    output = network.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)
    return [
        each.strip()
        for each in processor.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    ]


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


@contextmanager
def cold(model_id: str, side: int) -> Iterator[zoo.Model]:
    """A newly loaded model, with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        yield zoo.load(f"vlm(model={model_id},tokens={64 * (side**2 + (side > 1))})", device="cpu")


def many_about_one(model: zoo.Model, rows: list[zoo.Example]) -> None:
    """Print the peak after 8 questions about one photo, and then after 80."""
    for count in (8, 80):
        pairs = [(rows[0].photo, rows[number % len(rows)].question) for number in range(count)]
        model.ask_many(pairs, prompt=PROMPT, max_tokens=TOKENS)
        print(f"{count} questions about one photo: {peak_gigabytes():.2f} GB at the peak", flush=True)


def race(model_id: str, rows: list[zoo.Example], side: int, batches: tuple[int, ...]) -> list[float]:
    """Return the seconds of the zoo, and then those of transformers at each batch size."""
    with cold(model_id, side) as model:
        start = time.perf_counter()
        ours = [each.text for each in model.ask_many(rows, prompt=PROMPT, max_tokens=TOKENS)]
        times = [time.perf_counter() - start]
    print(f"the zoo: {times[0]:.1f} s for {len(rows)} questions", flush=True)
    network = AutoModelForImageTextToText.from_pretrained(model_id, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(model_id)
    for size in batches:
        start = time.perf_counter()
        theirs = [
            text for n in range(0, len(rows), size) for text in generate(network, processor, rows[n : n + size], side)
        ]
        times.append(time.perf_counter() - start)
        same = sum(map(str.__eq__, ours, theirs))
        print(f"transformers, {size} at a time: {times[-1]:.1f} s; {same} answers the same", flush=True)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct", help="one of SmolVLM's kind")
    parser.add_argument("--photos", type=int, default=3)
    parser.add_argument("--each", type=int, default=8, help="questions a photo")
    parser.add_argument("--side", type=int, default=1, help="tiles a side; 1 is no tiling")
    parser.add_argument("--batched", action="store_true", help="time transformers in batches of eight too")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side, since a machine's speed drifts")
    parser.add_argument("--memory", action="store_true", help="only compare peaks, at 8 and 80 questions about a photo")
    arguments = parser.parse_args()
    rows, side = questions(zoo.read(arguments.file), arguments.photos, arguments.each), arguments.side

    if arguments.memory:
        with cold(arguments.model, side) as model:
            many_about_one(model, rows)
        return
    batches = (1, 8) if arguments.batched else (1,)
    rounds = [race(arguments.model, rows, side, batches) for _ in range(arguments.rounds)]
    own, *theirs = map(median, zip(*rounds, strict=True))
    for size, taken in zip(batches, theirs, strict=True):
        print(f"medians, {size} at a time: {own:.1f} s and {taken:.1f} s, which is {taken / own:.2f} times as long")


if __name__ == "__main__":
    main()
