"""The zoo beside two plain PyTorch baselines, on vgg11+gpt2+coattn+genhead; and a connector model. Run `make bench`."""

import argparse
import gc
import json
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
from workload import ANSWER_TOKENS, SMOL_WORDS, write_connector, write_gpt2, write_split

import zoo
from zoo.network.devices import pick_device
from zoo.network.matmul import fast_matmul
from zoo.training.cpu_tuning import reuse_memory


@dataclass(frozen=True)
class Sizes:
    batch: int
    samples: int
    stock_steps: int
    thesis_steps: int
    answers: int
    singles: int
    connector_batch: int
    connector_steps: int


CPU = Sizes(
    batch=128,
    samples=1280,
    stock_steps=2,
    thesis_steps=4,
    answers=640,
    singles=20,
    connector_batch=16,
    connector_steps=2,
)
GPU = Sizes(
    batch=1024,
    samples=51_200,
    stock_steps=30,
    thesis_steps=100,
    answers=20_480,
    singles=100,
    connector_batch=256,
    connector_steps=16,
)
TINY = Sizes(
    batch=2, samples=10, stock_steps=1, thesis_steps=1, answers=4, singles=1, connector_batch=2, connector_steps=2
)
PARTS = ("baselines", "features", "training", "answers", "connector")
STOCK = "stock"
"""Of the baselines, stock training alone."""
RATIOS = {
    "training, times the thesis's": ("zoo: samples/s", "thesis: samples/s"),
    "compiled training, times the thesis's": ("zoo, compiled: samples/s", "thesis: samples/s"),
    "training, times stock": ("zoo: samples/s", "stock: samples/s"),
    "compiled training, times stock": ("zoo, compiled: samples/s", "stock: samples/s"),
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


def matrix_rate(device: torch.device, *, tiny: bool = False) -> float:
    """FLOP/s of a large matrix product, in the precision that the zoo trains in by default."""
    size, dtype = (8192, torch.bfloat16) if device.type == "cuda" else (2048, torch.float32)
    size = 256 if tiny else size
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


def connector_flops(model: zoo.Model, data: zoo.Dataset) -> float:
    """For one sample with a photo of its own: six for each weight and token, and none for the cached tower."""
    with torch.no_grad():
        photo = int(model.context(model.collate(data[:1])).text.regions.mask.sum())
    tokenizer, table = model.text.tokenizer, model.text.network.get_input_embeddings().weight.numel()
    scored = statistics.fmean(len(tokenizer.encode_answer(each.answer)) + 1 for each in data)
    read = photo + statistics.fmean(len(tokenizer.encode_question(each.question).ids) for each in data) + scored - 1
    layers, connector = (sum(map(torch.numel, part.parameters())) for part in (model.text, model.fusion))
    return 6 * (read * (layers - table) + scored * table) + 4 * photo * connector


def report(folder: Path, found: dict[str, float], name: str, value: float) -> None:
    """Print a figure, and each ratio that it completes. The folder keeps them for later runs."""
    found[name] = value
    (folder / "figures.json").write_text(json.dumps(found))
    print(f"{name:52}{value:12,.1f}", flush=True)
    for ratio, (over, under) in RATIOS.items():
        if name in (over, under) and over in found and under in found:
            report(folder, found, ratio, found[over] / found[under])


def measure_baselines(
    gpt2: Path, data: zoo.Dataset, sizes: Sizes, device: torch.device, say: Report, *, stock_alone: bool
) -> None:
    """Each is timed after a warm-up."""
    model = baselines.Plain(gpt2, device)
    kinds = [("thesis", min(20, len(data) // 2), sizes.thesis_steps), ("stock", sizes.batch, sizes.stock_steps)]
    for name, batch, count in kinds[stock_alone:]:
        steps = baselines.train(model, data, stock=name == "stock", batch_size=batch)
        next(steps)
        say(f"{name}: samples/s", batch * count / seconds(partial(list, islice(steps, count))))
        steps.close()
    if stock_alone:
        return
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


def measure_training(
    name: str,
    model: zoo.Model,
    data: zoo.Dataset,
    val: zoo.Dataset,
    flops: float,
    say: Report,
    *,
    tiny: bool,
    **settings: Any,
) -> None:
    """Time the second of two epochs, beside the limit that the device's matrix rate sets."""
    runs: list[zoo.Run] = []
    # A shared machine's rate wanders, and one low reading would flatter the zoo, so the better of two counts.
    rate = matrix_rate(model.device, tiny=tiny)
    whole = seconds(lambda: runs.append(zoo.train(model, data, val=val, epochs=2, **settings)))
    first, second = (epoch["seconds"] for epoch in runs[0].history[-2:])
    say(f"{name}: samples/s", len(data) / second)
    say(f"{name}: warming up and any compiling, s", first - second)
    say(f"{name}: checks, validation and saving, s", whole - first - second)
    rate = max(rate, matrix_rate(model.device, tiny=tiny))
    say("best matrix rate, GFLOP/s", rate / 1e9)
    say(f"{name}: limit, samples/s", rate / flops)
    say(f"{name}: % of the limit", 100 * len(data) / second * flops / rate)


def measure_connector(folder: Path, sizes: Sizes, device: torch.device, say: Report, precision: str) -> None:
    """The language model and the connector train, and the frozen tower's features come from the cache."""
    model = zoo.build(write_connector(folder, tiny=sizes is TINY), pretrained=False, device=device)
    count = sizes.connector_batch * sizes.connector_steps
    data = write_split(folder / "train", count, 2, SMOL_WORDS, each=1)
    val = write_split(folder / "val", 2, 3, SMOL_WORDS)
    model.cache_photos(val.photos())
    say("connector: photos encoded/s", count / seconds(lambda: model.cache_photos(data.photos())))
    settings = {"batch_size": sizes.connector_batch, "precision": precision, "metric": "loss"}
    measure_training("connector", model, data, val, connector_flops(model, data), say, tiny=sizes is TINY, **settings)


def measure_answers(model: zoo.Model, data: zoo.Dataset, sizes: Sizes, say: Report, precision: Any) -> None:
    model.trained = True
    ask = partial(model.ask_many, max_tokens=ANSWER_TOKENS, precision=precision, batch_size=sizes.batch)
    pairs = [(each.photo, each.question) for each in data[: sizes.answers]]
    ask(pairs[:32])
    say("zoo: answers/s", len(pairs) / seconds(partial(ask, pairs)))
    singles = [seconds(partial(ask, [pair])) for pair in pairs[: sizes.singles + 1]]
    say("zoo: one question, ms", 1000 * statistics.median(singles))


def measure_vggpt2(
    folder: Path, sizes: Sizes, device: torch.device, say: Report, precision: str, arguments: argparse.Namespace
) -> None:
    only, tiny = set(arguments.only), sizes is TINY
    gpt2 = write_gpt2(folder / "gpt2", **({"n_embd": 16, "n_layer": 1, "n_head": 2} if tiny else {}))
    data, val = write_split(folder / "train", sizes.samples, 0), write_split(folder / "val", 5 if tiny else 10, 1)
    if only & {"baselines", STOCK}:
        measure_baselines(gpt2, data, sizes, device, say, stock_alone="baselines" not in only)
        gc.collect()
    if not only & {"features", "training", "answers"}:
        return
    encoder = "vgg11(precision=bf16)" if arguments.bf16 else "vgg11"
    model = zoo.build(f'{encoder}+gpt2(model="{gpt2}")+coattn+genhead', pretrained=False, device=device)
    model.cache_photos(val.photos())  # which warms up
    taken = seconds(lambda: model.cache_photos(data.photos()))
    if "features" in only:
        say("zoo: photos encoded/s", len(data.photos()) / taken)
    if "training" in only:
        settings = {"batch_size": sizes.batch, "compile": arguments.compile, "precision": precision}
        name = "zoo, compiled" if arguments.compile else "zoo"
        measure_training(name, model, data, val, needed_flops(data), say, tiny=tiny, **settings)
    if "answers" in only:
        measure_answers(model, data, sizes, say, precision)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=(*PARTS, STOCK), default=PARTS)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action="store_true", help="train VGGPT-2 through torch.compile")
    parser.add_argument("--bf16", action="store_true", help="run the zoo in bf16, VGGPT-2's encoder included")
    parser.add_argument("--tiny", action="store_true", help="rehearse on small models; the figures mean nothing")
    parser.add_argument("--folder", type=Path, help="share the data, the cache and the figures with other runs here")
    arguments = parser.parse_args()
    device, precision = pick_device(arguments.device), "bf16" if arguments.bf16 else "auto"
    sizes = TINY if arguments.tiny else GPU if device.type == "cuda" else CPU
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"torch {torch.__version__} on {device.type}, {hardware}", flush=True)
    if arguments.tiny and arguments.compile and device.type == "cpu":  # traced but not lowered, which takes minutes
        torch.compile = partial(torch.compile, backend="eager")

    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        os.environ["ZOO_CACHE"] = str(folder / "cache")
        earlier = folder / "figures.json"
        say = partial(report, folder, json.loads(earlier.read_text()) if earlier.exists() else {})
        if set(arguments.only) - {"connector"}:
            measure_vggpt2(folder, sizes, device, say, precision, arguments)
            gc.collect()
        if "connector" in arguments.only:
            measure_connector(folder / "connector", sizes, device, say, precision)


if __name__ == "__main__":
    main()
