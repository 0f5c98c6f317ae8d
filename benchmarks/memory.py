"""Peak host memory, cold cache included, as the photos grow tenfold: in training, and in answering. Linux only."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

NAME = "resnet18(size=128,pretrained=false)+embed(embedding=32)+coattn(dim=32)+classifier(hidden=32,answers=100)"
PAGE = (1240, 1754)
"""A4 at 150 dots an inch, which Qwen's processor makes 51 MB of."""


def peak(folder: Path, *arguments: object) -> str:
    """Run Python with an empty cache, and describe the most memory that it held."""
    with tempfile.TemporaryDirectory(dir=folder) as cache:
        environment = os.environ | {"ZOO_CACHE": cache}
        process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("The run failed.")
        stored = sum(path.stat().st_size for path in Path(cache).rglob("*.entry"))
    return f"peak {usage.ru_maxrss * 1024 / 1e6:,.0f} MB, with {stored / 1e6:,.0f} MB of features"


def training(folder: Path) -> None:
    from workload import write_split

    for photos in (500, 5000):
        data = write_split(folder / str(photos), 5 * photos, seed=0)
        # Random words would grow the vocabulary with the data, which real questions hardly do.
        lines = [f"{each.photo},what is {each.question[:3]},{each.answer[:2]}" for each in data]
        (folder / "train.csv").write_text("\n".join(["image,question,answer", *lines]))
        options = ["--train", folder / "train.csv", "--out", folder / f"run-{photos}", "--epochs", 1]
        print(f"training on {photos:,} photos: {peak(folder, '-m', 'zoo', 'train', NAME, *options)}", flush=True)


def pages(folder: Path) -> None:
    """Ask about each page, in one call. The writing has a process too, since a child inherits its parent's peak."""
    subprocess.run([sys.executable, __file__, "--write", folder], check=True)
    for count in (30, 300):
        print(f"answering about {count} pages: {peak(folder, __file__, '--ask', folder, count)}", flush=True)


def write_pages(folder: Path) -> None:
    """Write 300 pages, and a small random Qwen3-VL that reads them whole, in patches large enough to be quick."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import small_vlms
    import transformers

    config, processor = small_vlms.FAMILIES["Qwen3-VL"]()
    config.vision_config.patch_size = 56
    processor.image_processor = type(processor.image_processor)(
        patch_size=56, size={"shortest_edge": 256, "longest_edge": 2**24}
    )
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder / "model")
    processor.save_pretrained(folder / "model")
    chance = np.random.default_rng(0)
    for number in range(300):
        ink = Image.fromarray(chance.integers(2, size=(88, 62), dtype=np.uint8) * 255)
        ink.resize(PAGE, Image.Resampling.NEAREST).save(folder / f"{number}.jpg")


def ask(folder: Path, count: int) -> None:
    import zoo

    model = zoo.load(folder / "model", device="cpu")
    model.ask_many([(folder / f"{number}.jpg", "What is the total?") for number in range(count)], max_tokens=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=("training", "pages"), default=("pages", "training"))
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--ask", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        return write_pages(arguments.write)
    if arguments.ask:
        return ask(Path(arguments.ask[0]), int(arguments.ask[1]))
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            {"training": training, "pages": pages}[part](Path(scratch))
    return None


if __name__ == "__main__":
    main()
