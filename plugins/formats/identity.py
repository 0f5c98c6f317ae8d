"""Which rows are one question, and what each question is called."""

from dataclasses import replace

import zoo
from zoo_plugins.formats.cells import id_of, warn

# Below this share of the rows, repeats are questions that chanced to be asked twice, not the table's layout.
_CHANCE_REPEATS = 0.001
_ROTATION = 10**6


def ids_tell_apart(examples: list[zoo.Example]) -> bool:
    """Whether every row has an id, and no id stands for two questions."""
    asked: dict[str, object] = {}
    for each in examples:
        content = each.photo_key, each.history, each.question, each.choices
        if not each.problem and (each.id == "" or asked.setdefault(str(each.id), content) != content):
            return False
    return True


def numbered_if_need_be(examples: list[zoo.Example]) -> list[zoo.Example]:
    """Number the questions from 1, unless each has an id of its own."""
    ids = [str(each.id) for each in examples if each.id != "" or not each.problem]
    if len(set(ids) - {""}) == len(ids):
        return [replace(each, id=f"row {each.row}") if each.id == "" else each for each in examples]
    if any(ids):
        warn("The ids repeat or are missing, so the questions are numbered from 1.")
    return [replace(example, id=number) for number, example in enumerate(examples, 1)]


def with_index_as_id(examples: list[zoo.Example]) -> list[zoo.Example]:
    """Take VLMEvalKit's `index` for the id. pandas writes a column of that name that may repeat, and is then no id."""
    cells = [example.fields.get("index") for example in examples]
    ids = [id_of(cell) for cell in cells if isinstance(cell, str | int | float)]
    if len(set(ids) - {""}) < len(examples):
        return examples
    return [replace(example, id=id) for id, example in zip(ids, examples, strict=True)]


def merged(examples: list[zoo.Example], *, by_id: bool) -> list[zoo.Example]:
    """Make one question of rows that share an id; or, without ids, that differ in nothing but their answer."""
    groups: dict[object, list[zoo.Example]] = {}
    for place, each in enumerate(examples):
        # A row without an answer stays apart, to be reported under its own number.
        if each.problem or not each.answers or (each.choices and not by_id):
            groups[place] = [each]
        else:
            others = "" if by_id else repr((each.answer_type, each.question_type, each.fields))
            groups.setdefault((each.id, each.photo_key, each.history, each.question, others), []).append(each)
    if len(groups) == len(examples) or (not by_id and len(examples) - len(groups) < _CHANCE_REPEATS * len(examples)):
        return examples
    warn(
        f"{len(examples):,} rows were merged into {len(groups):,} questions, since rows that repeat a photo and a "
        "question are its several references. To keep them apart, give each row an id of its own."
    )
    return [
        replace(rows[0], answers=tuple(answer for row in rows for answer in row.answers)) if rows[1:] else rows[0]
        for rows in groups.values()
    ]


def with_rotations(examples: list[zoo.Example]) -> list[zoo.Example]:
    """In MMBench's files, the rows `index + k·10⁶` repeat a question with its choices rotated."""
    first = {each.id: each for each in examples if each.choices}
    rotations: dict[str | int, list[zoo.Example]] = {}
    for each in examples:
        base = first.get(each.id % _ROTATION) if isinstance(each.id, int) and each.id >= _ROTATION else None
        if base and base.question == each.question and len(base.choices) == len(each.choices):
            rotations.setdefault(base.id, []).append(each)
    inner = {each.id for own in rotations.values() for each in own}
    return [
        replace(each, rotations=tuple(rotations[each.id])) if each.id in rotations else each
        for each in examples
        if each.id not in inner
    ]
