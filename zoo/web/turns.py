"""One question put to every model, as HTML in which users' and models' text stays text."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from zoo.errors import ZooError
from zoo.evaluation.markup import render
from zoo.inference import drawing
from zoo.inference.answer import Answer
from zoo.model.model import Model
from zoo.parts.photo import Photo
from zoo.web.sampling import thumbnail

_TOP = 4
_TEMPLATES = Path(__file__).parent


@dataclass(frozen=True, kw_only=True)
class _Card:
    """What one model said, or why it could not."""

    label: str
    trained: bool
    answer: Answer | None = None
    picture: str = ""
    problem: str = ""


def ask_all(models: Mapping[str, Model], photo: Photo, question: str) -> str:
    small = drawing.as_data_uri(thumbnail(photo, 96))
    cards = [_card(label, model, photo, question, narrow=len(models) > 1) for label, model in models.items()]
    return render(_TEMPLATES / "turn.jinja", photo=small, question=question, cards=cards)


def notice(message: str, *, problem: bool = True) -> str:
    return render(_TEMPLATES / "notice.jinja", message=message, problem=problem)


def _card(label: str, model: Model, photo: Photo, question: str, *, narrow: bool) -> _Card:
    try:
        answer = model.ask(photo, question, top=_TOP)
    except ZooError as error:  # the other models may still answer
        return _Card(label=label, trained=model.trained, problem=str(error))
    # The browser shrinks the picture to its card, and the words under smaller panels stay legible.
    layout = {"columns": 3, "side": 190} if narrow else {}
    picture = drawing.as_data_uri(drawing.panels(answer.attention, **layout)) if answer.attention else ""
    return _Card(label=label, trained=model.trained, answer=answer, picture=picture)
