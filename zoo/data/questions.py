"""A question that is asked of every photo, with its name and the type of its answers."""

import csv
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from zoo.data.answers import plain_form
from zoo.docstrings import documented
from zoo.errors import ZooError
from zoo.sheets import safe_cell

FREE, YES_NO, INTEGER, CHOICE = "free", "yes/no", "integer", "choice"
_TYPES = {
    FREE: "free text open string",
    YES_NO: "yesno yn bool boolean",
    INTEGER: "integer int count",
    CHOICE: "choice choices multiplechoice",
}
_TRUTHS = {"y": "yes", "true": "yes", "n": "no", "false": "no"}
_TEENS = "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty"
NUMBERS = {"none": "0"} | {word: str(number) for number, word in enumerate(_TEENS.split(), 11)}
"""The words for numbers that `plain_form` leaves as they are."""
_WHOLE = re.compile(r"(?:([-+]) )?([0-9]{1,18})(?: , 0{1,2})?")  # a spreadsheet may write 3 as 3,0


@documented
@dataclass(frozen=True)
class Question:
    """Describes a question for every photo, as `Question("damaged", "Is it damaged?", "yes/no")`.

    Give it a `type` of "yes/no" or "integer", or its `choices`. With neither, its answer is free.
    """

    name: str
    """A short name, which heads its column. It is empty for a question that only has its wording."""
    text: str
    type: str = ""
    """One of "yes/no", "integer", "choice" and "free"."""
    choices: Sequence[str] = ()
    """The answers that a model ranks. In a trained model's integer or free question, those that it was taught."""

    def __post_init__(self) -> None:
        if isinstance(self.choices, str) or not all(isinstance(e, str) for e in (self.name, self.text, *self.choices)):
            raise ZooError("A question's name and wording are texts, and its choices are a list of texts.")
        kind = _type_named(self.type) if self.type else CHOICE if self.choices else FREE
        if kind is None:
            raise ZooError(f"There is no type {self.type!r:.60}. Write yes/no, integer or free, or list the choices.")
        choices = ("yes", "no") if kind == YES_NO else tuple(map(str.strip, self.choices))
        if not self.text.strip():
            raise ZooError("A question is empty.")
        if self.name.lower() == "image" or safe_cell(self.name) != self.name:
            raise ZooError(f"A question cannot be named {self.name!r:.60}. Choose another name.")
        if kind == CHOICE and not (all(choices) and len(set(map(plain_form, choices))) == len(choices) > 1):
            raise ZooError(f"A question needs two or more different choices, as in red|blue, not {choices!r:.200}.")
        object.__setattr__(self, "type", kind)
        object.__setattr__(self, "choices", choices)

    @classmethod
    def from_cells(cls, name: str, text: str, type: str = "", choices: Any = "") -> "Question":
        """Make a question of a table's cells. Either of the last two may hold a type or a list of choices."""
        if isinstance(choices, str) and (not choices or _type_named(choices)):
            type, choices = type or choices, ()
        if not choices and type and not _type_named(type) and _listed(type)[1:]:
            type, choices = "", type
        listed = _listed(choices) if isinstance(choices, str) else choices
        question = cls(name, text, "" if listed and _type_named(type) in (FREE, INTEGER) else type, listed)
        if question.type == YES_NO and set(map(question.read, listed)) - {"yes", "no"}:
            raise ZooError("A question has both the type yes/no and other choices. Keep one of the two.")
        return question

    @property
    def key(self) -> str:
        """Return its name, or its wording if it has none."""
        return self.name or self.text

    @property
    def type_cell(self) -> str:
        """Return its type or its choices, as one cell that `from_cells` reads back."""
        if self.type != CHOICE:
            return self.type
        joined = " | ".join(self.choices)
        plain = _listed(joined) == list(self.choices) and safe_cell(joined) == joined and not _type_named(joined)
        return joined if plain else json.dumps(self.choices, ensure_ascii=False)

    @property
    def takes(self) -> str:
        """Return the answers that it takes, in words."""
        words = {FREE: "any text", YES_NO: "yes or no", INTEGER: "a whole number"}
        return words.get(self.type) or f"one of {', '.join(self.choices)}"

    def read(self, answer: str) -> str | None:
        """Return an answer in this question's own spelling, as "yes" for "Yes"; or None if it is not of its type."""
        answer = answer.strip()
        if self.type == FREE or answer in self.choices:
            return answer
        if self.type == INTEGER:
            return _whole(answer)
        normal = plain_form(answer)
        if self.type == YES_NO:
            return normal if normal in self.choices else _TRUTHS.get(normal)
        alike = [each for each in self.choices if plain_form(each) == normal]
        if not alike and answer.isdecimal():  # a spreadsheet drops the zeros of 007
            alike = [each for each in self.choices if each.isdecimal() and _whole(each) == _whole(answer)]
        return alike[0] if len(alike) == 1 else None


def same_words(text: str) -> str:
    """Return the form in which two wordings or names are compared: without case, spacing or a last mark."""
    return " ".join(text.casefold().split()).rstrip("?？. ")


def _whole(text: str) -> str | None:
    normal = plain_form(text)
    found = _WHOLE.fullmatch(NUMBERS.get(normal, normal))
    return str(int((found[1] or "") + found[2])) if found else None


def _type_named(cell: str) -> str | None:
    word = re.sub(r"[\s/_-]+(or\s+)?", "", str(cell).lower())
    return next((kind for kind, words in _TYPES.items() if word in words.split()), None)


def _listed(cell: str) -> list[str]:
    """Split a cell into choices: a JSON list, or else at its first kind of mark among bar, line, semicolon, comma."""
    if cell.startswith("[") and cell.endswith("]"):
        for spelling in (cell, cell.replace("'", '"')):  # as JSON writes a list, and as pandas does
            with suppress(ValueError):
                return [str(each) for each in json.loads(spelling, parse_float=str)]
    if mark := next((mark for mark in "|\n;" if mark in cell), None):
        return [each.strip() for each in cell.split(mark) if each.strip()]
    return [each.strip() for each in next(csv.reader([cell.replace("\r", ",")], skipinitialspace=True)) if each.strip()]
