"""A small made-up task, for the demo and for trying a model without data: one coloured shape in each photo."""

import random
from collections.abc import Iterator

from PIL import Image, ImageDraw

from zoo.data.examples import Dataset, Example
from zoo.parts.photo import Photo

SIDE = 96
_COLOURS = {"red": (215, 40, 40), "green": (40, 165, 60), "blue": (45, 80, 220), "yellow": (240, 205, 30)}
_SHAPES = ("circle", "square", "triangle")


def shapes(photos: int, seed: int) -> Dataset:
    """Draw `photos` pictures, and return a split with four questions about each."""
    chance = random.Random(seed)
    examples = [example for number in range(photos) for example in _examples(f"{seed}-{number}", chance)]
    return Dataset(examples, source="drawn shapes")


def _examples(name: str, chance: random.Random) -> Iterator[Example]:
    colour, shape = chance.choice(list(_COLOURS)), chance.choice(_SHAPES)
    photo = Photo(_draw(colour, shape, chance), id=name)
    questions = {
        "colour": ("What color is the shape?", colour),
        "shape": ("What shape is it?", shape),
        "yes/no": ("Does it have corners?", "no" if shape == "circle" else "yes"),
        "phrase": ("What is in the picture?", f"a {colour} {shape}"),
    }
    for kind, (question, answer) in questions.items():
        yield Example(id=f"{name}-{kind}", photo=photo, question=question, answers=(answer,), answer_type=kind)


def _draw(colour: str, shape: str, chance: random.Random) -> Image.Image:
    grey, radius = chance.randint(225, 255), chance.randint(22, 36)
    image = Image.new("RGB", (SIDE, SIDE), (grey, grey, grey))
    centre = chance.randint(radius, SIDE - radius), chance.randint(radius, SIDE - radius)
    fill = tuple(value + chance.randint(-15, 15) for value in _COLOURS[colour])
    if shape == "circle":
        ImageDraw.Draw(image).circle(centre, radius, fill=fill)
    else:
        corners = 4 if shape == "square" else 3
        ImageDraw.Draw(image).regular_polygon((centre, radius), corners, rotation=chance.randint(-10, 10), fill=fill)
    return image
