"""Reading the questions that a user lists: texts, `Question`s, or a table of them."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from zoo.data.questions import Question, same_words
from zoo.data.source import Source
from zoo.errors import ZooError, ZooWarning

_COLUMNS = {
    "name": "name|shortname|questionname|id|key",
    "question": "question|text|wording",
    "type": "type|answertype",
    "choices": r"answers|(choice|option)(s|[0-9]+|[a-z])",
}
_FILE = re.compile(r".+\.(csv|tsv|txt|xlsx|jsonl?|parquet)(\.gz)?", re.IGNORECASE)


def read_questions(given: Any) -> list[Question]:
    """Return the questions of a table's path, a data frame, or a list of texts, `Question`s or records."""
    names_file = isinstance(given, str) and _FILE.fullmatch(given) and (" " not in given or os.path.lexists(given))
    if names_file or isinstance(given, os.PathLike):
        return _distinct(_of_table(Source(given)))
    if hasattr(given, "columns") and hasattr(given, "to_dict"):
        given = given.to_dict("records")
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    questions = []
    for item in items:
        if not isinstance(item, str | Question | Mapping):
            raise ZooError(f"A question is a text or a zoo.Question, not {item!r:.100}.")
        if isinstance(item, Mapping):
            questions += _of_table(Source([item]))
        else:
            questions.append(Question("", item.strip()) if isinstance(item, str) else item)
    return _distinct(questions)


def _role(column: Any) -> str | None:
    word = re.sub(r"[\W_]+", "", str(column)).lower()
    return next((role for role, pattern in _COLUMNS.items() if re.fullmatch(pattern, word)), None)


def _of_table(source: Source) -> list[Question]:
    if not (rows := source.rows(lambda names: "question" in map(_role, names))):
        raise ZooError(
            f"There is no table of questions in {source}. Give it the columns name, question, type and choices, "
            "and a row for each question, as in: damaged,Is it damaged?,yes/no,"
        )
    columns = list(dict.fromkeys(name for _, record in rows for name in record if name))
    roles = {role: [name for name in columns if _role(name) == role] for role in _COLUMNS}
    if roles["name"][1:]:  # an id beside a name only numbers the rows
        roles["name"] = [name for name in roles["name"] if name.lower() != "id"]
    for role in ("name", "question", "type"):
        if roles[role][1:]:
            raise ZooError(f"In {source}, the {role} could be in {' or in '.join(map(repr, roles[role]))}. Rename one.")
    if unused := [name for name in columns if not _role(name)]:
        message = (
            f"The column {unused[0]!r} of {source} is not read. Questions have a name, question, type and choices."
        )
        warnings.warn(message, ZooWarning, stacklevel=4)
    questions = []
    for row, record in rows:
        try:
            if None in record:
                raise ZooError("It has more cells than the header. Put bars between the choices, as in red|blue.")
            name, text, kind = (
                source.as_text(record.get(roles[role][0])) if roles[role] else ""
                for role in ("name", "question", "type")
            )
            questions.append(Question.from_cells(name or text, text, kind, _choices(record, roles["choices"])))
        except ZooError as error:
            raise ZooError(f"Row {row} of {source}: {error}") from error
    return questions


def _choices(record: Mapping[Any, Any], columns: list[str]) -> str | list[str]:
    cells = [record.get(name) for name in columns]
    if len(cells) == 1 and not isinstance(cells[0], list | tuple):
        return Source.as_text(cells[0])
    listed = (each for cell in cells for each in (cell if isinstance(cell, list | tuple) else [cell]))
    return list(filter(None, map(Source.as_text, listed)))


def _distinct(questions: list[Question]) -> list[Question]:
    if not (questions := list(dict.fromkeys(questions))):
        raise ZooError("There is no question.")
    owners: dict[str, Question] = {}
    for question in questions:
        for words in (question.key, question.text):
            other = owners.setdefault(same_words(words), question)
            if other is not question and (other.name or question.name):
                raise ZooError(f"Two questions are both {words!r:.100}. Give each its own name and wording.")
    return questions
