"""Finding what the user changed in a table of answers, and where each change belongs now."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from zoo.data.questions import FREE, Question, same_words
from zoo.errors import ZooError
from zoo.labelling.table import MODEL, Label, Table

Slot = tuple[str, str]
"""A photo's path in the table, and a question's key."""
Kind = Literal["answer", "notes", "deletion"]
_LISTED = 20


class Edit(NamedTuple):
    """One thing that the user did to one photo's question. The photo's digest follows it when it is renamed."""

    kind: Kind
    image: str
    digest: str
    key: str
    question: str
    answer: str = ""
    notes: dict[str, str] = {}


class Memory(BaseModel):
    """What the table held when it was last written, and every edit so far, in the table or not."""

    digests: dict[str, str] = {}
    questions: dict[str, Question] = {}
    answers: dict[str, dict[str, str]] = {}
    """By photo, and then by question."""
    edits: list[Edit] = []


@dataclass(kw_only=True)
class Placed:
    """The edits, divided into those that belong in the table and those that have no place in it now."""

    edits: dict[Kind, dict[Slot, Edit]] = field(default_factory=lambda: {"answer": {}, "notes": {}, "deletion": {}})
    aside: list[tuple[Edit, str]] = field(default_factory=list)
    """Each with the reason."""
    doubts: list[str] = field(default_factory=list)
    order: dict[Slot, int] = field(default_factory=dict)
    """Where each answer stands in the table as the user left it."""

    def all(self) -> list[Edit]:
        return [*(each for kind in self.edits.values() for each in kind.values()), *(each for each, _ in self.aside)]


class Reconciler:
    """Compares a table with the memory of it, given today's photos (their digests by path) and questions."""

    def __init__(self, path: Path, memory: Memory, digests: Mapping[str, str], questions: Sequence[Question]) -> None:
        self.path, self.memory, self.digests, self.questions = path, memory, digests, questions
        known = dict.fromkeys([*memory.digests.items(), *((each.image, each.digest) for each in memory.edits)])
        arrivals: dict[str, list[str]] = {}
        for image, digest in digests.items():
            if (image, digest) not in known:
                arrivals.setdefault(digest, []).append(image)
        self._renamed = {
            (image, digest): arrivals[digest].pop(0)
            for image, digest in known
            if digests.get(image) != digest and arrivals.get(digest)
        }
        self._earlier_name = {new: old for (old, _), new in self._renamed.items()}

    def place(self, table: Table | None) -> Placed:
        """Place every edit. Without a table, deleted rows come back, and the other edits stay."""
        edits = self._edits(table) if table else [each for each in self.memory.edits if each.kind != "deletion"]
        placed = Placed()
        for edit in edits:
            image, question = self._photo_of(edit.image, edit.digest), self._question_of(edit.key, edit.question)
            edit = edit._replace(image=image or edit.image)  # one that is set aside follows its photo too
            if image is None or question is None:
                gone = "photo is no longer in the folder" if image is None else "question is no longer asked"
                placed.aside.append((edit, f"Its {gone}."))
            elif (answer := edit.answer and question.read(edit.answer)) is None:
                placed.aside.append((edit, f"Its question now takes {question.takes}."))
            elif (image, question.key) in placed.edits[edit.kind]:
                placed.aside.append((edit, "A later edit has taken its place."))
            else:
                now = {"image": image, "digest": self.digests[image], "key": question.key, "question": question.text}
                placed.edits[edit.kind][image, question.key] = edit._replace(answer=answer, **now)  # type: ignore[arg-type]
                if edit.kind == "answer" and edit.digest not in ("", now["digest"]):
                    placed.doubts.append(f"{image} has changed since you corrected it. Your answers are kept.")
                if edit.kind == "answer" and same_words(edit.question) != same_words(question.text):
                    placed.doubts.append(f"{question.key!r} is reworded since you corrected it. Your answers are kept.")
        for number, label in enumerate(table.labels if table else ()):
            image = self._photo_of(label.image, self.memory.digests.get(label.image, ""))
            if image and (question := self._question_of(label.key, label.question)):
                placed.order[image, question.key] = number
        return placed

    def _edits(self, table: Table) -> list[Edit]:
        """Return the edits that the table shows, and then the earlier ones that it does not overrule."""
        memory, faults = self.memory, []
        earlier = {(each.image, each.key): each for each in memory.edits if each.kind == "answer"}
        rows: dict[Slot, int] = {}
        edits: list[Edit] = []
        for label in table.labels:
            image = label.image if label.image in memory.digests else self._earlier_name.get(label.image, label.image)
            key = self._key_of(label)
            written = memory.answers.get(image, {}).get(key)
            if table.wide and written is None and not label.answer and image in memory.answers:
                continue  # a cell that was deleted, or a column for a new question
            if not (label.image and key):
                faults.append(f"Row {label.row} names no {'question' if label.image else 'photo'}.")
            elif rows.setdefault((image, key), label.row) != label.row:
                faults.append(f"Row {label.row} repeats row {rows[image, key]}. Keep one of the two.")
            else:
                try:
                    edits += self._changes(label, image, key, written, earlier.get((image, key)))
                except ZooError as error:
                    faults.append(f"Row {label.row} ({label.image}): {error}")
        if faults := list(dict.fromkeys(faults)):
            lines = [*faults[:_LISTED], *[f"and {len(faults) - _LISTED:,} more."] * (len(faults) > _LISTED)]
            raise ZooError("\n  ".join([f"{self.path} is left as it is. Mend it, and repeat the command:", *lines]))
        for image, answers in memory.answers.items():
            for key in (key for key in answers if (image, key) not in rows):
                edits.append(Edit("deletion", image, memory.digests[image], key, memory.questions[key].text))
        fresh = {(each.kind, each.image, each.digest, each.key) for each in edits}

        def is_overruled(edit: Edit) -> bool:
            shown = (edit.image, edit.key) in rows and memory.digests.get(edit.image, edit.digest) == edit.digest
            return (edit.kind, edit.image, edit.digest, edit.key) in fresh or (shown and edit.kind != "answer")

        return edits + [each for each in memory.edits if not is_overruled(each)]

    def _changes(self, label: Label, image: str, key: str, written: str | None, earlier: Edit | None) -> Iterator[Edit]:
        before = self.memory.questions.get(key)
        text = before.text if before else label.question or key
        now = self._question_of(key, text)
        versions = [each for each in (now, before) if each]
        if versions and label.question and same_words(label.question) not in [same_words(e.text) for e in versions]:
            raise ZooError("Its question was reworded. Undo that, and reword it where the questions are listed.")
        if versions and label.type and label.type not in [each.type_cell for each in versions]:
            raise ZooError("Its type was changed. Undo that, and change it where the questions are listed.")
        edit = Edit("notes", image, self.memory.digests.get(image) or self.digests.get(image, ""), key, text)
        if label.notes:
            yield edit._replace(notes=label.notes)
        claimed = bool(label.origin) and not label.origin.startswith(MODEL.split()[0])
        if written is not None and _is_same(label.answer, written, before):
            if claimed or (earlier and earlier.answer == written and earlier.digest == edit.digest):
                yield edit._replace(kind="answer", answer=written)
        elif label.answer or written is not None:
            if label.answer and versions and all(each.read(label.answer) is None for each in versions):
                raise ZooError(f"{key!r} takes {versions[0].takes}, not {label.answer!r:.60}.")
            yield edit._replace(kind="answer", answer=label.answer, question=(now.text if now else text))

    def _key_of(self, label: Label) -> str:
        """Return the key under which the label was written. Its row may have lost its name, or be a new one."""
        if label.key in self.memory.questions:
            return label.key
        wanted = same_words(label.key)
        alike = (key for key, each in self.memory.questions.items() if wanted in map(same_words, (key, each.text)))
        return next(alike, label.key)

    def _photo_of(self, image: str, digest: str) -> str | None:
        """Return today's path of a photo: its own, its new one, or its old one if it was retouched there."""
        if self.digests.get(image) == digest:
            return image
        if (image, digest) in self._renamed:
            return self._renamed[image, digest]
        if not digest or (self.memory.digests.get(image) == digest and image not in self._earlier_name):
            return image if image in self.digests else None
        return None

    def _question_of(self, key: str, text: str) -> Question | None:
        """Return today's question with this wording, or else the one that has taken over the name."""
        for each in self.questions:
            if each.text == text:
                return each
        for each in self.questions:
            if same_words(each.text) in (same_words(text), same_words(key)):
                return each
        return next((each for each in self.questions if same_words(each.key) == same_words(key)), None)


def _is_same(typed: str, written: str, question: Question | None) -> bool:
    """Say whether a cell is as it was written, apart from what a spreadsheet or its question's type makes of it."""
    if typed == written:
        return True
    if question and question.type != FREE:
        return bool(typed) and question.read(typed) == written
    with suppress(ArithmeticError):
        shortest = f"{Decimal(written[:40]).normalize():f}" if "e" not in written.lower() else written
        return typed.replace(",", ".") in (shortest, f"{shortest}.0")
    return written.lower() in ("true", "false") and typed == written.upper()
