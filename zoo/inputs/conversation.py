"""What a text model reads for a question with several photos, with none, or after earlier turns."""

import re
from collections.abc import Iterator

from zoo.data.examples import Example
from zoo.data.markers import MARKER
from zoo.parts.tokenizer import Turn

Turns = tuple[Turn, ...]


def as_turns(example: Example, *, with_photos: bool = True) -> Turns:
    """Return the history and the question as turns.

    A photo goes where a user's turn first has its marker, and otherwise before the first turn's words.
    Any other marker becomes words, such as "image 2".
    """
    waiting = dict.fromkeys(range(len(example.photos) if with_photos else 0))

    def content(text: str, *, asks: bool) -> Iterator[str | int]:
        words = ""
        for place, piece in enumerate(MARKER.split(text.strip())):
            if place % 2 and asks and int(piece) - 1 in waiting:
                del waiting[int(piece) - 1]
                yield from [words] * bool(words) + [int(piece) - 1]
                words = ""
            else:
                words += f"image {piece}" if place % 2 else piece
        yield from [words] * bool(words)

    texts = [*(text for exchange in example.history for text in exchange), example.question]
    first, *others = [
        Turn("assistant" if place % 2 else "user", tuple(content(text, asks=not place % 2)))
        for place, text in enumerate(texts)
    ]
    return Turn("user", (*waiting, *first.content)), *others


def as_text(example: Example) -> str:
    """Return one text for a model without a chat format: the question, and then each earlier exchange, latest first.

    The question comes first so that a `limit` on tokens cuts the oldest turn.
    """
    if not example.history and "<" not in example.question:
        return example.question
    texts = [example.question, *(text for exchange in reversed(example.history) for text in exchange)]
    return " ".join(re.sub(MARKER, r"image \1", text.strip()) for text in texts)


def photo_order(turns: Turns) -> list[int]:
    """List the photos' indices in the order in which the turns show them."""
    return [item for turn in turns for item in turn.content if isinstance(item, int)]
