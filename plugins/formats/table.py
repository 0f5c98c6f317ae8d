"""Rows of image, question and answer, in any kind of table."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

import zoo
from zoo_plugins.formats.cells import Row, id_of
from zoo_plugins.formats.choices import among_distractors, best_readings, resolved
from zoo_plugins.formats.columns import KEYS, Columns, folded
from zoo_plugins.formats.joining import ANSWER_ROLES, with_annotations
from zoo_plugins.formats.rows import RowReader, column_names

# Below this share of the rows, repeats are questions that chanced to be asked twice, not the table's layout.
_CHANCE_REPEATS = 0.001
_NEARLY_ALL = 0.9
_ONLY_WRONG = ("distractors", "wronganswers", "incorrectanswers")
_MAYBE_ONLY_WRONG = "multiplechoices"  # Visual7W's leave the answer out, and VQA v1's hold it
Roles = dict[str, list[str]]


class Table(zoo.Format):
    """The format of last resort: it takes any file, so that it can say what the file lacks."""

    def recognises(self, source: zoo.Source) -> bool:
        return True

    def read(self, source: zoo.Source) -> Iterable[zoo.Example]:
        columns = Columns(source.columns)
        rows = _rows(source, columns)
        examples, roles = _examples(source, columns, rows)
        _mention_splits(examples)
        merged = _merged(examples)
        if "id" in roles or len(examples) - len(merged) >= _CHANCE_REPEATS * len(examples):
            _mention_merging(examples, merged)
            examples = merged
        if "id" in roles:
            return examples
        own = _indices(examples) if len(examples) == len(rows) and "id" not in columns.chosen else None
        return (replace(each, id=id) for id, each in zip(own or range(1, len(rows) + 1), examples, strict=False))


def _rows(source: zoo.Source, columns: Columns) -> list[Row]:
    finder = columns
    if source.annotations:  # the answers' columns are not to be looked for among the questions
        finder = Columns({role: name for role, name in columns.chosen.items() if role not in ANSWER_ROLES})
    rows = source.rows(finder.is_header)
    if rows is None:
        raise zoo.ZooError(finder.complaint(source))
    if not rows:
        return []
    rows = list(_one_question_each(rows, finder.roles(column_names(rows))))
    return with_annotations(rows, source) if source.annotations else rows


def _one_question_each(rows: list[Row], roles: Roles) -> Iterator[Row]:
    """A photo's row may list its questions, with their answers and ids in lists of the same length."""
    column, photos = roles["question"][0], roles.get("image", ())
    for row, record in rows:
        questions = record.get(column)
        if not (isinstance(questions, list) and questions):
            yield row, record
            continue
        lists = {name: cell for name, cell in record.items() if isinstance(cell, list) and name not in photos}
        if any(len(lists.get(name, ())) != len(questions) for name in roles.get("answer", ())):
            yield row, record  # which is then reported
            continue
        for place in range(len(questions)):
            yield row, {**record, **{name: cell[place] for name, cell in lists.items() if len(cell) == len(questions)}}


def _examples(source: zoo.Source, columns: Columns, rows: list[Row]) -> tuple[list[zoo.Example], Roles]:
    """Columns that look like choices are choices if the answers name them."""

    def read_as(roles: Roles) -> list[zoo.Example]:
        reader = RowReader(source, roles, rows)
        return [reader.example(row, record) for row, record in rows]

    roles = columns.roles(column_names(rows))
    open_ended = {role: names for role, names in roles.items() if role not in ("choices", "choice_series")}
    offered = roles.get("choices") or roles.get("choice_series")
    numbered = offered and offered[0] in roles.get("more_answers", ())  # answer1, answer2: votes, or choices?
    if not offered or (numbered and not roles.keys() & {"answer", *KEYS}):
        return read_as(open_ended), roles
    examples = read_as({role: names for role, names in roles.items() if not (numbered and role == "more_answers")})
    if roles.keys() & KEYS:
        return examples, roles

    column = roles.get("answer", ["answer"])[0]
    readings, share = best_readings(examples)
    whole = share >= _NEARLY_ALL and {"answer_text", "answer_letter"}.intersection(readings)
    if folded(offered[0]) in _ONLY_WRONG or (folded(offered[0]) == _MAYBE_ONLY_WRONG and not whole):
        return among_distractors(examples), roles
    if "choices" in columns.chosen or (numbered and folded(column).startswith(("correct", "right"))):
        return resolved(examples, readings if share else readings[:1], column), roles
    if numbered and (share < _NEARLY_ALL or _annotators_agree(examples)):
        return read_as(open_ended), roles
    if share and any(example.choices for example in examples):
        return resolved(examples, readings, column), roles
    if any(example.choices or example.problem for example in examples):
        _warn(
            f"The questions are read as open-ended: no answer names one of a list of choices in {', '.join(offered)}. "
            "Name the right columns with --columns choices=NAME,answer=NAME."
        )
    return read_as(open_ended), roles


def _annotators_agree(examples: list[zoo.Example]) -> bool:
    """Votes often repeat each other within a row, and choices hardly ever."""
    return sum(len(set(each.choices)) < len(each.choices) for each in examples) > (1 - _NEARLY_ALL) * len(examples)


def _indices(examples: list[zoo.Example]) -> list[str | int] | None:
    """VLMEvalKit's ids. pandas writes a column of the same name that may repeat itself, and is then no id."""
    cells = [example.id if example.problem else example.fields.get("index") for example in examples]
    ids = [id_of(cell) for cell in cells if isinstance(cell, str | int | float)]
    return ids if len(set(ids) - {""}) == len(examples) else None


def _merged(examples: list[zoo.Example]) -> list[zoo.Example]:
    """Rows with one id, photo, question and choices, as one question with all their answers."""
    groups: dict[object, list[zoo.Example]] = {}
    for place, each in enumerate(examples):
        # A row without an answer stays apart, to be reported under its own number.
        apart = each.problem or not each.answers or (each.choices and each.id == "")
        groups.setdefault(place if apart else (each.id, each.photo.key, each.question, each.choices), []).append(each)
    return [
        replace(group[0], answers=tuple(answer for row in group for answer in row.answers)) if group[1:] else group[0]
        for group in groups.values()
    ]


def _mention_merging(examples: list[zoo.Example], merged: list[zoo.Example]) -> None:
    if len(merged) < len(examples):
        _warn(
            f"{len(examples):,} rows were merged into {len(merged):,} questions, since rows that repeat a photo and a "
            "question are its several references. To keep them apart, give each row an id of its own."
        )


def _mention_splits(examples: list[zoo.Example]) -> None:
    splits = {split for example in examples if isinstance(split := example.fields.get("split"), str)}
    if len(splits) > 1 and "train" in splits:
        _warn(f"The column 'split' has {', '.join(sorted(splits)[:5])}, and they are all read as one split.")


def _warn(message: str) -> None:
    warnings.warn(message, zoo.ZooWarning, stacklevel=2)
