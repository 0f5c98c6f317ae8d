"""Asking any predictor its questions without their photos."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from zoo.data.examples import Example
from zoo.data.markers import MARKER
from zoo.errors import ZooError
from zoo.inference.predictor import as_predictor
from zoo.network.network import Network
from zoo.parts.photo import Photo

_BLANK = (Photo(Image.new("RGB", (224, 224), "grey"), id="blank"),)


class Blind:
    """Hides the photos from a predictor. The questions keep them, so groups, metrics and reports are the usual ones."""

    sees_photos = False

    def __init__(self, model: Any, examples: Sequence[Example]) -> None:
        self._inner = inner = as_predictor(model)
        # Only a chat model has learnt from text alone. Any other would meet a row of zeros for the first time.
        unused = isinstance(model, Network) and not inner.chat and inner.reads_pixels
        blank = unused or any(not self._takes(each, ()) and self._takes(each, _BLANK) for each in examples)
        self._photos: tuple[Photo, ...] = _BLANK if blank else ()
        self.shown = "one grey photo" if blank else "no photo"
        self.name = f"{inner.name} with {self.shown}"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def identity(self) -> dict[str, Any]:
        return self._inner.identity()

    def cache_photos(self, photos: Sequence[Photo]) -> None:
        """Do nothing, since none of them is shown."""

    def check_question(self, example: Example) -> None:
        self._inner.check_question(_showing(example, self._photos))

    def ask_many(self, examples: Sequence[Example], *, prompt: str | None = None, **options: Any) -> list[Any]:
        if arrived := options.get("on_answer"):  # a paid predictor hands each answer over as it comes
            options["on_answer"] = lambda place, answer: arrived(place, _as_chosen(answer, examples[place]))
        answers = self._inner.ask_many([_showing(each, self._photos) for each in examples], prompt=prompt, **options)
        return list(map(_as_chosen, answers, examples))

    def _takes(self, example: Example, photos: tuple[Photo, ...]) -> bool:
        try:
            self._inner.check_question(_showing(example, photos))
        except ZooError:
            return False
        return True


def _showing(example: Example, photos: tuple[Photo, ...]) -> Example:
    choices, history = tuple(map(_in_words, example.choices)), tuple((_in_words(q), a) for q, a in example.history)
    question = _in_words(example.question)
    return replace(example, photos=photos, question=question, choices=choices, history=history)


def _in_words(text: str) -> str:
    return MARKER.sub(r"image \1", text)


def _as_chosen(answer: Any, example: Example) -> Any:
    """Give a chosen option its markers back, so that it matches its reference."""
    text = answer if isinstance(answer, str) else answer.text
    text = next((choice for choice in example.choices if _in_words(choice) == text), text)
    return text if isinstance(answer, str) else replace(answer, text=text)
