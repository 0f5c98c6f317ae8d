"""The zoo beside two plain PyTorch baselines, on vgg11+gpt2+coattn+genhead. Run it with `make bench`."""

import argparse
import gc
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import baselines
import torch
import torch.nn.functional as F
from workload import ANSWER_TOKENS, write_gpt2, write_split

import zoo
from zoo.network.devices import pick_device
from zoo.training.cpu_tuning import fast_matmul, reuse_memory


@dataclass(frozen=True)
class Sizes:
    batch: int
    samples: int
    stock_steps: int
    thesis_steps: int
    answers: int
    singles: int


CPU = Sizes(batch=128, samples=1280, stock_steps=2, thesis_steps=4, answers=640, singles=20)
GPU = Sizes(batch=1024, samples=51_200, stock_steps=30, thesis_steps=100, answers=20_480, singles=100)
PARTS = ("baselines", "features", "training", "answers")
RATIOS = {
    "training, times the thesis's": ("zoo: samples/s", "thesis: samples/s"),
    "training, times stock": ("zoo: samples/s", "stock: samples/s"),
    "batched answers, times the thesis's": ("zoo: answers/s", "thesis: answers/s"),
    "one question, times as fast as stock": ("stock: one question, ms", "zoo: one question, ms"),
}
Report = Callable[[str, float], None]


def seconds(work: Callable[[], object]) -> float:
    settle = torch.cuda.synchronize if torch.cuda.is_available() else int
    settle()
    start = time.perf_counter()
    work()
    settle()
    return time.perf_counter() - start


def matrix_rate(device: torch.device) -> float:
    """FLOP/s of a large matrix product, in the precision that the zoo trains in by default."""
    size, dtype = (8192, torch.bfloat16) if device.type == "cuda" else (2048, torch.float32)
    square = torch.randn(size, size, dtype=dtype, device=device)
    reuse_memory()  # as `zoo train` does
    with fast_matmul(device):
        times = [seconds(lambda: F.linear(square, square)) for _ in range(8)]
    return 2 * size**3 / min(times)


def needed_flops(data: zoo.Dataset) -> float:
    """For one sample: six for each weight and token. The stop is never read, and only the answer is scored."""
    scored = statistics.fmean(len(each.answer.split()) + 1 for each in data)
    read = statistics.fmean(len(each.question.split()) + 2 for each in data) + scored - 1
    layers, head, regions = 12 * 12 * 768**2, 1536 * 50_261 + 2 * 768 * 512, 49 * 512**2
    return 6 * (read * layers + scored * head) + 4 * regions


def report(found: dict[str, float], name: str, value: float) -> None:
    found[name] = value
    print(f"{name:42}{value:12,.1f}", flush=True)


def measure_baselines(gpt2: Path, data: zoo.Dataset, sizes: Sizes, device: torch.device, say: Report) -> None:
    """Each is timed after a warm-up."""
    model = baselines.Plain(gpt2, device)
    for name, batch, count in (("thesis", 20, sizes.thesis_steps), ("stock", sizes.batch, sizes.stock_steps)):
        steps = baselines.train(model, data, stock=name == "stock", batch_size=batch)
        next(steps)
        say(f"{name}: samples/s", batch * count / seconds(partial(list, islice(steps, count))))
        steps.close()
    model.eval().zero_grad()

    few, many = data[: sizes.singles + 1], data[: sizes.batch * sizes.stock_steps]
    times = [seconds(partial(baselines.thesis_answer, model, each)) for each in few]
    say("thesis: answers/s", 1 / statistics.fmean(times[1:]))
    baselines.stock_answer_all(model, few, sizes.batch)
    say("stock: answers/s", len(many) / seconds(lambda: baselines.stock_answer_all(model, many, sizes.batch)))
    with torch.no_grad():
        maps = model.see(baselines.pixels_of(data[0])[None])

    def ask(example: zoo.Example) -> None:
        baselines.stock_answers(model, maps, [baselines.prompt_of(model.tokenizer, example)])

    say("stock: one question, ms", 1000 * statistics.median(seconds(partial(ask, each)) for each in few))


def measure_training(model: zoo.Model, data: zoo.Dataset, val: zoo.Dataset, say: Report, **settings: Any) -> None:
    runs: list[zoo.Run] = []
    whole = seconds(lambda: runs.append(zoo.train(model, data, val=val, epochs=2, **settings)))
    first, second = (epoch["seconds"] for epoch in runs[0].history[-2:])
    say("zoo: warming up and any compiling, s", first - second)
    say("zoo: checks, validation and saving, s", whole - first - second)
    say("zoo: samples/s", len(data) / second)


def measure_answers(model: zoo.Model, data: zoo.Dataset, sizes: Sizes, say: Report, precision: Any) -> None:
    model.trained = True
    ask = partial(model.ask_many, max_tokens=ANSWER_TOKENS, precision=precision, batch_size=sizes.batch)
    pairs = [(each.photo, each.question) for each in data[: sizes.answers]]
    ask(pairs[:32])
    say("zoo: answers/s", len(pairs) / seconds(partial(ask, pairs)))
    with fast_matmul(model.device):
        say("zoo: answers/s, as the commands run", len(pairs) / seconds(partial(ask, pairs)))
    singles = [seconds(partial(ask, [pair])) for pair in pairs[: sizes.singles + 1]]
    say("zoo: one question, ms", 1000 * statistics.median(singles))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action="store_true", help="train the zoo's model through torch.compile")
    parser.add_argument("--bf16", action="store_true", help="run the zoo in bf16, its encoder included")
    arguments = parser.parse_args()
    device, precision = pick_device(arguments.device), "bf16" if arguments.bf16 else "auto"
    sizes = GPU if device.type == "cuda" else CPU
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"torch {torch.__version__} on {device.type}, {hardware}", flush=True)
    found: dict[str, float] = {}
    say = partial(report, found)

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        gpt2 = write_gpt2(Path(scratch, "gpt2"))
        data, val = write_split(Path(scratch, "train"), sizes.samples, 0), write_split(Path(scratch, "val"), 10, 1)
        # A shared machine's rate wanders, and one low reading would flatter the zoo, so the best of three counts.
        rates = [matrix_rate(device)]
        if "baselines" in arguments.only:
            measure_baselines(gpt2, data, sizes, device, say)
            gc.collect()
        if set(arguments.only) == {"baselines"}:
            return
        encoder = "vgg11(precision=bf16)" if arguments.bf16 else "vgg11"
        model = zoo.build(f'{encoder}+gpt2(model="{gpt2}")+coattn+genhead', pretrained=False, device=device)
        photos = [*data.photos(), *val.photos()]
        say("zoo: photos encoded/s", len(photos) / seconds(lambda: model.cache_photos(photos)))
        if "training" in arguments.only:
            rates.append(matrix_rate(device))
            settings = {"batch_size": sizes.batch, "compile": arguments.compile, "precision": precision}
            measure_training(model, data, val, say, **settings)
            rates.append(matrix_rate(device))
            say("best matrix rate, GFLOP/s", max(rates) / 1e9)
            say("limit: samples/s", max(rates) / needed_flops(data))
            say("training, % of the limit", 100 * found["zoo: samples/s"] / found["limit: samples/s"])
        if "answers" in arguments.only:
            measure_answers(model, data, sizes, say, precision)

    for name, (over, under) in RATIOS.items():
        if over in found and under in found:
            say(name, found[over] / found[under])


if __name__ == "__main__":
    main()
