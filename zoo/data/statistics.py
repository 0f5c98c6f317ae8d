"""What `zoo data` says about a split."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean, median
from typing import Any

from zoo.data.answers import answer_type, plain_form
from zoo.data.checks import PhotoCheck, has_answers, problems
from zoo.data.examples import Dataset, Example
from zoo.data.groups import shared_photos
from zoo.data.splits import split_sizes


def describe(data: Dataset, *, check_photo: PhotoCheck | None, top: int, other: Dataset | None) -> dict[str, Any]:
    """Return counts, lengths, the `top` commonest answers, problems, and the overlap with `other`."""
    answered = [example for example in data if example.answers]
    answers = _tally(example.answer for example in answered)
    found = problems(data, check_photo=check_photo, need_answers=has_answers(data))
    description = {
        "questions": len(data),
        "images": sum(bool(photo.key) for photo in data.photos()),  # a faulty row has a nameless stand-in
        "several_images": sum(len(example.photos) > 1 for example in data),
        "most_images": max((len(example.photos) for example in data), default=0),
        "no_image": sum(not example.photos for example in data),
        "follow_ups": sum(bool(example.history) for example in data),
        "answered": len(answered),
        "multiple_choice": sum(bool(example.choices) for example in data),
        "metric": data.metric,
        "splits": split_sizes(data),
        "references": sum(len(example.answers) for example in data),
        "distinct_answers": len(answers),
        "question_words": _lengths(example.question for example in data),
        "answer_words": _lengths(example.answer for example in answered),
        "answer_types": dict(_tally(e.answer_type or answer_type(e.answer) for e in answered).most_common(top)),
        "top_answers": dict(answers.most_common(top)),
        "notes": list(data.notes),
        "problems": [{"row": problem.row, "message": problem.message} for problem in found],
    }
    return description if other is None else {**description, "overlap": _overlap(data, other)}


def _tally(texts: Iterable[str]) -> Counter[str]:
    """Count texts. Those that differ only by letter case count together, under their commonest spelling."""
    spelling: dict[str, str] = {}
    tally: Counter[str] = Counter()
    for text, count in Counter(texts).most_common():
        tally[spelling.setdefault(text.lower(), text.encode(errors="replace").decode())] += count
    return tally


def _lengths(texts: Iterable[str]) -> dict[str, float] | None:
    words = [len(text.split()) for text in texts]
    return {"mean": fmean(words), "median": median(words), "max": max(words)} if words else None


def _asked(example: Example) -> tuple[object, ...]:
    return *(photo.id or photo.key for photo in example.photos), example.history, example.question.lower()


def _overlap(data: Dataset, other: Dataset) -> dict[str, int]:
    asked = set(map(_asked, other))
    known = {plain_form(answer) for example in other for answer in example.answers}
    return {
        "images": shared_photos(data, other),
        "questions": sum(_asked(example) in asked for example in data),
        "unseen_answers": sum(plain_form(e.answer) not in known for e in data if e.answers),
    }
