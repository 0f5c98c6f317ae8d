"""Which of a table's columns could play which role, going by their names."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, product, takewhile
from string import ascii_lowercase

import zoo
from zoo_plugins.formats.cells import Row, column_names

# For each role, its usual names. Those after a bar count only if none before does.
_NAMES = {
    "image": "decoded_image image image_name image_path image_file image_filename img img_name img_path file_name "
    "file_path photo picture file path images figure_path image_local_name | image_id img_id image_url",
    "images": "",  # `image`, for a column whose cells hold any number of photos
    "question": "question | questions question_text query prompt text sent",
    "answer": "answers answer multiple_choice_answer labels label direct_answers correct_answer correct_option "
    "correct_choice right_answer answer_label answer_key answer_idx gt_answer ground_truth gt response correct",
    "answers": "",
    "id": "question_id | qid | id | qa_id",
    "choices": "choices options multiple_choices answer_choices candidates | distractors wrong_answers "
    "incorrect_answers",
    "hint": "hint",
    "answer_type": "answer_type",
    "question_type": "question_type",
    # The right choice, in a form that need not be worked out.
    "answer_text": "",
    "answer_letter": "",
    "answer_index": "correct_choice_idx",
    "answer_number": "",
}
USUAL = {role: names.replace("_", "") for role, names in _NAMES.items()}
"""The same names as `folded` spells them."""
KEYS = ("answer_text", "answer_letter", "answer_index", "answer_number")
Roles = dict[str, list[str]]

_NUMBERED_ANSWER = re.compile(r"answers?[0-9]+")
_VAGUE = ("response", "correct")
"""Names that a model's reply or its mark may have too, so that any other likely column is their rival."""
_ANSWER_LIKE, _CORRECTED = (
    re.compile(r".*(?:answer|gold|truth|target|reference|expected)"),
    re.compile("correct.*answer"),
)
_NUMBERED_IMAGE = re.compile(r"(?:image|img)[0-9]{1,2}")
_PHOTO_LABELS = USUAL["image"].partition("|")[2].split()
_CHOICE = re.compile(r"(choice|option|opt|answer|ans)([0-9]+|[a-z])")


def usual_names() -> str:
    """List each role's usual names, for the table's docstring."""
    lines = (
        f"{role}: {', '.join(names.split()).replace(', |,', '; or else')}" for role, names in _NAMES.items() if names
    )
    return "\n".join(textwrap.fill(line, 112, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines)


def folded(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name)).lower() or str(name)


class Columns:
    """Matches names to roles, and remembers the nearest miss so that a failure can be explained."""

    def __init__(self, chosen: Mapping[str, str], needed: Iterable[str] = ("image", "question")) -> None:
        if unknown := [role for role in chosen if role not in USUAL]:
            roles = ", ".join([*USUAL, "questions", "group", "split", "history"])
            raise zoo.ZooError(f"There is no role {unknown[0]!r} for a column. The roles are: {roles}.")
        if {"image", "images"} <= chosen.keys():
            raise zoo.ZooError("Give image= or images=, not both. Join several columns with +, as in images=a+b.")
        self.chosen = {"image" if role == "images" else role: name for role, name in chosen.items()}
        needed = (role for role in needed if role != "image" or self.chosen.get(role) != "")
        self._needed = list(dict.fromkeys([*needed, *(role for role, name in self.chosen.items() if name)]))
        self._nearest: list[str] = []

    def roles(self, names: Iterable[object]) -> Roles:
        """Return each role's columns: all those that the user joined with +, or else the rivals for it.

        Three more roles list several columns each: `more_images`, `numbered` answers, and a `series` of choices.
        """
        header = [str(name) for name in names if name is not None]
        found = {role: named_columns(name, header) for role, name in self.chosen.items()}
        free: dict[str, list[str]] = {}
        for name in header:
            if name and not any(name in taken for taken in found.values()):
                twin = re.sub(r"\.\d+$", "", name)  # pandas calls a second `answer` column `answer.1`
                free.setdefault(folded(twin if twin in header else name), []).append(name)
        for role in USUAL.keys() - found.keys():
            tiers = ([name for word in tier.split() for name in free.get(word, ())] for tier in USUAL[role].split("|"))
            found[role] = next(filter(None, tiers), [])
        if "answer" not in self.chosen and self.chosen.keys() & {"answers", *KEYS}:
            del found["answer"]
        elif "answer" not in self.chosen:
            vague = all(folded(name) in _VAGUE for name in found["answer"])
            likely = (word for word in free if (_ANSWER_LIKE if vague else _CORRECTED).fullmatch(word))
            found["answer"] += [
                free[word][0] for word in likely if found["answer"] and free[word][0] not in found["answer"]
            ]
            found["more_questions"] = [free[word][0] for word in free if re.fullmatch(r"question[0-9]", word)]
            found["numbered"] = [free[word][0] for word in filter(_NUMBERED_ANSWER.fullmatch, free)]
        if "image" not in self.chosen:
            words = sorted(filter(_NUMBERED_IMAGE.fullmatch, free), key=lambda word: (len(word), word))
            found["more_images"] = [free[word][0] for word in words]
            if words:  # an id or a URL beside them is no further photo
                found["image"] = [name for name in found["image"] if folded(name) not in _PHOTO_LABELS]
        elif found["image"][1:]:
            found["more_images"] = found.pop("image")
        if "choices" in self.chosen and found["choices"][1:]:
            found["series"] = found.pop("choices")
        elif "choices" not in self.chosen and not found["choices"]:
            found["series"] = [free[word][0] for word in _series(free)]
        return {role: columns for role, columns in found.items() if columns}

    def is_header(self, names: Iterable[str]) -> bool:
        names = list(names)
        if self._closeness(names) > self._closeness(self._nearest):
            self._nearest = [name for name in names if name]
        # What a dotted path leads to is not known from the names alone.
        paths = [name for name in self.chosen.values() if re.split(r"[.\[]", name)[0] in names]
        return not self._missing([*names, *paths])

    def with_paths(self, rows: list[Row], source: zoo.Source) -> list[Row]:
        """Give each dotted path that the user named a column of its own."""
        names = column_names(rows)
        for path in (name for name in self.chosen.values() if name and not named_columns(name, list(map(str, names)))):
            cells = [source.cell(record, path) for _, record in rows]
            if any(cell is not None for cell in cells):
                rows = [(row, {**record, path: cell}) for (row, record), cell in zip(rows, cells, strict=True)]
        if rows and not (self.is_header(names := column_names(rows)) and not self._missing(names)):
            raise zoo.ZooError(self.complaint(source))
        return rows

    def complaint(self, source: zoo.Source) -> str:
        """Say why no header was found."""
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
            f"Name yours with --columns {','.join(f'{role}=NAME' for role in missing)}, "
            "where NAME may also be a number from 1, or a path such as data.question."
            + (" If its questions have no photos, leave that NAME empty." if missing == ["image"] else "")
            + (" If each column is a question, add --columns questions=NAME+NAME." if missing == ["question"] else "")
            + (" If it holds only the answers, give it as --annotations." if answers_alone else "")
        )

    def _missing(self, names: list[str]) -> list[str]:
        found = self.roles(names)
        stand_ins = {"image": "more_images", "choices": "series"}
        return [role for role in self._needed if role not in found and stand_ins.get(role) not in found]

    def _closeness(self, names: list[str]) -> tuple[int, int]:
        return len(self.roles(names)), min(len(list(filter(None, names))), 2)


def named_columns(wanted: str, header: list[str]) -> list[str]:
    """Find a column by its name or its number; or several, joined with +."""
    if not wanted or wanted in header:
        return [wanted] if wanted else []
    if "+" in wanted:
        pieces = [named_columns(piece.strip(), header) for piece in wanted.split("+")]
        return [piece[0] for piece in pieces] if all(pieces) else []
    alike = [name for name in header if folded(name) == folded(wanted)]
    return alike[:1] or (header[int(wanted) - 1 : int(wanted)] if wanted.isdecimal() and int(wanted) else [])


def _series(free: Iterable[str]) -> list[str]:
    """Find the columns option_1, option_2 and so on, however many; or A, B, and on past Z to AA."""
    stems: dict[str, list[str]] = {}
    for found in filter(None, map(_CHOICE.fullmatch, free)):
        stems.setdefault(found[1], []).append(found[0])
    for stem in sorted(stems, key=lambda stem: stem.startswith("ans")):
        if stems[stem][1:] and {f"{stem}{first}" for first in "a01"} & {*stems[stem]}:
            return sorted(stems[stem], key=lambda word: (len(word), word))
    letters = list(takewhile(set(free).__contains__, _letters()))
    return letters if letters[1:] else []


def _letters() -> Iterator[str]:
    return ("".join(word) for length in count(1) for word in product(ascii_lowercase, repeat=length))


def _content(source: zoo.Source) -> str:
    parsed = source.parsed
    if isinstance(parsed, Mapping) and parsed:
        return f", which is an object with the keys {', '.join(repr(str(key)[:40]) for key in list(parsed)[:8])}"
    return f", which is a list that starts with {parsed[0]!r:.60}" if isinstance(parsed, list) and parsed else ""
