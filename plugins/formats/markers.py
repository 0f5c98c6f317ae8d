"""The many spellings of a photo's place in a text, rewritten as the core's `<image 2>`."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, repeat

import zoo

_TAG = re.compile(r"<img>([^<>]*)</img>", re.IGNORECASE)
_NUMBERED = re.compile(r"<\|?image[ _]?(\d{1,6})\|?>", re.IGNORECASE)
_BARE = re.compile(
    r"<Img><ImageHere></Img>|(?:Picture \d+: ?)?<img>[^<>]*</img>"
    r"|<\|vision_start\|>(?:<\|image_pad\|>)*<\|vision_end\|>"
    r"|<\|?(?:image(?:_pad|_placeholder|here)?|vision_start|vision_end|start_of_image)\|?>",
    re.IGNORECASE,
)
_BARE_RUN = re.compile(f"(?:{_BARE.pattern})+", re.IGNORECASE)
_OPENING, _ENDING = re.compile(r"(?:<image \d+>\s*)*"), re.compile(r"(?:>\d+ egami<\s*)*")  # the second, backwards
# A marker is a word of the sentence if a word comes just before it, or punctuation just after.
_WORD_BEFORE, _RUNS_ON, _SUBJECT = re.compile(r"\w $"), re.compile(r"[?.,;']"), re.compile(r" [a-z]")


def tagged_photos(text: str) -> list[str]:
    """Return the names in Qwen-VL's `<img>a.jpg</img>`."""
    return _TAG.findall(text)


def count_bare(text: str) -> int:
    """Count the markers without a number, such as `<image>`."""
    return len(_BARE.findall(text))


def numbers_in(text: str) -> list[int]:
    return list(map(int, _NUMBERED.findall(text)))


def numbered(
    texts: Sequence[str], sizes: Sequence[int], *, order: Sequence[int] = (), labels: Sequence[int] = ()
) -> list[str]:
    """Spell every marker as `<image N>`, for files that have `sizes` photos or pages each.

    Bare markers take the files in turn, or those at the indices in `order`. A lone one takes them all.
    A marker with a number keeps it, unless `labels` gives the number that each file goes by.
    """
    spans = [
        "".join(f"<image {number + 1}>" for number in range(end - size, end))
        for size, end in zip(sizes, accumulate(sizes), strict=True)
    ]
    places, labelled = _places(spans, sum(map(count_bare, texts)), order), dict(zip(labels, spans, strict=False))

    def renumbered(marker: re.Match[str]) -> str:
        if labels and int(marker[1]) not in labelled:
            raise zoo.ZooError(f"{marker[0]} names no photo: that column is blank or missing.")
        return labelled.get(int(marker[1]), f"<image {marker[1]}>")

    return [_BARE.sub(lambda _: next(places), _NUMBERED.sub(renumbered, text)) for text in texts]


def _places(spans: list[str], markers: int, order: Sequence[int]) -> Iterator[str]:
    if order and len(order) == markers:
        return (spans[index] for index in order)
    if markers in (0, len(spans)):
        return iter(spans)
    if spans and 1 in (markers, len(spans)):
        return repeat("".join(spans))
    raise zoo.ZooError(f"The markers such as <image> number {markers:,}, and the photos {len(spans):,}.")


def without_markers(text: str) -> str:
    """Drop the markers that stand around a question about one photo. One within it becomes `<image 1>`."""
    if "<" not in text:
        return text

    def placed(marker: re.Match[str]) -> str:
        before, after = text[: marker.start()], text[marker.end() :]
        return "<image 1>" if _WORD_BEFORE.search(before) or _RUNS_ON.match(after) else "\0"

    def first(marker: re.Match[str]) -> str:
        return "<image 1>" if _SUBJECT.match(text, marker.end()) or marker[0] == text.strip() else placed(marker)

    text = _BARE_RUN.sub(placed, text)
    text = _NUMBERED.sub(first if set(numbers_in(text)) == {1} else r"<image \1>", text)
    return re.sub(r"[ \n]?\0", "", text).strip()


def without_edges(text: str, choices: Sequence[str] = ()) -> str:
    """Drop the numbered markers that merely open or end a first question, where the photos keep their order.

    A photo without a marker is shown before the words.
    """
    start = _length(_OPENING, text := text.strip())
    end = len(text) - _length(_ENDING, text[::-1])
    if start >= end:
        return text
    opening, words, ending = text[:start], text[start:end], text[end:]
    within = numbers_in(" ".join([words, *choices]))
    rest = text[len(opening.rstrip()) :]
    if not _count_from_one(opening) or _SUBJECT.match(rest) or _RUNS_ON.match(rest):
        return text
    if set(numbers_in(opening)) & {*within, *numbers_in(ending)}:
        return text
    is_word = _WORD_BEFORE.search(words[-1] + ending[:1])
    return words if not (within or is_word) and _count_from_one(opening + ending) else words + ending


def as_words(text: str, numbers: Container[int]) -> str:
    """Replace the markers that have these numbers with words, such as "image 2"."""
    return _NUMBERED.sub(lambda marker: f"image {marker[1]}" if int(marker[1]) in numbers else marker[0], text)


def _length(pattern: re.Pattern[str], text: str) -> int:
    return found.end() if (found := pattern.match(text)) else 0


def _count_from_one(markers: str) -> bool:
    return all(number == place for place, number in enumerate(numbers_in(markers), 1))
