"""The page of the least confident answers, which shows where to look for mistakes."""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from zoo.data.questions import Question
from zoo.errors import ZooError
from zoo.evaluation.markup import data_uri, render
from zoo.labelling.table import USER, Label
from zoo.parts.photo import Photo

_FOR_A_QUESTION, _IN_ALL = 24, 240
_SIDE = 400


def review_page(name: str, labels: Sequence[Label], questions: Sequence[Question], photos: Mapping[str, Photo]) -> str:
    """Return the page. Each question has its own list, since confidence among two choices and ten do not compare."""
    most, sections = max(1, min(_FOR_A_QUESTION, _IN_ALL // len(questions))), []
    picture = cache(lambda image: _thumbnail(photos[image]))
    for question in questions:
        own = [each for each in labels if each.key == question.key and each.origin != USER]
        doubtful = [each for each in own if not each.answer or each.confidence is not None]
        doubtful.sort(key=lambda each: (bool(each.answer), each.confidence or 0))
        sections.append((question, len(own), [(each, picture(each.image)) for each in doubtful[:most]]))
    return render(Path(__file__).with_name("review.jinja"), name=name, sections=sections)


def _thumbnail(photo: Photo) -> str | None:
    try:
        if photo.is_identifying():  # it may name a patient
            return None
        image = photo.preview(_SIDE)[0]
    except ZooError:  # a model on precomputed features needs no pixels
        return None
    image.thumbnail((_SIDE, _SIDE))
    image.save(picture := io.BytesIO(), "JPEG", quality=80, comment=b"")
    return data_uri(picture.getvalue(), "image/jpeg")
