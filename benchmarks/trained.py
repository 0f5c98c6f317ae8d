"""The trained recipes against transformers' own classes, asked one question at a time.

python benchmarks/trained.py agreement blip-vqa FILE --questions 200
python benchmarks/trained.py agreement smolvlm FILE --questions 30
python benchmarks/trained.py speed FILE --questions 100 [--random]
"""

import argparse
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoProcessor, BlipForQuestionAnswering, Idefics3ForConditionalGeneration

import zoo

MAX_TOKENS = 20
Reference = Callable[[zoo.Example], str]


def blip_reference(source: str, device: torch.device) -> Reference:
    processor = AutoProcessor.from_pretrained(source)
    network = BlipForQuestionAnswering.from_pretrained(source, dtype=torch.float32).to(device)

    def ask(example: zoo.Example) -> str:
        inputs = processor(images=example.photo.image(), text=example.question, return_tensors="pt").to(device)
        ids = network.generate(**inputs, max_new_tokens=MAX_TOKENS)
        return str(processor.decode(ids[0], skip_special_tokens=True)).strip()

    return ask


def smolvlm_reference(source: str, device: torch.device) -> Reference:
    processor = AutoProcessor.from_pretrained(source, do_image_splitting=False)
    network = Idefics3ForConditionalGeneration.from_pretrained(source, dtype=torch.float32).to(device)

    def ask(example: zoo.Example) -> str:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": example.question}]}
        prompt = processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = processor(images=[example.photo.image()], text=prompt, return_tensors="pt").to(device)
        ids = network.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        return str(processor.decode(ids[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)).strip()

    return ask


REFERENCES = {"blip-vqa": blip_reference, "smolvlm": smolvlm_reference}


def agreement(options: argparse.Namespace) -> None:
    examples = first_questions(by_photo(zoo.read(options.file)), options.questions)
    model = zoo.load(options.recipe, device=options.device)
    expected = list(map(REFERENCES[options.recipe](model.text.spec.model, model.device), examples))
    with cold_cache():
        for batch_size in options.batch_sizes:
            answers = ask(model, examples, batch_size)
            same = sum(answer.text == text for answer, text in zip(answers, expected, strict=True))
            print(f"{options.recipe}, batch size {batch_size}: {same} of {len(examples)} answers are the same")
            for example, answer, text in zip(examples, answers, expected, strict=True):
                if answer.text != text:
                    print(f"  {example.id} {example.question} {answer.text!r} ({answer.confidence:.4f}), not {text!r}")


def speed(options: argparse.Namespace) -> None:
    photos = by_photo(zoo.read(options.file))
    if options.random:
        random.Random(options.seed).shuffle(photos)
    examples = first_questions(photos, options.questions)
    model = zoo.load("blip-vqa", device=options.device)
    reference = blip_reference(model.text.spec.model, model.device)
    # Both sides answer once before the clock starts, which brings their weights into memory.
    reference(photos[-1][0])
    with cold_cache():
        ask(model, photos[-1][:1], 1)
    print(f"{model.device}, {torch.get_num_threads()} threads, batch size {options.batch_size}")
    theirs, expected = timed(list, map(reference, examples))
    with cold_cache():
        ours, answers = timed(ask, model, examples, options.batch_size)
    same = sum(answer.text == text for answer, text in zip(answers, expected, strict=True))
    print(
        f"{len(examples)} questions, {len({each.photo.key for each in examples})} photos; "
        f"loop {theirs:.1f} s, zoo {ours:.1f} s, {theirs / ours:.2f} times as fast; {same} answers the same"
    )


def ask(model: zoo.Model, examples: Sequence[zoo.Example], batch_size: int) -> list[zoo.Answer]:
    pairs = [(example.photo, example.question) for example in examples]
    return model.ask_many(pairs, batch_size=batch_size, max_tokens=MAX_TOKENS, precision="fp32")


def by_photo(data: zoo.Dataset) -> list[list[zoo.Example]]:
    """Each photo's questions, with the photos in the file's order."""
    groups = defaultdict(list)
    for example in data:
        groups[example.photo.key].append(example)
    return list(groups.values())


def first_questions(photos: Sequence[Sequence[zoo.Example]], count: int) -> list[zoo.Example]:
    return [example for questions in photos for example in questions][:count]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


@contextmanager
def cold_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    agreeing = commands.add_parser("agreement", help="count the answers that are the same")
    agreeing.add_argument("recipe", choices=REFERENCES)
    agreeing.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 7, 32])
    timing = commands.add_parser("speed", help="time blip-vqa, with a cold feature cache")
    timing.add_argument("--batch-size", type=int, default=32)
    timing.add_argument("--random", action="store_true", help="take random photos instead of the first")
    timing.add_argument("--seed", type=int, default=0, help="for --random")
    for command, run, count in ((agreeing, agreement, 200), (timing, speed, 100)):
        command.add_argument("file", help="questions, in any format that zoo.read knows")
        command.add_argument("--questions", type=int, default=count)
        command.add_argument("--device", default="cpu")
        command.set_defaults(run=run)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
