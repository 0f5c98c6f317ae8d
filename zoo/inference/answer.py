"""What asking returns."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

from PIL import Image

from zoo.docstrings import documented
from zoo.errors import ZooError
from zoo.inference.attention_maps import Attention

_PHRASE_WORDS = 3


class Alternative(NamedTuple):
    text: str
    confidence: float


@documented
@dataclass(kw_only=True, slots=True, unsafe_hash=True)  # a frozen one takes three times as long to make
class Answer:
    """Holds the answer to one question. A predictor builds one as `Answer(text=..., confidence=...)`."""

    question: str = ""
    text: str
    confidence: float = math.nan
    """The probability that the model gives to this whole answer, if known; among `choices`, its share of theirs."""
    alternatives: tuple[Alternative, ...] = ()
    """Other answers, likeliest first."""
    attention: Attention | None = field(default=None, repr=False, compare=False)
    """Where the model looked, if that was recorded. `help(answer.attention)` lists its numbers. It is None for a blind
    model, or one in which no part attends."""
    calibrated: float | None = None
    """The probability that it is right, if the model has a calibration for this prompt and kind of question: open or
    multiple-choice. A sampled answer has none."""
    abstained: bool = False
    """Whether it fell below `min_confidence`. `text` is then empty, and the first alternative is what it would be."""
    cut: bool = False
    """Whether it reached `max_tokens` before its end."""
    question_cut: bool = False
    """Whether the question was too long for the text model, and lost its end."""
    name: str = ""
    """The question's short name, if it has one."""
    foreign: bool = False
    """Whether the model has learnt only a few fixed questions, and was not trained for this one."""

    def __str__(self) -> str:
        return self.text

    @property
    def _percentage(self) -> str:
        """A sentence has none, since even a right one is one wording among many."""
        misleads = math.isnan(self.confidence) or self.abstained or len(self.text.split()) > _PHRASE_WORDS
        return "" if misleads else f" ({self.confidence:.0%})"

    def draw(self) -> Image.Image:
        """Draw the model's attention over the photo, with a panel for each word, and return a PIL image.

        A head that fuses only the pooled question gives a panel for each glimpse instead. The answer's own words are
        marked →. A grid gives a heat map, and regions their four heaviest boxes. A picture holds at most 39 maps, the
        last ones, and its font lacks Chinese, Japanese and Korean.
        """
        from zoo.inference import drawing  # here, because matplotlib is slow to import

        if self.attention is None:
            raise ZooError(
                "There is no attention to draw. Either it was not asked for (attention=True), or there is none: "
                "there is no photo, or the model is blind or pools it. blip-vqa and the coattn fusion have it."
            )
        return drawing.figure(self.attention, self.question, f"→ {self.text}{self._percentage}")

    def _repr_html_(self) -> str:
        from zoo.inference import drawing

        lines = [escape(self.question), f"<b>{escape(self.text)}</b>{self._percentage}"]
        if self.foreign:
            lines.append("<small>The model was not trained for this question.</small>")
        if self.alternatives:
            others = ", ".join(f"{escape(text)} ({confidence:.0%})" for text, confidence in self.alternatives)
            lines.append(f"<small>or {others}</small>")
        if self.attention is not None:
            if self.attention.note:
                lines.append(f"<small>{escape(self.attention.note)}</small>")
            with suppress(ZooError):  # precomputed features need no pixels, and a file may be gone by now
                picture = drawing.as_data_uri(drawing.panels(self.attention))
                lines.append(f'<img src="{picture}" alt="Where the model looked" style="max-width: 100%">')
        # The classes keep MathJax from typesetting "$5 or $6".
        return f'<div class="tex2jax_ignore mathjax_ignore">{"<br>".join(lines)}</div>'
