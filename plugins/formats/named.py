"""Tables of named questions: with a row for each answer, or wide, with a row for each photo."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import zoo
from zoo_plugins.formats.cells import Row, as_text, column_names, warn
from zoo_plugins.formats.columns import Columns, Roles, folded, named_columns
from zoo_plugins.formats.rivals import agreed_answers
from zoo_plugins.formats.rows import read_rows

NAME = "question_name"
_ABOUT = re.compile(r"(.+)\.(question|type|confidence|calibrated|origin)")
"""In a wide table, a column about the question whose answers are in another."""
_ROLES = ("image", "more_images", "question", "hint", "id")
_FEW_VALUES = 10
_SENTENCE = 3


def named_examples(source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> list[zoo.Example]:
    """Read rows that name their question. An empty cell is a question that nobody has answered yet."""
    define = cache(zoo.Question.from_cells)
    kept = {role: names for role, names in roles.items() if role in _ROLES}
    # The zoo writes an answer that a spreadsheet would run as a list of one, so the column is one of `answers`.
    columns = roles.get("answer") or roles.get("answers", [])
    readings = {name: read_rows(source, {**kept, "answers": [name]}, rows) for name in columns}
    read = agreed_answers(source, readings) if readings else read_rows(source, kept, rows)
    examples = []
    for example, (_, record) in zip(read, rows, strict=True):
        try:
            if not example.problem:
                name, kind, choices = as_text(record.get(NAME)), as_text(record.get("type")), record.get("choices")
                listed = tuple(map(as_text, choices)) if isinstance(choices, list) else as_text(choices)
                example = _defined(example, define(name, example.question, kind, listed))
        except zoo.ZooError as error:
            example = replace(example, problem=str(error))
        examples.append(example)
    answered = [each for each in examples if each.answers or each.problem]
    if answered and len(answered) < len(examples):
        warn(f"{len(examples) - len(answered):,} answers in {source} are empty, so those questions are left out.")
    return answered or examples


def _defined(example: zoo.Example, question: zoo.Question) -> zoo.Example:
    answers = [question.read(answer) for answer in example.answers]
    if None in answers:
        raise zoo.ZooError(
            f"{question.key!r} takes {question.takes}, not {example.answers[answers.index(None)]!r:.60}."
        )
    return replace(
        example,
        definition=question,
        answers=tuple(filter(None, answers)),
        choices=tuple(question.choices),
        question_type=question.name or None,
    )


def described(names: Sequence[Any]) -> list[str]:
    """Return the columns of answers that have their question's wording beside them, as the zoo's wide tables do."""
    return [name for name in names if f"{name}.question" in names]


def wide_rows(source: zoo.Source, columns: Columns, chosen: str | None) -> list[Row] | None:
    """Read a table with a row for each photo as one with a row for each answer. Return None if it is no such table."""
    if columns.chosen.keys() - {"image", "id"} or source.annotations:
        return None
    finder = Columns(columns.chosen, needed=["image"])
    if not (rows := source.rows(finder.is_header)):
        return None
    names = [name for name in column_names(rows) if name]
    asked = described(names)
    roles = finder.roles(name for name in names if name not in asked)
    if len(roles.get("image", ())) != 1:
        return None
    [photo] = roles["image"]
    about = {name for name in names if (found := _ABOUT.fullmatch(str(name))) and found[1] in names}
    others = [name for name in names if name not in (photo, *asked, *about, *roles.get("id", ()))]
    others = [name for name in others if folded(name) not in ("split", *map(folded, source.reserved))]
    if chosen:
        if not (asked := named_columns(chosen, list(map(str, names)))):
            raise zoo.ZooError(f"{source} lacks a column of {chosen!r}. It has: {', '.join(map(repr, names[:20]))}.")
    elif asked and others:
        every = "+".join([*asked, *others])
        warn(f"The column {others[0]!r} of {source} is not learnt. To learn it, add --columns questions={every}.")
    elif not asked and roles.keys() <= {"image", "id"}:
        asked = _questions_among(source, photo, others, rows)
    if not asked:
        return None
    rest = [name for name in names if name not in (photo, *asked, *about, *roles.get("id", ()))]
    columns.chosen = {"image": "image", "question": "question", "answer": "answer", "id": ""}
    return list(_one_answer_each(rows, photo, asked, rest))


def _questions_among(source: zoo.Source, photo: str, names: list[str], rows: Sequence[Row]) -> list[str]:
    """Return the columns of one's own table as questions, unless it could be a long one under unusual names."""
    if any(isinstance(record.get(name), list | dict | bytes) for _, record in rows for name in names):
        return []
    cells = {name: [text for _, record in rows if (text := as_text(record.get(name)))] for name in names}
    cells = {name: texts for name, texts in cells.items() if texts}
    if len({repr(record.get(photo)) for _, record in rows}) < len(rows) or not cells:
        return []
    if any(2 * sum(text.endswith(("?", "？")) for text in texts) >= len(texts) for texts in cells.values()):
        return []
    doubtful = [
        name
        for name, texts in cells.items()
        if len(set(texts)) > max(_FEW_VALUES, len(texts) / 2) or len(" ".join(texts).split()) >= _SENTENCE * len(texts)
    ]
    labels = [name for name in cells if name not in doubtful]
    if doubtful and labels:
        raise zoo.AmbiguityError(
            f"{source} has no column 'question', and a row for each photo. Its column {doubtful[0]!r} holds sentences "
            "or values that hardly repeat, so it may be no label.",
            [
                ("If it is not to be learnt", "--columns", f"questions={'+'.join(labels)}"),
                ("If it holds answers, as the others do", "--columns", f"questions={'+'.join(cells)}"),
                ("If it holds each row's question", "--columns", f"question={doubtful[0]},answer={labels[-1]}"),
            ],
        )
    if labels:
        warn(
            f"{source} has no column 'question', so each of its columns is one: {', '.join(labels)}. "
            "To choose among them, add --columns questions=NAME+NAME."
        )
    return labels


def _one_answer_each(rows: Sequence[Row], photo: str, asked: list[str], rest: list[str]) -> Iterator[Row]:
    # A row that was added by hand has the answers alone.
    about = {
        column: next((cell for _, record in rows if (cell := as_text(record.get(column)))), "")
        for name in asked
        for column in (f"{name}.question", f"{name}.type")
    }
    for row, record in rows:
        shared = {name: record[name] for name in (*rest, None) if name in record and name != "choices"}
        for name in asked:
            own = {"image": record.get(photo), NAME: name, "answer": record.get(name), "type": about[f"{name}.type"]}
            own |= {"origin": record[f"{name}.origin"]} if f"{name}.origin" in record else {}
            yield row, shared | own | {"question": about[f"{name}.question"] or name}
