"""The fixed questions that a model was trained on, and what it does with any other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict

from zoo.data.answers import plain_form
from zoo.data.examples import MAX_CHOICES, Example
from zoo.data.questions import CHOICE, FREE, INTEGER, YES_NO, Question, same_words
from zoo.errors import ZooError

Others = Literal["answered", "flagged", "refused"]
_BY_STRICTNESS: tuple[Others, ...] = "answered", "flagged", "refused"
_MOST_NAMED, _MOST_UNNAMED = 64, 12
_FEW_ANSWERS = 100

AS_IT_STANDS = Question("", "?")
"""As an example's definition, it keeps a model from looking the question up among its own."""


class Repertoire(BaseModel):
    """Lists a model's fixed questions.

    Other questions are refused only if all that the model ever learnt were named questions: naming them says that
    they are the task. A few unnamed ones may be fixed by chance, so others are then flagged.
    """

    model_config = ConfigDict(frozen=True)

    questions: tuple[Question, ...] = ()
    others: Others = "answered"

    @classmethod
    def of(cls, data: Sequence[Example], *, picks: bool) -> "Repertoire":
        """Find the data's fixed questions. `picks` says that the model picks its answers from a list."""
        named: dict[str, list[Example]] = {}
        unnamed: dict[str, list[Example]] = {}
        for each in (each for each in data if each.answers):
            name = each.definition.name if each.definition else ""
            (named if name else unnamed).setdefault(name or each.question, []).append(each)
        if len(named) > _MOST_NAMED:
            return cls()
        fixed = _are_fixed(unnamed)
        groups = [*named.values(), *(unnamed.values() if fixed else ())]
        others: Others = "refused" if named and not unnamed else "flagged" if fixed else "answered"
        return cls(questions=tuple(_learnt(rows, picks) for rows in groups), others=others)

    def merged(self, later: "Repertoire") -> "Repertoire":
        """Add what a later training taught. Its question replaces an earlier one of the same name or wording."""
        questions = [each for each in self.questions if not (later.find(each.key) or later.find(each.text))]
        for new in later.questions:
            old = self.find(new.text)
            if old and old.type == new.type and new.type in (FREE, INTEGER):
                both = [*dict.fromkeys([*new.choices, *old.choices])] if old.choices and new.choices else []
                new = replace(new, choices=both[:MAX_CHOICES])
            questions.append(replace(new, name=new.name or (old.name if old else "")))
        others = min(self.others, later.others, key=_BY_STRICTNESS.index)
        return Repertoire(questions=tuple(questions), others=others)

    def shared(self) -> "Repertoire":
        """Return what may leave this machine: the named questions. The rest are training rows that nobody chose."""
        named = tuple(each for each in self.questions if each.name)
        return self if named == self.questions else Repertoire(questions=named)

    def find(self, words: str) -> Question | None:
        """Return the question that has this name or wording."""
        wanted = same_words(words) if self.questions else ""
        return next((each for each in self.questions if wanted in (same_words(each.key), same_words(each.text))), None)

    def is_foreign(self, words: str) -> bool:
        """Say whether the model has learnt only its fixed questions, and this is none of them."""
        return self.others != "answered" and self.find(words) is None

    def require(self, words: str) -> None:
        """Raise `ZooError` for a question that the model refuses."""
        if self.others == "refused" and self.find(words) is None:
            known = "; ".join(e.text if e.key == e.text else f"{e.name} ({e.text})" for e in self.questions)
            raise ZooError(
                f"This model was not trained for the question {words!r:.100}. It knows: {known}. "
                "Ask one of those by its name, or give the photo alone for them all."
            )

    def applied(self, example: Example) -> Example:
        """Return the example with the definition and wording of the named question that it asks, if there is one."""
        given = example.definition
        own = None if given is AS_IT_STANDS else self.find(example.question)
        if own is None or not own.name:
            return example
        if given and (given.type == CHOICE or given.type not in (FREE, own.type)):  # the caller's own type holds
            return replace(example, question=own.text)
        return replace(example, question=own.text, definition=replace(own, name=(given and given.name) or own.name))


def _are_fixed(groups: dict[str, list[Example]]) -> bool:
    """Say whether these are a few plain questions, each of them asked of at least half of the photos."""
    if not 0 < len(groups) <= _MOST_UNNAMED or not all(map(str.strip, groups)):
        return False
    rows = [each for group in groups.values() for each in group]
    if any(len(each.photos) != 1 or each.history for each in rows):
        return False
    least = max(2, len({each.photo_key for each in rows}) / 2)
    return all(
        len({each.photo_key for each in group}) >= least and len({each.choices for each in group}) == 1
        for group in groups.values()
    )


def _learnt(rows: list[Example], picks: bool) -> Question:
    """Return the rows' question. One without choices gets the answers that it was taught, unless they hardly repeat."""
    given = Counter(each.definition or Question("", each.question) for each in rows)
    question = given.most_common(1)[0][0]
    spellings: dict[str, str] = {}
    for answer, _ in Counter(answer.strip() for each in rows for answer in each.answers).most_common():
        spellings.setdefault(plain_form(answer), answer)
    answers = list(filter(None, spellings.values()))
    if question.type == CHOICE:  # the sets of a mixture may list different choices
        listed = {plain_form(choice): choice for each in given for choice in each.choices}
        return replace(question, choices=list(listed.values()))
    if question.type == FREE:
        typed = (replace(question, type=kind, choices=()) for kind in (YES_NO, INTEGER))
        question = next((each for each in typed if all(each.read(answer) == answer for answer in answers)), question)
    closed = picks or len(answers) <= min(_FEW_ANSWERS, len(rows) / 2)
    return replace(
        question,
        choices=sorted(answers, key=lambda each: (len(each), each)) if closed and len(answers) <= MAX_CHOICES else (),
    )
