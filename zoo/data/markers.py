"""Markers such as `<image 2>`, by which a text names one of its question's photos; and the limits on a conversation."""

import re
from collections.abc import Iterator
from dataclasses import replace

from zoo.data.examples import MAX_CHARACTERS, Example
from zoo.parts.photo import MAX_PHOTOS

MARKER = re.compile(r"<image[ _]?(\d{1,6})>", re.IGNORECASE)
MAX_EXCHANGES = 200
_BESIDE = re.compile(r"^<image 1>(?:\n| ?(?=[A-Z]))|(?<=[\n?.!])\s?<image 1>$")


def conversation_faults(example: Example) -> Iterator[str]:
    """Yield what is wrong with a question's number of photos, its history or its markers."""
    count, texts = len(example.photos), [text for exchange in example.history for text in exchange]
    if count > MAX_PHOTOS:
        yield f"The question has {count:,} photos or pages; the limit is {MAX_PHOTOS}."
    if len(example.history) > MAX_EXCHANGES:
        yield f"The question follows {len(example.history):,} exchanges; the limit is {MAX_EXCHANGES}."
    if texts and max(map(len, texts)) > MAX_CHARACTERS:
        yield f"An earlier turn is over the limit of {MAX_CHARACTERS:,} characters."
    for text in (example.question, *example.choices, *texts[::2]):
        for number in map(int, MARKER.findall(text) if "<" in text else ()):
            if number > count or (number == 0 and count != 1):
                yield f"<image {number}> names no photo: the question has {count}, and they are counted from 1."
                return


def without_history(example: Example) -> Example:
    """Return the exchange as a first question, in which a lone photo needs no marker beside the words."""
    if not example.history:
        return example
    question = _BESIDE.sub("", example.question).strip() if len(example.photos) == 1 else example.question
    return replace(example, question=question, history=())
