"""Reading anyone's predictions, and matching them to the questions."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.data.examples import MAX_CHARACTERS, Dataset
from zoo.data.source import Source
from zoo.errors import ZooError
from zoo.evaluation.report import Prediction

_IDS = ("question_id", "questionid", "qid", "id", "image")
_TEXTS = ("prediction", "answer", "text")


def read_results(results: Any, data: Dataset, whole: Dataset) -> dict[str, str]:
    """Each question id's answer, checked to cover `data` and to stay within the `whole` split."""
    if isinstance(results, str | os.PathLike):
        path = Path(results).expanduser()
        results = path / "results.json" if path.is_dir() else path
    elif not isinstance(results, Mapping):
        if not isinstance(results, Iterable):
            raise ZooError(f"Results are a path, a list or a mapping, not {type(results).__name__}.")
        results = list(results)
    source = Source(results)
    name = str(source.path or "the results")
    pairs = [(source.as_text(id), _text(answer, id, name)) for id, answer in _pairs(source, whole, name)]
    _check_coverage([id for id, _ in pairs], data, whole, name)
    return dict(pairs)


def _check_coverage(ids: Sequence[str], data: Dataset, whole: Dataset, name: str) -> None:
    given, known = Counter(ids), {str(example.id) for example in whole}
    faults = {
        "missing": [str(example.id) for example in data if str(example.id) not in given],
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


def _pairs(source: Source, data: Dataset, name: str) -> list[tuple[Any, Any]]:
    parsed = source.parsed
    if isinstance(parsed, Mapping) and not _is_header(list(map(str, parsed))):
        if not any(isinstance(value, list | Mapping) for value in parsed.values()):
            return list(parsed.items())
    elif isinstance(parsed, list) and all(isinstance(item, Prediction) for item in parsed):
        return [(item.id, item.text) for item in parsed]
    elif isinstance(parsed, list) and all(isinstance(item, str) for item in parsed):
        if len(parsed) != len(data):
            raise ZooError(f"There are {len(parsed):,} answers in {name}, for {len(data):,} questions.")
        return [(example.id, text) for example, text in zip(data, parsed, strict=True)]
    rows = source.rows(_is_header)
    if rows is None:
        raise ZooError(f'Cannot find predictions in {name}. Write them as [{{"question_id": 1, "answer": "yes"}}].')
    columns = list({str(column): None for _, record in rows for column in record})
    id, text = _column(columns, _IDS), _column(columns, _TEXTS)
    for row, record in rows:
        if record.get(id) is None or record.get(text) is None or None in record:
            raise ZooError(f"Row {row} of {name} should have one {id!r} and one {text!r}.")
    return [(record[id], record[text]) for _, record in rows]


def _text(answer: Any, id: Any, name: str) -> str:
    if isinstance(answer, list | Mapping):
        raise ZooError(f"The answer to question {id} in {name} should be one text, not a {type(answer).__name__}.")
    text = Source.as_text(answer)
    if len(text) > MAX_CHARACTERS:
        raise ZooError(f"The answer to question {id} in {name} is over the limit of {MAX_CHARACTERS:,} characters.")
    return text


def _column(columns: Sequence[str], usual: Sequence[str]) -> str | None:
    spelled = {column.strip().lower().replace(" ", "_"): column for column in columns}
    return next((spelled[name] for name in usual if name in spelled), None)


def _is_header(columns: Sequence[str]) -> bool:
    return bool(_column(columns, _IDS) and _column(columns, _TEXTS))
