"""A conversation's turns as exchanges, each with the photos that have been shown so far."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import zoo
from zoo_plugins.formats import markers
from zoo_plugins.formats.cells import as_text
from zoo_plugins.formats.photos import File, files_in, photos_in

_USER, _ASSISTANT = "user", "assistant"
_SPEAKERS = {"human": _USER, "gpt": _ASSISTANT, "model": _ASSISTANT, "bot": _ASSISTANT}
_IMAGE_TYPES = ("image", "image_url", "input_image")
_IMAGE_KEYS = ("image", "image_url", "url", "path")
_UNREAD = ("video", "video_url", "audio", "audio_url", "input_audio")
_RUNS_ON = re.compile(r"[\s?.,;']")


class Turn(NamedTuple):
    speaker: str
    text: str
    """Its words, with a marker for each image item."""
    cells: list[Any]
    """The photos that its items and tags hold."""


class Exchange(NamedTuple):
    question: str
    answer: str
    photos: tuple[zoo.Photo, ...]


def joined(messages: Iterable[tuple[str, Any]]) -> list[Turn]:
    """Make one turn of several messages in a row from one speaker, such as a question and then its photo."""
    runs = groupby(messages, key=lambda message: _SPEAKERS.get(message[0]) or message[0])
    return [_turn(speaker, [part for _, content in run for part in _parts(content)]) for speaker, run in runs]


def exchanges(turns: Sequence[Turn], beside: Sequence[File], source: zoo.Source) -> list[Exchange]:
    """Pair each of the user's turns with its reply. The photos are those `beside` the turns, or else those in them."""
    asks = [place for place, turn in enumerate(turns) if turn.speaker == _USER]
    if not asks:
        raise zoo.ZooError("No turn of the conversation is from the user or human.")
    files, order = _files_within(turns, source)
    if beside and (own := {photo.id for file in files for photo in file} - {p.id for file in beside for p in file}):
        raise zoo.ZooError(f"Photos are named both beside the turns and within them, as {min(own)!r} is. Keep one way.")
    files, order = (list(beside), []) if beside else (files, order)
    photos = tuple(photo for file in files for photo in file)
    # With no photos to tell apart, a reply that says "<image>" is only text.
    marked = [turn.text if turn.speaker == _USER or turn.cells or files[1:] else "" for turn in turns]
    texts = markers.numbered(marked, list(map(len, files)), order=order)
    named = list(map(markers.numbers_in, texts))
    # Numbers alone may refer to photos that were there all along, unless the first question starts to hand them out.
    placed = any(map(markers.count_bare, marked)) or bool(named[asks[0]])
    arrive = placed and max(map(max, filter(None, named)), default=0) >= len(photos)
    found: list[Exchange] = []
    unmarked: set[int] = set()
    for place in asks:
        before = max((number for numbers in named[:place] for number in numbers), default=0)
        if len(photos) == 1 and (not found or found[-1].photos):
            question = markers.without_markers(marked[place])
        else:
            question = texts[place] if found else markers.without_edges(texts[place])
        shown = photos[: max([before, *named[place]])] if arrive else photos
        # A marker for a photo that opens the conversation would move it to this turn.
        question = markers.as_words(question, unmarked)
        if not found:
            unmarked = {*range(1, len(shown) + 1)} - {*markers.numbers_in(question)}
        replies = turns[place + 1 :] and turns[place + 1].speaker == _ASSISTANT
        answer = (texts[place + 1] or turns[place + 1].text) if replies else ""
        found.append(Exchange(question, answer, shown))
    return found


def _parts(content: Any) -> list[Mapping[str, Any]]:
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, Mapping) else {"text": part} for part in parts]


def _turn(speaker: str, parts: list[Mapping[str, Any]]) -> Turn:
    cells: list[Any] = []
    pieces: list[str | None] = []  # None is an image item
    for part in parts:
        if part.get("type") in _UNREAD or "<video>" in as_text(part.get("text")).split():
            raise zoo.ZooError("The conversation has video or audio, and only photos and text can be read.")
        held = photos_in(map(part.get, _IMAGE_KEYS))[:1]
        if held or part.get("type") in _IMAGE_TYPES:
            pieces.append(None)
        if words := as_text(part.get("text")):
            pieces.append(part["text"] if isinstance(part["text"], str) else words)
        cells += held + markers.tagged_photos(words)
    texts = [piece for piece in pieces if piece]
    if len(pieces) - len(texts) == sum(map(markers.count_bare, texts)):  # converted records mark each photo twice
        pieces = [*texts]
    if pieces.count(None) < 2:
        return Turn(speaker, "\n".join((piece or "<image>").strip() for piece in pieces), cells)
    return Turn(speaker, "".join(_spaced(pieces)).strip(), cells)


def _spaced(pieces: list[str | None]) -> Iterator[str]:
    """Yield the pieces with line breaks between them, except where a sentence runs through its photos."""
    last = " "
    for piece in (piece or "<image>" for piece in pieces):
        yield piece if last[-1].isspace() or _RUNS_ON.match(piece) else f"\n{piece}"
        last = piece


def _files_within(turns: Sequence[Turn], source: zoo.Source) -> tuple[list[File], list[int]]:
    """Return the turns' own photos, and the index of each mention. One that a later turn sends again counts once."""
    files: list[File] = []
    order = []
    for turn in turns:
        earlier = list(files)
        for file in files_in(turn.cells, source):
            order.append(earlier.index(file) if file in earlier else len(files))
            files += [file] * (file not in earlier)
    return files, order
