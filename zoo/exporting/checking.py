"""What both exports check themselves with: the questions, the model's own reading of them, and the comparison."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jinja2 import Template
from PIL import Image

from zoo.data.examples import Example
from zoo.inputs.prompts import posed
from zoo.network.batch import Batch
from zoo.network.network import Network
from zoo.parts.photo import Photo
from zoo.parts.records import Context
from zoo.parts.tokens import Tokens

_QUESTIONS = (
    "What color is the cat?",
    "Why?",
    "Is the man's T-shirt red, or isn't it?",
    "How many people are standing on the left of the table in this picture?",
    "Are there 2 dogs at the café?",
)
Check = dict[str, float]


class RefusalError(Exception):
    """Why a model cannot be exported, as the end of a sentence."""


def made_up(sizes: Sequence[tuple[int, int]]) -> list[Example]:
    """Questions of five lengths about blurred noise of these sizes."""
    chance = np.random.default_rng(0)
    photos = [Photo(Image.fromarray(chance.integers(256, size=(6, 6, 3), dtype="B")).resize(size)) for size in sizes]
    return [Example(id=row, photo=photos[row % len(photos)], question=text) for row, text in enumerate(_QUESTIONS)]


def indexed(batch: Sequence[Example]) -> tuple[list[Photo], list[tuple[int, str]]]:
    """Each photo once, and each question after its photo's index."""
    photos = {example.photo.key: example.photo for example in batch}
    places = {key: place for place, key in enumerate(photos)}
    return list(photos.values()), [(places[example.photo.key], example.question) for example in batch]


def context_of(network: Network, batch: Sequence[Example], prompt: str | None) -> Context:
    """By the zoo's own tokenizer and preprocessing, but not its cache, which rounds features to half precision."""
    photos, questions = indexed([posed(example, prompt, chat=False) for example in batch])
    return network.context(
        Batch(
            question=Tokens.pad([network.text.tokenizer.encode_question(text.strip()).ids for _, text in questions]),
            photos=[network.image.preprocess(photo) for photo in photos],
            photo_of_row=torch.tensor([place for place, _ in questions]),
        )
    )


def compare(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray], *, floor: float = 1e-6) -> Check:
    """From each question's probabilities: of its answers [A], or of its tokens [N,V].

    The difference is between logarithms, so that it shows among thousands of unlikely answers too.
    """
    pairs = list(zip(ours, theirs, strict=True))
    return {
        "questions": len(pairs),
        "same_answers": sum(np.array_equal(a.argmax(-1), b.argmax(-1)) for a, b in pairs),
        "largest_difference": float(np.max([np.abs(np.log((a + floor) / (b + floor))).max() for a, b in pairs])),
    }


def require_close(check: Check, tolerance: float, advice: str = "") -> None:
    if not check["largest_difference"] <= tolerance:
        raise RefusalError(
            f"the export's log-probabilities differ from the model's by up to {check['largest_difference']:.2g}, "
            f"and {tolerance} is allowed{advice}"
        )


def write_readme(folder: Path, template: str, **values: Any) -> None:
    text = files(__package__).joinpath(template).read_text(encoding="utf-8")
    (folder / "README.md").write_text(Template(text, trim_blocks=True).render(values) + "\n", encoding="utf-8")
