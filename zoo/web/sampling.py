"""The photos that the page offers, each with a question to start from."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from zoo.data.examples import Dataset
from zoo.errors import ZooError
from zoo.parts.photo import Photo

MOST_SAMPLES = 12
PREVIEW = 720  # pixels
_BUILT_IN = {"cat.jpg": "What color are the eyes?", "coffee.jpg": "What is next to the cup?"}


@dataclass(frozen=True, kw_only=True)
class Sample:
    photo: Photo
    question: str
    choices: tuple[str, ...] = ()
    preview: Image.Image
    """All that the browser gets. The models read the photo itself."""


def pick_samples(data: Dataset | None) -> list[Sample]:
    """The first readable photos of the data, or else the two that come with the zoo."""
    if data is None:
        return [_sample(Photo(Path(__file__).parent / "samples" / name), text) for name, text in _BUILT_IN.items()]
    samples: dict[str, Sample] = {}
    cause = "It has no questions."
    for example in data:
        if example.photo and len(example.photos) == 1 and not example.history and example.photo.key not in samples:
            try:
                samples[example.photo.key] = _sample(example.photo, example.question, example.choices)
            except ZooError as error:
                cause = str(error)
        if len(samples) == MOST_SAMPLES:
            break
    if not samples:
        raise ZooError(f"{data.source} has no photo to offer as a sample. {cause}")
    return list(samples.values())


def thumbnail(photo: Photo, side: int) -> Image.Image:
    image = photo.image()
    image.thumbnail((side, side))
    return image


def _sample(photo: Photo, question: str, choices: tuple[str, ...] = ()) -> Sample:
    return Sample(photo=photo, question=question, choices=choices, preview=thumbnail(photo, PREVIEW))
