"""Which of a table's columns plays which role."""

import re
from collections.abc import Iterable, Mapping

import zoo

# For each role, the usual names in order of preference, without letter case, spaces or marks.
USUAL = {
    "image": "image imagename imagepath imagefile imagefilename img imgname imgpath filename filepath photo "
    "picture file path imageid imgid",
    "question": "question questions questiontext query prompt",
    "answer": "answers answer multiplechoiceanswer labels label",
    "id": "questionid qid id",
    "answer_type": "answertype",
    "question_type": "questiontype",
}
_NUMBERED_ANSWER = re.compile(r"answers?[0-9]+")


def folded(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name)).lower() or str(name)


class Columns:
    """Matches names to roles, and remembers the nearest miss so that a failure can be explained."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        self._chosen = {"answer" if role == "answers" else role: name for role, name in chosen.items()}
        if unknown := [role for role in self._chosen if role not in USUAL]:
            raise zoo.ZooError(f"There is no role {unknown[0]!r} for a column. The roles are: {', '.join(USUAL)}.")
        self._nearest: list[str] = []

    def roles(self, names: Iterable[object]) -> dict[str, list[str]]:
        """For each role, the columns that hold it: one, or several for answer_1, answer_2 and so on."""
        spellings: dict[str, list[str]] = {}
        for name in filter(None, names):
            spellings.setdefault(folded(name), []).append(str(name))
        taken = {folded(name) for name in self._chosen.values()}
        found = {}
        for role, usual in USUAL.items():
            if role in self._chosen:
                wanted = [folded(self._chosen[role])]
            else:
                wanted = [word for word in usual.split() if word not in taken]
            found[role] = next((spellings[word] for word in wanted if word in spellings), [])
        if "answer" not in self._chosen:
            found["answer"] += [spellings[word][0] for word in filter(_NUMBERED_ANSWER.fullmatch, spellings)]
        return {role: columns for role, columns in found.items() if columns}

    def is_header(self, names: Iterable[str]) -> bool:
        names = [name for name in names if name]
        if self._closeness(names) > self._closeness(self._nearest):
            self._nearest = names
        return not self._missing(names)

    def complaint(self, source: zoo.Source) -> str:
        """Why no header was found."""
        if not self._nearest:
            return f"There is no table of questions in {source}. `zoo list format` shows what can be read."
        if "\0" in "".join(self._nearest):
            return f"{source} is not UTF-8 text. If it is UTF-16, say so with --encoding utf-16."
        missing = self._missing(self._nearest)
        wanted = " or ".join(repr(self._chosen.get(role, role)) for role in missing)
        present = ", ".join(repr(name[:40]) for name in self._nearest[:20])
        return (
            f"There is no column {wanted} in {source}, which has: {present}. "
            f"Name yours with --columns {','.join(f'{role}=NAME' for role in missing)}."
        )

    def _missing(self, names: list[str]) -> list[str]:
        found = self.roles(names)
        needed = dict.fromkeys(["image", "question", *(role for role, name in self._chosen.items() if name)])
        return [role for role in needed if role not in found]

    def _closeness(self, names: list[str]) -> tuple[int, int]:
        return len(self.roles(names)), min(len(names), 2)
