"""Filling a table with the model's answers around the user's edits, and counting what it then holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from zoo.data.questions import CHOICE, INTEGER, YES_NO, Question
from zoo.docstrings import documented
from zoo.evaluation.report import Prediction
from zoo.labelling.edits import Memory, Placed, Slot
from zoo.labelling.table import MODEL, USER, Label, Table
from zoo.parts.photo import Photo
from zoo.sheets import Sheet


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Counts one question's answers."""

    question: str
    type: str
    answers: dict[str, int]
    """How many photos have each answer, the user's included."""
    empty: int
    corrected: int


@documented
@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What `zoo.ask_folder` did."""

    photos: int
    answers: int
    """The answers in the table, the user's included."""
    reused: int
    """Questions that an earlier run had asked."""
    unanswered: int
    """Questions on which the model abstained, said nothing, or gave no answer of the right type."""
    unreadable: dict[str, str]
    """Each file that was passed over, with the reason."""
    corrected: int = 0
    """The answers in the table that are the user's."""
    deleted: int = 0
    """The answers that stay out of the table, since the user deleted them."""
    set_aside: int = 0
    """Edits whose photo or question is gone. They come back with it."""
    notes: list[str] = field(default_factory=list)
    tally: dict[str, Tally] = field(default_factory=dict)
    """By each question's name."""


class Filling:
    """Decides which answers the model is to give, and puts them together with the user's."""

    def __init__(
        self, table: Table, placed: Placed, questions: Sequence[Question], photos: Mapping[str, Photo]
    ) -> None:
        self.table, self.placed, self.photos = table, placed, photos
        self.questions = {each.key: each for each in questions}
        deleted = placed.edits["deletion"]
        # A photo whose every row was deleted is not wanted, for a new question either.
        unwanted = {image for image, _ in deleted} - {image for image, _ in placed.order}
        every = [(image, key) for image in photos for key in self.questions]
        self.slots = [slot for slot in every if slot not in deleted and slot[0] not in unwanted]
        self.slots.sort(key=lambda slot: placed.order.get(slot, len(table.labels)))
        self.for_model = [slot for slot in self.slots if slot not in placed.edits["answer"]]
        self._labels: list[Label] = []

    def fill(
        self, found: Mapping[Slot, Prediction], model: str, unreadable: Mapping[str, str], wide: bool | None
    ) -> tuple[Table, Sheet]:
        """Return the new table, and the list of what is not in it. With `wide` as None, its layout stays."""
        wide = self.table.wide if wide is None else wide
        skipped: list[Sequence[Any]] = [(path, "", reason, None, None, "") for path, reason in unreadable.items()]
        self._labels = [self._label(slot, found, model) for slot in self.slots]
        for label in (each for each in self._labels if not each.answer and each.origin != USER):
            said, sure = found[label.image, label.key], (label.confidence, label.calibrated)
            reason = "The model abstained." if said.abstained else "The answer was empty."
            reason = f"The reply is not {self.questions[label.key].takes}." if said.text.strip() else reason
            photo = str(self.photos[label.image])
            skipped.append((photo, label.question, reason, *(each and round(each, 4) for each in sure), said.text))
        for edit, reason in self._set_aside():
            typed = edit.answer or "; ".join(f"{name}: {note}" for name, note in edit.notes.items())
            skipped.append((edit.image, edit.question, f"Your edit is set aside. {reason}", None, None, typed))
        # A blank answer to an unnamed question would stop training.
        named = wide or any(each.name for each in self.questions.values())
        shown = [each for each in self._labels if named or each.answer or each.origin == USER or each.notes]
        self.table = replace(self.table, labels=shown, wide=wide)
        return self.table, Sheet(("image", "question", "reason", "confidence", "calibrated", "answer"), skipped)

    def memory(self, digests: Mapping[str, str]) -> Memory:
        """Return what to remember of the new table."""
        answers: dict[str, dict[str, str]] = {}
        for label in self.table.labels:
            answers.setdefault(label.image, {})[label.key] = label.answer
        return Memory(digests=dict(digests), questions=self.questions, answers=answers, edits=self.placed.all())

    def outcome(self, reused: int, unreadable: dict[str, str]) -> Outcome:
        labels = self._labels
        return Outcome(
            photos=len({each.image for each in labels}),
            answers=sum(bool(each.answer) for each in labels),
            reused=reused,
            unanswered=sum(not each.answer and each.origin != USER for each in labels),
            unreadable=unreadable,
            corrected=sum(each.origin == USER for each in labels),
            deleted=len(self.photos) * len(self.questions) - len(labels),
            set_aside=len(self._set_aside()),
            notes=list(dict.fromkeys(self.placed.doubts)),
            tally={key: _tally(each, [e for e in labels if e.key == key]) for key, each in self.questions.items()},
        )

    def _label(self, slot: Slot, found: Mapping[Slot, Prediction], model: str) -> Label:
        (image, key), edits = slot, self.placed.edits
        question, notes = self.questions[key], edits["notes"][slot].notes if slot in edits["notes"] else {}
        label = Label(
            image=image, key=key, question=question.text, type=question.type_cell, answer="", origin=USER, notes=notes
        )
        if slot in edits["answer"]:
            return replace(label, answer=edits["answer"][slot].answer)
        said = found[slot]
        text = said.answer.strip().encode(errors="replace").decode()  # as the file will have it
        return replace(label, answer=text, origin=MODEL + model, confidence=said.confidence, calibrated=said.calibrated)

    def _set_aside(self) -> list[tuple[Any, str]]:
        """Return the edits that the table does not show. A note that another of the photo's answers has is shown."""
        noted = {(image, str(each.notes)) for (image, _), each in self.placed.edits["notes"].items()}
        aside = [(each, why) for each, why in self.placed.aside if each.kind != "deletion"]
        return [
            (each, why) for each, why in aside if each.kind == "answer" or (each.image, str(each.notes)) not in noted
        ]


def _tally(question: Question, labels: list[Label]) -> Tally:
    counts = dict(Counter(each.answer for each in labels if each.answer).most_common())
    if question.type in (CHOICE, YES_NO):
        counts = dict.fromkeys(question.choices, 0) | counts
    elif question.type == INTEGER:
        counts = dict(sorted(counts.items(), key=lambda pair: int(pair[0])))
    empty, corrected = sum(not each.answer for each in labels), sum(each.origin == USER for each in labels)
    return Tally(question=question.text, type=question.type, answers=counts, empty=empty, corrected=corrected)
