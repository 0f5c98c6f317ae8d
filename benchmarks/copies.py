"""Measure how well, and at what cost, copies of a photo are found.

    python benchmarks/copies.py [FOLDER ...] [--drawn] [--cost PHOTO] [--scale COUNT ...]

For each folder, and with --drawn for generated pictures that look alike, some pictures get one copy each: resized
by 0.4 to 2, saved as PNG, JPEG or WebP at quality 50 to 95, or both. Any two originals that are joined are listed,
since a real folder may hold copies of its own. Times are CPU times over all threads, starting from an empty cache.
"""

import argparse
import io
import os
import random
import string
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoo import Photo
from zoo.data.copies import copy_groups, fingerprints, matching
from zoo.data.shapes import shapes
from zoo.parts.image_files import is_image

COPIES = 500
FILTERS = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS, Image.Resampling.BOX
font = cache(ImageFont.load_default)


def page(chance: random.Random) -> Image.Image:
    """Other words on the same lines, under one heading."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (620, 800), "white"))
    draw.text((50, 30), "Quarterly report", "navy", font(28))
    for top in range(100, 740, 20):
        words = ("".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(20))
        draw.text((50, top), " ".join(words)[:76], "black", font(14))
    return image


def form(chance: random.Random) -> Image.Image:
    """One page, on which only three numbers change."""
    draw = ImageDraw.Draw(image := _blank_form().copy())
    for left in (50, 230, 410):
        draw.text((left, 755), f"Total: {chance.randint(1000, 9999)}", "black", font(16))
    return image


@cache
def _blank_form() -> Image.Image:
    return page(random.Random(0))


def chart(chance: random.Random) -> Image.Image:
    """Five bars of any height, on the same axes."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (480, 360), "white"))
    draw.line([(50, 20), (50, 320), (460, 320)], "black", 2)
    for place in range(5):
        draw.text((15, 312 - 70 * place), str(25 * place), "black", font(12))
        draw.text((95 + 80 * place, 328), "ABCDE"[place], "black", font(12))
        draw.rectangle((70 + 80 * place, 320 - 14 * chance.randint(1, 20), 130 + 80 * place, 319), "steelblue")
    return image


def flat(chance: random.Random) -> Image.Image:
    """One of a few close shades, with one pixel of another."""
    image = Image.new("RGB", (32, 32), (200, 30, chance.randrange(4)))
    image.putpixel((0, chance.randrange(2)), (chance.randrange(256), 30, 0))
    return image


def noise(chance: random.Random) -> Image.Image:
    return Image.frombytes("RGB", (32, 32), chance.randbytes(32 * 32 * 3))


def drawn() -> Iterator[tuple[str, list[Photo]]]:
    yield "shapes", shapes(2000, 0).photos()
    for draw, count in ((page, 300), (form, 300), (chart, 2000), (flat, 500), (noise, 2000)):
        chance = random.Random(0)
        files = dict.fromkeys(saved(draw(chance), "PNG") for _ in range(count))
        yield draw.__name__, [Photo(file, id=str(number)) for number, file in enumerate(files)]


def saved(image: Image.Image, format: str, quality: int = 90) -> bytes:
    image.save(file := io.BytesIO(), format, quality=quality, compress_level=1)
    return file.getvalue()


def copy_of(photo: Photo, chance: random.Random) -> Photo:
    image = photo.image()
    scale = chance.choice([1, 0.4 * 5 ** chance.random(), 0.4 * 5 ** chance.random()])
    image = image.resize((round(image.width * scale), round(image.height * scale)), chance.choice(FILTERS))
    return Photo(saved(image, chance.choice(["PNG", "JPEG", "WEBP"]), chance.randint(50, 95)))


@contextmanager
def empty_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        yield Path(scratch)


def timed(photos: Sequence[Photo]) -> str:
    times = []
    for _ in range(2):
        start = time.process_time()
        copy_groups(photos)
        times.append(1000 * (time.process_time() - start) / len(photos))
    return f"{times[0]:.3f} ms a photo at first, then {times[1]:.3f}"


def accuracy(name: str, photos: list[Photo]) -> None:
    chance = random.Random(0)
    chosen = chance.sample(range(len(photos)), min(COPIES, len(photos)))
    copies = [copy_of(photos[place], chance) for place in chosen]
    with empty_cache():
        print(f"{name}: {len(photos):,} pictures, {timed(photos)}")
        groups = copy_groups(photos + copies)
        found = sum(groups[place] == group for place, group in zip(chosen, groups[len(photos) :], strict=True))
        members = defaultdict(list)
        for photo, group in zip(photos, groups, strict=False):
            members[group].append(photo.id)
        joined = [ids for ids in members.values() if len(ids) > 1]
        print(f"  groups: {found} of {len(copies)} copies found; originals joined: {joined or 'none'}")
        stored, half = [text or "" for text in fingerprints(photos)], len(photos) // 2
        known, mistaken = sum(matching(copies, stored)), sum(matching(photos[half:], stored[:half]))
        print(f"  fingerprints: {known} copies known; {mistaken} of one half match the other", flush=True)


def cost(photo: Photo) -> None:
    """Files that differ in their last bytes alone are each decoded, and need no closer comparison."""
    for size, count in (((640, 480), 200), ((4000, 3000), 20)):
        pixels = np.asarray(photo.image().resize(size)) + np.random.default_rng(0).normal(0, 3, (*size[::-1], 1))
        grainy = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        for format in ("JPEG", "PNG"):
            file = saved(grainy, format)
            with empty_cache() as folder:
                paths = [folder / str(number) for number in range(count)]
                for path in paths:
                    path.write_bytes(file + path.name.encode())
                print(f"{size[0]}×{size[1]} {format}, {len(file) / 1e6:.2f} MB: {timed([*map(Photo, paths)])}")


def scale(count: int) -> None:
    """Time the worst case: one small picture with three dots in other places, so that all the hashes are close."""
    chance, base = random.Random(0), noise(random.Random(0)).resize((8, 8)).resize((64, 64))

    def dotted() -> Photo:
        draw = ImageDraw.Draw(image := base.copy())
        for _ in range(3):
            draw.circle((chance.randrange(64), chance.randrange(64)), 1, "white")
        return Photo(saved(image, "PNG"))

    sets: dict[str, Callable[[], Photo]] = {"look-alikes": dotted, "absent": lambda: Photo(f"{chance.random()}.jpg")}
    for name, make in sets.items():
        with empty_cache():
            print(f"{count:,} {name}: {timed([make() for _ in range(count)])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--drawn", action="store_true")
    parser.add_argument("--cost", type=Photo, metavar="PHOTO", help="time this photo at two sizes")
    parser.add_argument("--scale", type=int, nargs="+", default=[], metavar="COUNT", help="time this many look-alikes")
    arguments = parser.parse_args()
    with empty_cache():
        copy_groups([Photo(noise(random.Random(0)))])  # so that no figure includes an import
    for folder in arguments.folders:
        accuracy(str(folder), [Photo(path) for path in sorted(folder.rglob("*")) if is_image(path)])
    for name, photos in drawn() if arguments.drawn else ():
        accuracy(name, photos)
    if arguments.cost:
        cost(arguments.cost)
    for count in arguments.scale:
        scale(count)


if __name__ == "__main__":
    main()
