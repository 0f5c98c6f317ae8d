"""Which of a table's columns plays which role."""

import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from string import ascii_lowercase

import zoo

# For each role, the usual names in order of preference, without letter case, spaces or marks.
USUAL = {
    "image": "decodedimage image imagename imagepath imagefile imagefilename img imgname imgpath filename filepath "
    "photo picture file path images figurepath imagelocalname imageid imgid imageurl",
    "question": "question questions questiontext query prompt text sent",
    "answer": "answers answer multiplechoiceanswer labels label directanswers correctanswer correctoption "
    "correctchoice rightanswer answerlabel answerkey answeridx gtanswer groundtruth gt response correct",
    "id": "questionid qid id qaid",
    "choices": "choices options multiplechoices answerchoices candidates distractors wronganswers incorrectanswers",
    "hint": "hint",
    "answer_type": "answertype",
    "question_type": "questiontype",
    # The right choice, in a form that need not be worked out.
    "answer_text": "",
    "answer_letter": "",
    "answer_index": "correctchoiceidx",
    "answer_number": "",
}
KEYS = ("answer_text", "answer_letter", "answer_index", "answer_number")
_NUMBERED_ANSWER = re.compile(r"answers?[0-9]+")
_NUMBERED_IMAGE = re.compile(r"(?:image|img)[0-9]")
_CHOICE_STEMS = ("choice", "option", "opt", "ans", "answer", "")
_COUNTINGS = (ascii_lowercase, [*map(str, range(1000))], [*map(str, range(1, 1001))])
Spellings = dict[str, list[str]]


def folded(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name)).lower() or str(name)


class Columns:
    """Matches names to roles, and remembers the nearest miss so that a failure can be explained."""

    def __init__(self, chosen: Mapping[str, str], needed: Iterable[str] = ("image", "question")) -> None:
        self.chosen = {"answer" if role == "answers" else role: name for role, name in chosen.items()}
        if unknown := [role for role in self.chosen if role not in USUAL]:
            raise zoo.ZooError(f"There is no role {unknown[0]!r} for a column. The roles are: {', '.join(USUAL)}.")
        self._needed = list(dict.fromkeys([*needed, *(role for role, name in self.chosen.items() if name)]))
        self._nearest: list[str] = []

    def roles(self, names: Iterable[object]) -> dict[str, list[str]]:
        """For each role, the spellings of the column that holds it.

        Three more roles list several columns each: `more_images`, `more_answers` and `choice_series`.
        """
        spellings: Spellings = {}
        for name in filter(None, names):
            spellings.setdefault(folded(name), []).append(str(name))
        taken = {folded(name) for name in self.chosen.values()}
        free = {word: names for word, names in spellings.items() if word not in taken}
        found = {
            role: self._named(self.chosen[role], spellings)
            if role in self.chosen
            else next((free[word] for word in usual.split() if word in free), [])
            for role, usual in USUAL.items()
        }
        if "answer" not in self.chosen:
            if self.chosen.keys() & KEYS:
                del found["answer"]
            else:
                found["more_answers"] = [free[word][0] for word in filter(_NUMBERED_ANSWER.fullmatch, free)]
        if "image" not in self.chosen:
            found["more_images"] = [free[word][0] for word in filter(_NUMBERED_IMAGE.fullmatch, free)]
        if not found["choices"]:
            found["choice_series"] = self._choice_series(spellings, free)
        return {role: columns for role, columns in found.items() if columns}

    def is_header(self, names: Iterable[str]) -> bool:
        names = [name for name in names if name]
        if self._closeness(names) > self._closeness(self._nearest):
            self._nearest = names
        return not self._missing(names)

    def complaint(self, source: zoo.Source) -> str:
        """Why no header was found."""
        if not self._nearest:
            return f"There is no table of questions in {source}{_content(source)}. `zoo list format` shows the layouts."
        if "\0" in (line := "".join(self._nearest)):
            if line.count("\0") < len(line) / 3 or "\0" * 4 in line:
                return f"{source} is not text. A binary file is read by its suffix: .parquet, .xlsx or .gz."
            return f"{source} is not UTF-8 text. If it is UTF-16, say so with --encoding utf-16."
        if source.parsed is None and self._nearest[0].startswith(("{", "[{")):
            return f"{source} holds JSON. Give it the suffix .json or .jsonl."
        missing = self._missing(self._nearest)
        wanted = " or ".join(repr(self.chosen.get(role, role)) for role in missing)
        present = ", ".join(repr(name[:40]) for name in self._nearest[:20])
        found = self.roles(self._nearest)
        answers_alone = "question" in missing and "id" in found and "answer" in found
        return (
            f"There is no column {wanted} in {source}, which has: {present}. "
            f"Name yours with --columns {','.join(f'{role}=NAME' for role in missing)}."
            + (" If it holds only the answers, give it as --annotations." if answers_alone else "")
        )

    def _named(self, name: str, spellings: Spellings) -> list[str]:
        alike = spellings.get(folded(name), [])
        return [name] if name in alike else alike

    def _choice_series(self, spellings: Spellings, free: Spellings) -> list[str]:
        """Those named as `choices=w+x+y`; or else A, B, C, or option_1, option_2, and so on."""
        if "choices" in self.chosen:
            named = [self._named(name.strip(), spellings) for name in self.chosen["choices"].split("+")]
            return [alike[0] for alike in named] if all(named) else []
        for stem in _CHOICE_STEMS:
            for counting in _COUNTINGS if stem else _COUNTINGS[:1]:
                words = list(takewhile(free.__contains__, (stem + mark for mark in counting)))
                if len(words) > 1:
                    return [free[word][0] for word in words]
        return []

    def _missing(self, names: list[str]) -> list[str]:
        found = self.roles(names)
        stand_ins = {"image": "more_images", "choices": "choice_series"}
        return [role for role in self._needed if role not in found and stand_ins.get(role) not in found]

    def _closeness(self, names: list[str]) -> tuple[int, int]:
        return len(self.roles(names)), min(len(names), 2)


def _content(source: zoo.Source) -> str:
    parsed = source.parsed
    if isinstance(parsed, Mapping) and parsed:
        return f", which is an object with the keys {', '.join(repr(str(key)[:40]) for key in list(parsed)[:8])}"
    return f", which is a list that starts with {parsed[0]!r:.60}" if isinstance(parsed, list) and parsed else ""
