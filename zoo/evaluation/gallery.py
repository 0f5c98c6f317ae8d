"""Choosing the mistakes that an evaluation's page shows, and making a card of each."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from string import ascii_uppercase

from zoo.errors import ZooError
from zoo.evaluation.markup import data_uri
from zoo.evaluation.measuring import figures_of, metrics_named
from zoo.evaluation.ranking import CIRCULAR
from zoo.evaluation.report import Prediction, Report
from zoo.inference.drawing import side_by_side
from zoo.parts.photo import Photo

_CARDS = 24
_THUMBNAIL = (320, 320)


@dataclass(frozen=True)
class Card:
    """Shows one question with the answer that was wrong."""

    question: Prediction
    shown: Prediction
    """The question's own prediction, or that of the first rotation that failed."""

    @property
    def choices(self) -> list[tuple[str, str]]:
        """Return each choice with its letter, in the order asked. Choices past Z get numbers."""
        choices = self.shown.example.choices
        return [(ascii_uppercase[place : place + 1] or str(place + 1), text) for place, text in enumerate(choices)]

    @property
    def references(self) -> str:
        commonest = Counter(self.shown.example.references).most_common(4)
        return ", ".join(f"{text} ×{count}" if count > 1 else text for text, count in commonest)

    @property
    def image(self) -> str | None:
        return _thumbnail(self.question.example.photos)


def gallery(report: Report) -> tuple[list[Card], int]:
    """Return cards for the most confident mistakes, and how many mistakes there are. Without scores, any answer counts.

    Open and multiple-choice questions take turns, since their confidences are on different scales.
    """
    wrong = _mistakes(report)
    kinds: dict[bool, dict[str, Card]] = {}
    for card in sorted(wrong, key=lambda card: -(card.shown.calibrated_or_raw or 0)):
        example = card.question.example
        kinds.setdefault(bool(example.choices), {}).setdefault(example.photo_key or example.question, card)
    in_turn = chain.from_iterable(zip_longest(*(cards.values() for cards in kinds.values())))
    return list(islice(filter(None, in_turn), _CARDS)), len(wrong)


def _mistakes(report: Report) -> list[Card]:
    """Return the answers that scored 0 on the headline figure, or on accuracy where that figure leaves them out."""
    accuracies = report.scores.get("accuracy") or [0.0] * report.count
    rows = zip(report.predictions, report.scores.get(report.headline) or accuracies, accuracies, strict=True)
    wrong = [(each, accuracy) for each, lead, accuracy in rows if (accuracy if math.isnan(lead) else lead) == 0]
    turned = [one for each, accuracy in wrong if accuracy and report.headline == CIRCULAR for one in each.rotations]
    [metric] = metrics_named("accuracy").values()
    scores = figures_of(metric, [one.answer for one in turned], [one.example for one in turned])["accuracy"].each
    failed = {one.id for place, one in enumerate(turned) if scores is not None and scores[place] == 0}
    return [Card(each, next((one for one in each.rotations if one.id in failed), each)) for each, _ in wrong]


def _thumbnail(photos: Sequence[Photo]) -> str | None:
    """Return a question's first few photos side by side, as a data URI."""
    try:
        if not photos or any(photo.is_identifying() for photo in photos):  # it may name a patient
            return None
        image = side_by_side([photo.image() for photo in photos[:4]], _THUMBNAIL[1])
    except ZooError:  # scoring needs no photos, and nor do precomputed features
        return None
    image.thumbnail(_THUMBNAIL)
    picture = io.BytesIO()
    image.save(picture, "JPEG", quality=80, comment=b"")
    return data_uri(picture.getvalue(), "image/jpeg")
