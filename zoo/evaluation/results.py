"""Reading anyone's predictions, and pairing them with the questions."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from zoo.data.examples import MAX_CHARACTERS, Dataset, Example
from zoo.data.shards import find_shards, suffix_of
from zoo.data.source import Source
from zoo.errors import AmbiguityError, ZooError, ZooWarning, suggest
from zoo.evaluation.columns import (
    Columns,
    folded,
    holds_questions,
    is_id,
    is_truth,
    names_a_reply,
    prediction_column,
    text_of,
)
from zoo.evaluation.report import Prediction
from zoo.evaluation.storing import RESULTS, load_stored
from zoo.files import as_path
from zoo.sheets import unguarded

BY_ORDER = "order"
MAX_REPLY = 20 * MAX_CHARACTERS
"""A reply may reason at length before it answers."""


def read_results(
    results: Any, data: Dataset, whole: Dataset, prediction: str | None = None, pair_by: str | None = None
) -> dict[str, str]:
    """Return each question id's answer, checked to cover `data` and to stay within the `whole` split."""
    source = Source(_content(results))
    name, parsed = str(source) if source.path else "the results", source.parsed
    asked, known = data.with_rotations(), whole.with_rotations()
    if isinstance(parsed, list) and all(isinstance(item, Prediction) for item in parsed):
        ids, cells = [str(item.id) for item in parsed], [item.text for item in parsed]
    elif isinstance(parsed, list) and all(isinstance(item, str | list) for item in parsed):
        ids, cells = [str(example.id) for example in _in_order(len(parsed), asked, known, name)], parsed
    elif isinstance(parsed, Mapping) and all(map(_is_answer, parsed.values())) and not _is_header([*map(str, parsed)]):
        ids, cells = list(map(_id_text, parsed)), list(parsed.values())
    else:
        columns = _columns(source, name, [prediction, pair_by])
        ids, column = _Table(columns, asked, known, name).read(prediction, pair_by, whole.result_keys[1])
        cells = list(columns[column])
        if None in cells:
            raise ZooError(f"In {name}, question {ids[cells.index(None)]} has no {column!r}.")
        if not any(map(text_of, cells)):
            raise ZooError(f"Every prediction in {name} is blank: its column {column!r} holds nothing.")
    if fault := _mismatch(ids, asked, known):
        raise ZooError(f"The question ids in {name} must be exactly those of {data.source or 'the data'}: {fault}.")
    if lists := sum(len(cell) > 1 for cell in cells if isinstance(cell, list)):
        message = f"{lists:,} predictions are lists. Each is taken for one answer's tokens, and joined with spaces."
        warnings.warn(message, ZooWarning, stacklevel=2)
    return {id: _text(cell, id, name) for id, cell in zip(ids, cells, strict=True)}


class _Table:
    def __init__(self, columns: Columns, asked: list[Example], known: list[Example], name: str) -> None:
        self.columns, self.asked, self.known, self.name = columns, asked, known, name

    def read(self, prediction: str | None, pair_by: str | None, key: str) -> tuple[list[str], str]:
        """Return each row's question id, and the column of predictions."""
        named = prediction and self._named(prediction)

        def choose(examples: Sequence[Example], id_column: str | None = None) -> str:
            others = {column: cells for column, cells in self.columns.items() if column != id_column}
            return named or prediction_column(others, examples, key, self.name)

        count = len(next(iter(self.columns.values())))
        if pair_by == BY_ORDER:
            ordered = _in_order(count, self.asked, self.known, self.name)
            return [str(example.id) for example in ordered], choose(ordered)
        id_column, ids, fault = self._ids(pair_by and self._named(pair_by))
        ordered = next((each for each in (self.known, self.asked) if len(each) == count and not pair_by), [])
        in_order = [str(example.id) for example in ordered]
        if ordered and ids != in_order and self._copies_questions(ordered):
            return in_order, choose(ordered, id_column)
        if id_column and not fault:
            by_id = {} if ids == in_order else {str(example.id): example for example in self.known}
            examples = [by_id[id] for id in ids] if by_id else ordered
            if not pair_by:
                self._refuse_other_questions(examples, id_column)
            return ids, choose(examples, id_column)
        if ordered and not set(ids) & set(in_order):
            column = choose(ordered, id_column)
            if any(is_truth(self._texts(each), ordered, 1.0) for each in self.columns.keys() - {column, id_column}):
                return in_order, column
        doubt = f"The question ids in {self.name} are not those of the data: {fault}."
        doubt = (
            doubt if id_column else f"There is no column of question ids in {self.name}, which has: {self._listed()}."
        )
        in_step = ("If its rows are in the data's order, though nothing in them shows it", "--pair-by", BY_ORDER)
        raise AmbiguityError(doubt, [in_step] * bool(ordered))

    def _ids(self, chosen: str | None) -> tuple[str | None, list[str], str]:
        """Find the column that holds the data's ids, or comes nearest. Return it, its ids, and their fault."""
        names = sorted(filter(is_id, self.columns), key=lambda column: folded(column) not in ("questionid", "qid"))
        nearest: tuple[str | None, list[str], str] = None, [], ""
        for column in [chosen] if chosen else names:
            ids = [_id_text(cell) if _is_answer(cell) else "" for cell in self.columns[column]]
            if folded(column) == "image" and (by_photo := self._by_photo(column)):
                return column, by_photo, ""
            if not (fault := _mismatch(ids, self.asked, self.known)):
                return column, ids, ""
            # A photo's number may chance to be some question's, so it is not tried in place of the question's own id.
            if folded(column) in ("questionid", "qid"):
                return column, ids, fault
            nearest = nearest if nearest[0] else (column, ids, fault)
        return nearest

    def _by_photo(self, column: str) -> list[str] | None:
        """Turn a column of photo names into question ids. Return None unless each photo has one question."""
        of_photo = {example.photo_id: str(example.id) for example in self.known}
        ids = [of_photo.get(PureWindowsPath(text).stem, "") for text in self._texts(column)]
        return ids if len(of_photo) == len(self.known) and not _mismatch(ids, self.asked, self.known) else None

    def _copies_questions(self, examples: list[Example]) -> bool:
        """Say whether the rows repeat these questions in order, closely enough to rule out swapped answers."""
        if not any(holds_questions(self._texts(column), examples) for column in self.columns):
            return False
        photos = any(
            all(e.photo_id and e.photo_id in text for e, text in zip(examples, self._texts(column), strict=True))
            for column in self.columns
            if not is_id(column) or folded(column).startswith("image")
        )
        answers: dict[object, object] = {}
        return all(answers.setdefault((e.question, photos and e.photo_id), e.answers) == e.answers for e in examples)

    def _refuse_other_questions(self, examples: list[Example], id_column: str) -> None:
        photos = {example.photo_id for example in self.known}
        for column in (each for each in self.columns if folded(each) == "image"):
            stems = [PureWindowsPath(text).stem for text in self._texts(column)]
            if any(stem in photos and stem != each.photo_id for stem, each in zip(stems, examples, strict=True)):
                raise AmbiguityError(
                    f"Under the same ids, {self.name} has other photos than the data.",
                    [(f"To go by its {each!r}", "--pair-by", each) for each in (column, id_column)],
                )
        column = next((each for each in self.columns if folded(each) == "question"), "")
        pairs = zip(self._texts(column) if column else (), examples, strict=False)
        starts = [(text, each.question) for text, each in pairs if text]
        if 2 * sum(text[:20] in own or own[:20] in text or own[-20:] in text for text, own in starts) < len(starts):
            raise AmbiguityError(
                f"Under the same ids, {self.name} has other questions than the data.",
                [("If they are the same questions in other words", "--pair-by", id_column)],
            )

    def _named(self, wanted: str) -> str:
        names = list(self.columns)
        alike = [name for name in names if name.lower() == wanted.lower()]
        if wanted in names or len(alike) == 1:
            return wanted if wanted in names else alike[0]
        if wanted.isdecimal() and 0 < int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise ZooError(f"There is no column {wanted!r} in {self.name}. {suggest(wanted, names)}")

    def _texts(self, column: str) -> list[str]:
        return list(map(text_of, self.columns[column]))

    def _listed(self) -> str:
        return ", ".join(map(repr, list(self.columns)[:20]))


def _content(results: Any) -> Any:
    if isinstance(results, str | os.PathLike):
        path = as_path(results)
        folder = path.parent if path.name == RESULTS else path
        with suppress(ZooError):  # most results are no evaluation of the zoo's
            stored = [each for one in load_stored(folder).predictions for each in (one, *one.rotations)]
            return [{"id": each.id, "question": each.example.question, "prediction": each.text} for each in stored]
        return find_shards([path], hub=False)
    if not isinstance(results, Iterable):
        raise ZooError(f"Results are a path, a list or a mapping, not {type(results).__name__}.")
    if hasattr(results, "columns") and hasattr(results, "to_dict"):
        return results.to_dict("records")
    return results if isinstance(results, Mapping) else list(results)


def _is_header(names: Sequence[str]) -> bool:
    return len(list(filter(None, names))) > 1 and any(folded(name) == "answer" or names_a_reply(name) for name in names)


def _columns(source: Source, name: str, chosen: Sequence[str | None]) -> Columns:
    """Read the table by column, with a dotted name for each field of a nested record."""
    rows = source.rows(_is_header) or source.rows(lambda names: len(list(filter(None, names))) > 1)
    if not (rows := rows or source.rows(lambda names: any(names))):
        raise ZooError(f'Cannot find predictions in {name}. Write them as [{{"question_id": 1, "answer": "yes"}}].')
    if long := next((row for row, record in rows if None in record), None):
        raise ZooError(f"Row {long} of {name} has more cells than the header. Quote a cell that holds a comma.")
    records: list[Any] = [record for _, record in rows]
    if not all(_is_answer(cell) for record in records[:100] for cell in record.values()):
        records = [dict(_leaves(record)) for record in records]
    names = dict.fromkeys(column for record in records for column in record if column != "")
    columns = {str(column): [record.get(column) for record in records] for column in names}
    for path in filter(None, chosen):
        if path not in columns and any(cells := [source.cell(record, path) for _, record in rows]):
            columns[path] = cells
    if source.path and suffix_of(source.path) in (".csv", ".tsv", ".xlsx"):
        return {column: list(map(unguarded, cells)) for column, cells in columns.items()}
    return columns


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if _is_answer(value):
        yield path, value
    else:
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(inner, f"{path}.{key}" if path else str(key))


def _is_answer(value: Any) -> bool:
    if isinstance(value, str | int):
        return True
    return not any(isinstance(item, Mapping | list) for item in (value if isinstance(value, list) else [value]))


def _id_text(cell: Any) -> str:
    """Spell an id as the data does, where pandas has made 12.0 of it."""
    text = str(cell) if isinstance(cell, int) else text_of(cell)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _text(answer: Any, id: str, name: str) -> str:
    if isinstance(answer, str):
        text = answer.strip()
    else:
        text = " ".join(map(Source.as_text, answer if isinstance(answer, list) else [answer]))
    if len(text) > MAX_REPLY:
        raise ZooError(f"The answer to question {id} in {name} is over the limit of {MAX_REPLY:,} characters.")
    return text


def _in_order(count: int, asked: list[Example], known: list[Example], name: str) -> list[Example]:
    if count not in (len(known), len(asked)):
        raise ZooError(f"There are {count:,} answers in {name}, for {len(known):,} questions.")
    return known if count == len(known) else asked


def _mismatch(ids: list[str], asked: list[Example], known: list[Example]) -> str:
    """Say how these ids differ from the questions', if they do."""
    if ids == (wanted := [str(example.id) for example in asked]):
        return ""
    given, allowed = Counter(ids), {str(example.id) for example in known}
    faults = {
        "missing": [id for id in wanted if id not in given],
        "not in the data": [id for id in given if id not in allowed],
        "answered more than once": [id for id, times in given.items() if times > 1],
    }
    return "; ".join(
        f"{len(ids):,} {fault} ({', '.join(id[:40] for id in ids[:5])}{', ...' if ids[5:] else ''})"
        for fault, ids in faults.items()
        if ids
    )
