"""From a conversation as a client shows it, with photos among the words, to the `Example` that a model is asked."""

from collections.abc import Sequence
from itertools import groupby

from zoo.data.examples import Example
from zoo.data.markers import MARKER
from zoo.parts.photo import Photo

Said = Sequence[str | int]
"""A user's turn: texts that are not blank, and indices of the conversation's photos."""
Exchange = tuple[Said, str]


def as_example(photos: Sequence[Photo], earlier: Sequence[Exchange], last: Said, *, placing: bool) -> Example:
    """Return the last turn as a question, with a marker for each photo whose position matters.

    A marker that the user typed places a photo of its own turn. `placing` is the model's `places_photos`.
    """
    turns = [*(said for said, _ in earlier), last]
    named = [{int(number) - 1 for text in words_of(turn) for number in MARKER.findall(text)} for turn in turns]
    first, *others = ([part for part in turn if part not in own] for turn, own in zip(turns, named, strict=True))
    if len(turns[0]) - len(words_of(first)) == 1 or not _is_interleaved(first, placing=placing):
        # They go first without markers, unless a later turn's marker would then draw one of them away.
        opening = [part for part in first if isinstance(part, int)]
        mentioned = placing and any(own.intersection(opening) for own in named)
        first = [*(opening if mentioned else ()), *words_of(first)]
    *questions, question = (_text(turn, placing=placing) for turn in (first, *others))
    history = tuple(zip(questions, (answer for _, answer in earlier), strict=True))
    return Example(id=0, photos=tuple(photos), question=question, history=history)


def words_of(turn: Said) -> list[str]:
    return [part for part in turn if isinstance(part, str)]


def _is_interleaved(turn: Said, *, placing: bool) -> bool:
    """Say whether a photo follows some words. To a model that places none, that counts only within a sentence."""
    runs = [kind for kind, _ in groupby(map(type, turn))]
    return runs.count(str) > 1 or (placing and runs[-2:] == [str, int])


def _text(turn: Said, *, placing: bool) -> str:
    pieces: list[str] = []
    for kind, group in groupby(turn, type):
        run = list(group)
        if kind is int:
            pieces += [f"<image {int(index) + 1}>" for index in run]
        else:
            pieces.append("\n".join(map(str.strip, words_of(run))) if run[1:] else str(run[0]))
    # A model that places no photo reads a marker as words, which need spaces around them.
    return "".join(pieces).strip() if placing else " ".join(map(str.strip, pieces))
