"""Reading anyone's predictions, and matching them to the questions."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from zoo.data.examples import MAX_CHARACTERS, VQA_RESULT_KEYS, Dataset
from zoo.data.shards import find_shards
from zoo.data.source import Source
from zoo.errors import ZooError, ZooWarning
from zoo.evaluation.columns import ResultColumns
from zoo.evaluation.report import Prediction
from zoo.evaluation.storing import RESULTS, is_evaluation, load_stored
from zoo.files import as_path

Pairs = list[tuple[Any, Any]]


def read_results(results: Any, data: Dataset, whole: Dataset, prediction: str | None = None) -> dict[str, str]:
    """Each question id's answer, checked to cover `data` and to stay within the `whole` split."""
    source = Source(_content(results))
    name = str(source) if source.path else "the results"
    given = _pairs(source, whole, prediction, name)
    if lists := sum(isinstance(answer, list) for _, answer in given):
        _warn(f"{lists:,} predictions are lists. Each is taken for one answer's tokens, and joined with spaces.")
    ids = [source.as_text(id) for id, _ in given]
    if _is_numbered(ids, source, whole):
        ids = [str(example.id) for example in whole]
    _check_coverage(ids, data, whole, name)
    return {id: _text(answer, id, name) for id, (_, answer) in zip(ids, given, strict=True)}


def _content(results: Any) -> Any:
    if isinstance(results, str | os.PathLike):
        path = as_path(results)
        if os.path.isfile(path / RESULTS):  # noqa: PTH113 (Path's own test raises on an overlong name)
            return path / RESULTS
        return find_shards([path], hub=False)
    if not isinstance(results, Iterable):
        raise ZooError(f"Results are a path, a list or a mapping, not {type(results).__name__}.")
    return results if isinstance(results, Mapping) else list(results)


def _pairs(source: Source, data: Dataset, prediction: str | None, name: str) -> Pairs:
    columns, parsed = ResultColumns(data, prediction, name), source.parsed
    if prediction is None and isinstance(parsed, Mapping) and not columns.is_header(list(map(str, parsed))):
        if all(map(_is_answer, parsed.values())):
            return list(parsed.items())
    elif isinstance(parsed, list) and all(isinstance(item, Prediction) for item in parsed):
        return [(item.id, item.text) for item in parsed]
    elif isinstance(parsed, list) and all(isinstance(item, str | list) for item in parsed):
        if len(parsed) != len(data):
            raise ZooError(f"There are {len(parsed):,} answers in {name}, for {len(data):,} questions.")
        return [(example.id, text) for example, text in zip(data, parsed, strict=True)]
    rows = source.rows(columns.is_header)
    if not rows:
        raise ZooError(f'Cannot find predictions in {name}. Write them as [{{"question_id": 1, "answer": "yes"}}].')
    names = list(map(str, {column: None for _, record in rows for column in record if column is not None}))
    id = columns.id(names)
    text = columns.prediction(names, (record for _, record in rows))
    for row, record in rows:
        if record.get(id) is None or record.get(text) is None or None in record:
            raise ZooError(f"Row {row} of {name} should have one {id!r} and one {text!r}.")
    return [(record[id], record[text]) for _, record in rows]


def _is_answer(value: Any) -> bool:
    return not any(isinstance(item, Mapping | list) for item in (value if isinstance(value, list) else [value]))


def _text(answer: Any, id: str, name: str) -> str:
    if isinstance(answer, str):
        text = answer.strip()
    elif _is_answer(answer):
        text = " ".join(map(Source.as_text, answer if isinstance(answer, list) else [answer]))
    else:
        raise ZooError(f"The answer to question {id} in {name} should be one text, not a {type(answer).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise ZooError(f"The answer to question {id} in {name} is over the limit of {MAX_CHARACTERS:,} characters.")
    return text


def _is_numbered(ids: list[str], source: Source, data: Dataset) -> bool:
    """Whether these are results that the zoo wrote under 1, 2, 3 for a file whose own ids it then ignored."""
    if len(ids) != len(data) or any(id != str(number) for number, id in enumerate(ids, 1)):
        return False
    own = [str(example.id) for example in data]
    first = source.parsed[0] if isinstance(source.parsed, list) else None
    if own == ids or not isinstance(first, dict) or tuple(first) != VQA_RESULT_KEYS:
        return False
    if (asked := _questions_beside(source.path)) is not None:
        numbered = asked == [example.question for example in data]
    elif not (numbered := set(own) != set(ids)):
        _warn("The results are matched by the data's own ids. If their 1, 2, 3 are places, add --columns id=.")
    if numbered:
        _warn("The results are numbered 1, 2, 3, and the data's ids differ. They are matched by their place.")
    return numbered


def _questions_beside(path: Path | None) -> list[str] | None:
    if path is None or path.name != RESULTS or not is_evaluation(path.parent):
        return None
    return [question["question"] for question in load_stored(path.parent).questions]


def _check_coverage(ids: list[str], data: Dataset, whole: Dataset, name: str) -> None:
    if ids == (asked := [str(example.id) for example in data]):
        return
    given, known = Counter(ids), {str(example.id) for example in whole}
    faults = {
        "missing": [id for id in asked if id not in given],
        "not in the data": [id for id in given if id not in known],
        "answered more than once": [id for id, times in given.items() if times > 1],
    }
    found = [
        f"{len(ids):,} {fault} ({', '.join(id[:40] for id in ids[:5])}{', ...' if ids[5:] else ''})"
        for fault, ids in faults.items()
        if ids
    ]
    if found:
        raise ZooError(
            f"The question ids in {name} must be exactly those of {data.source or 'the data'}: {'; '.join(found)}."
        )


def _warn(message: str) -> None:
    warnings.warn(message, ZooWarning, stacklevel=2)
