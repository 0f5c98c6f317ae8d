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
from zoo.training.cpu_tuning import reusing_memory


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
    with reusing_memory():
        times = [seconds(lambda: F.linear(square, square)) for _ in range(8)]
    return 2 * size**3 / min(times)


def needed_flops(data: zoo.Dataset) -> float:
    """For one sample: six for each weight and token. The stop is never read, and only the answer is scored."""
    scored = statistics.fmean(len(each.answer.split()) + 1 for each in data)
    read = statistics.fmean(len(each.question.split()) + 2 for each in data) + scored - 1
    layers, head, regions = 12 * 12 * 768**2, 1536 * 50_261 + 2 * 768 * 512, 49 * 512**2
    return 6 * (read * layers + scored * head) + 4 * regions


def measure_baselines(gpt2: Path, data: zoo.Dataset, sizes: Sizes, device: torch.device) -> dict[str, list[float]]:
    """Samples a second, answers a second, and seconds for one question. Each is timed after a warm-up."""
    model, found = baselines.Plain(gpt2, device), {}
    for name, batch, count in (("thesis", 20, sizes.thesis_steps), ("stock", sizes.batch, sizes.stock_steps)):
        steps = baselines.train(model, data, stock=name == "stock", batch_size=batch)
        next(steps)
        found[name] = [batch * count / seconds(partial(list, islice(steps, count)))]
        steps.close()
    model.eval().zero_grad()

    few, many = data[: sizes.singles + 1], data[: sizes.batch * sizes.stock_steps]
    times = [seconds(partial(baselines.thesis_answer, model, each)) for each in few]
    found["thesis"].append(1 / statistics.fmean(times[1:]))
    baselines.stock_answer_all(model, few, sizes.batch)
    found["stock"].append(len(many) / seconds(lambda: baselines.stock_answer_all(model, many, sizes.batch)))
    with torch.no_grad():
        maps = model.see(baselines.pixels_of(data[0])[None])

    def ask(example: zoo.Example) -> None:
        baselines.stock_answers(model, maps, [baselines.prompt_of(model.tokenizer, example)])

    found["stock"].append(statistics.median(seconds(partial(ask, each)) for each in few))
    return found


def measure_zoo(model: zoo.Model, data: zoo.Dataset, val: zoo.Dataset, sizes: Sizes, **settings: Any) -> list[float]:
    runs: list[zoo.Run] = []
    whole = seconds(lambda: runs.append(zoo.train(model, data, val=val, epochs=2, batch_size=sizes.batch, **settings)))
    first, second = (epoch["seconds"] for epoch in runs[0].history)
    print(f"  once: warming up and any compiling {first - second:.1f} s")
    print(f"  once: checks, validation and saving, for two epochs {whole - first - second:.1f} s")

    options = {"max_tokens": ANSWER_TOKENS, "precision": settings.get("precision", "auto")}
    pairs = [(each.photo, each.question) for each in data[: sizes.answers]]
    model.ask_many(pairs[:32], **options)
    batched = len(pairs) / seconds(lambda: model.ask_many(pairs, batch_size=sizes.batch, **options))
    singles = [seconds(partial(model.ask_many, [pair], **options)) for pair in pairs[: sizes.singles + 1]]
    return [len(data) / second, batched, statistics.median(singles)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action="store_true", help="train the zoo's model through torch.compile")
    parser.add_argument("--bf16", action="store_true", help="also time the zoo with precision=bf16")
    arguments = parser.parse_args()
    device = pick_device(arguments.device)
    sizes = GPU if device.type == "cuda" else CPU
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"torch {torch.__version__} on {device.type}, {hardware}")

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        gpt2 = write_gpt2(Path(scratch, "gpt2"))
        data, val = write_split(Path(scratch, "train"), sizes.samples, 0), write_split(Path(scratch, "val"), 10, 1)
        # A shared machine's rate wanders, and one low reading would flatter the zoo, so the best of three counts.
        rates = [matrix_rate(device)]
        found = measure_baselines(gpt2, data, sizes, device)
        gc.collect()

        model = zoo.build(f'vgg11+gpt2(model="{gpt2}")+coattn+genhead', pretrained=False, device=device)
        photos = [*data.photos(), *val.photos()]
        print(f"  once: features of {len(photos):,} photos {seconds(lambda: model.cache_photos(photos)):.1f} s")
        rates.append(matrix_rate(device))
        found["zoo"] = measure_zoo(model, data, val, sizes, compile=arguments.compile)
        rates.append(matrix_rate(device))
        if arguments.bf16:
            found["zoo, bf16"] = measure_zoo(model, data, val, sizes, compile=arguments.compile, precision="bf16")

    print(f"\n{'':10}{'samples/s':>12}{'answers/s':>12}{'one question':>15}")
    for name, (training, answering, *single) in found.items():
        print(f"{name:10}{training:12,.1f}{answering:12,.1f}" + "".join(f"{1000 * each:12.1f} ms" for each in single))
    thesis, stock, ours = found["thesis"], found["stock"], found["zoo"]
    rate, flops = max(rates), needed_flops(data)
    print("\nGFLOP/s at the start, before the zoo and after it:", *(f"{each / 1e9:,.0f}" for each in rates))
    print(f"limit: {rate / 1e9:,.0f} GFLOP/s over {flops / 1e9:.2f} GFLOP a sample = {rate / flops:,.1f} samples/s")
    print(f"training, against thesis        {ours[0] / thesis[0]:6.1f}×")
    print(f"training, against stock         {ours[0] / stock[0]:6.1f}×")
    print(f"training, share of the limit    {ours[0] * flops / rate:7.0%}")
    print(f"batched answers, against thesis {ours[1] / thesis[1]:6.1f}×")
    print(f"one question, against stock     {stock[2] / ours[2]:6.2f}×")


if __name__ == "__main__":
    main()
