"""What both exports check themselves with: the questions, the model's own reading of them, and the comparisons."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ExifTags, Image

from zoo.data.examples import MAX_CHARACTERS, Example
from zoo.errors import ZooError, ZooWarning, first_line
from zoo.inference.answer import Answer
from zoo.inference.calibration import Calibration
from zoo.inputs.prompts import MAX_PROMPT, PLAIN
from zoo.network.batch import Batch
from zoo.network.network import Network
from zoo.parts.photo import Photo
from zoo.parts.records import Context
from zoo.parts.tokenizer import Encoded, Tokenizer
from zoo.parts.tokens import Tokens
from zoo.progress import progress_bar

_QUESTIONS = {
    "turned.jpg": "What color is the cat?",
    "transparent.png": "Why?",
    "16-bit.png": "Is the man's T-shirt red, or isn't it?",
    "large.jpg": "How many people are standing on the left of the table in this picture?",
    "grey.png": "Are there 2 dogs at the café?",
}
_CONFIDENCE, _HALF_CONFIDENCE = 0.02, 0.2
_TIE = 0.99
"""Two answers or tokens are tied where one has over this share of the other's probability."""
Check = dict[str, float]
Pair = tuple[np.ndarray, np.ndarray]
"""The model's probabilities and the export's: of a question's answers [A], or of its answer's tokens [N,V]."""


class RefusalError(Exception):
    """Why a model cannot be exported, as the end of a sentence."""


@dataclass(frozen=True, kw_only=True)
class Checker:
    """Holds how the model is asked, and compares an export's program with it."""

    ask: Callable[..., list[Answer]]
    """The model's `ask_many`."""
    prompt: str
    max_tokens: int
    calibration: Calibration | None
    questions: Mapping[str, Sequence[Example]]
    """Under "made_up", and under "data" if there is any. Each photo is a file."""
    half: bool
    """Whether any of the model computes in half precision."""
    allow_changes: int

    @property
    def settings(self) -> dict[str, Any]:
        """What an export's program needs to pose a question and to report a confidence as the model does."""
        calibration = self.calibration and self.calibration.model_dump(include={"a", "b", "offset"})
        return {"prompt": self.prompt, "calibration": calibration}

    def require_same(
        self, program: Any, pairs: Iterable[Pair], *, batch_size: int, advice: str = ""
    ) -> dict[str, Check]:
        """Refuse a program that changes more answers than are allowed, or their confidences. Return the figures.

        `pairs` are for the made-up questions. Noise leaves a model undecided, so there a tie may fall either way, and
        is counted. On the user's own questions, every change counts.
        """
        checks, changes, tied = {}, [], {row for row, pair in enumerate(pairs) if _differ_by_ties(*pair)}
        for kind in self.questions:
            checks[kind], changed = self.compare(program, kind, batch_size=batch_size)
            if kind == "made_up":
                checks[kind]["ties"] = len(changed.keys() & tied)
                changed = {row: change for row, change in changed.items() if row not in tied}
            changes += list(changed.values())
        if len(changes) > self.allow_changes:
            count = sum(map(len, self.questions.values()))
            raise RefusalError(
                f"the export changes {len(changes):,} of {count:,} answers, such as {changes[-1]}{advice}. "
                f"To ship it all the same, add --allow-changes {len(changes)}"
            )
        gap = np.max([each["confidence_difference"] for each in checks.values()])
        if not gap <= (tolerance := _HALF_CONFIDENCE if self.half else _CONFIDENCE):
            raise RefusalError(f"a confidence differs from the model's by {gap:.2g}, and {tolerance} is allowed")
        return checks

    def compare(self, program: Any, kind: str, *, batch_size: int) -> tuple[Check, dict[int, str]]:
        """Ask the model and the program one kind of questions. Return the figures, and each row's change in words."""
        examples, changes, gaps = self.questions[kind], {}, [0.0]
        with warnings.catch_warnings(action="ignore", category=ZooWarning):
            answers = self.ask(
                examples, prompt=self.prompt, max_tokens=self.max_tokens, batch_size=batch_size, precision="fp32"
            )
        with progress_bar("Checking the export", len(examples)) as advance:
            for row, (example, ours) in enumerate(zip(examples, answers, strict=True)):
                with running(example):
                    text, confidence = program.ask(example.photos[0].source, example.question)
                own = ours.confidence if ours.calibrated is None else ours.calibrated
                if text == ours.text:
                    gaps.append(abs(confidence - own))
                else:
                    change = f"{ours.text!r:.100} ({own:.0%}) to {text!r:.100} ({confidence:.0%})"
                    changes[row] = f"{change} for {example.question!r:.100}"
                advance(1)
        same = len(examples) - len(changes)
        return {"questions": len(examples), "same_answers": same, "confidence_difference": float(np.max(gaps))}, changes


def _differ_by_ties(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Tell whether the model is tied at some step, and every pick of the export is its best or tied with that."""
    best = ours > _TIE * ours.max(-1, keepdims=True)
    return bool((best.sum(-1) > 1).any() and np.take_along_axis(best, theirs.argmax(-1, keepdims=True), -1).all())


@contextmanager
def running(example: Example) -> Iterator[None]:
    """Turn a failure of the export's program into a refusal."""
    try:
        yield
    except Exception as error:  # the program's libraries may raise anything
        reason = first_line(error).rstrip(".")
        raise RefusalError(f"its example.py fails on {example.question!r:.100}: {reason}") from error


def made_up(folder: Path) -> list[Example]:
    """Write photos of blurred noise that a careless reader would get wrong, and return a question about each."""
    chance, turned = np.random.default_rng(0), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6

    def noise(channels: int, size: tuple[int, int]) -> Image.Image:
        return Image.fromarray(chance.integers(256, size=(6, 6, channels), dtype="B")).resize(size)

    noise(3, (96, 64)).save(folder / "turned.jpg", exif=turned)
    noise(4, (64, 80)).save(folder / "transparent.png")
    Image.fromarray(np.asarray(noise(3, (72, 72)), np.uint16)[..., 0] * 16).save(folder / "16-bit.png")
    noise(3, (1600, 1200)).save(folder / "large.jpg")
    noise(3, (64, 64)).convert("L").save(folder / "grey.png")
    return [Example(id=name, photo=Photo(folder / name), question=text) for name, text in _QUESTIONS.items()]


def on_disk(examples: Sequence[Example], folder: Path) -> list[Example]:
    """Return open questions about photo files, writing into `folder` the photos that are in memory."""
    files: dict[str, Photo] = {}
    for photo in (example.photos[0] for example in examples):
        if (photo.page or not isinstance(photo.source, Path)) and photo.key not in files:
            photo.image().save(file := folder / f"{len(files)}.png", compress_level=1)
            files[photo.key] = Photo(file)
    return [
        Example(id=each.id, photo=files.get(each.photos[0].key, each.photos[0]), question=each.question)
        for each in examples
    ]


def longest_question(tokenizer: Tokenizer) -> Encoded | None:
    """Return a question as long as the tokenizer keeps, or None if it cuts none."""
    try:
        encoded = tokenizer.encode_question("a " * (MAX_CHARACTERS + MAX_PROMPT))
    except ZooError:  # past the model's positions
        return None
    return encoded if encoded.cut else None


def indexed(batch: Sequence[Example]) -> tuple[list[Photo], list[tuple[int, str]]]:
    """Each photo once, and each question after its photo's index."""
    photos = {example.photos[0].key: example.photos[0] for example in batch}
    places = {key: place for place, key in enumerate(photos)}
    return list(photos.values()), [(places[example.photos[0].key], example.question) for example in batch]


def context_of(network: Network, batch: Sequence[Example], prompt: str) -> Context:
    """Read a batch with the zoo's own tokenizer and preprocessing, and without its cache."""
    photos, questions = indexed([replace(each, question=prompt.replace(PLAIN, each.question)) for each in batch])
    return network.context(
        Batch(
            question=Tokens.pad([network.text.tokenizer.encode_question(text.strip()).ids for _, text in questions]),
            photos=[network.image.preprocess(photo) for photo in photos],
            photo_of_row=torch.tensor([place for place, _ in questions]),
        )
    )


def require_close(pairs: Sequence[Pair], tolerance: float, *, floor: float = 1e-6, advice: str = "") -> float:
    """Refuse unless the model's and the export's probabilities agree, and return their largest difference.

    It is between logarithms, so that it shows among thousands of unlikely answers too, and fades below `floor`.
    """
    gap = float(np.max([np.abs(np.log((ours + floor) / (theirs + floor))).max() for ours, theirs in pairs]))
    if not gap <= tolerance:
        raise RefusalError(
            f"the export's log-probabilities differ from the model's by up to {gap:.2g}, "
            f"and {tolerance} is allowed{advice}"
        )
    return gap


def computes_in_half(network: Network) -> bool:
    bf16 = any(getattr(each.spec, "precision", None) == "bf16" for each in network.blueprint.image.members)
    return bf16 or any(weight.dtype != torch.float32 for weight in network.parameters())
