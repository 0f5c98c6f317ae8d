"""Which column of a results table holds the ids, and which the predictions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from zoo.data.examples import Dataset, Example
from zoo.data.letters import by_letter, by_text
from zoo.errors import ZooError, suggest

_IDS = ("questionid", "qid", "id", "qaid", "index", "image")
_SURELY = re.compile(r"pred(?:ict(?:ions?|ed)?)?(?:answer|ans|text|label|choice|option)?")
_LIKELY = re.compile(
    r"(?:model|generated|raw)?(?:responses?|outputs?|text|generation|completion|reply)"
    r"|(?:model|generated)answer|multiplechoice|directanswer"
)
_BESIDE_THE_POINT = re.compile(
    r"question|prompt|query|hint|image.*|photo.*|.*ids?|index|.*types?|.*category|split|model|modelname|metadata"
    r"|.*(?:score|confidence|prob|time)s?|accuracy|correct|hit|choices|options|[a-z]"
    r"|(?:gt|gold|true|correct|groundtruth|reference|target|label)(?:answer)?s?"
)
_NEARLY_ALL = 0.9


class ResultColumns:
    def __init__(self, data: Dataset, prediction: str | None, name: str) -> None:
        self._data, self._prediction, self._name = data, prediction, name

    def is_header(self, columns: Sequence[str]) -> bool:
        return self.id(columns) is not None and len([column for column in columns if column]) > 1

    def id(self, columns: Sequence[str]) -> str | None:
        spelled = {_folded(column): column for column in columns}
        return next((spelled[word] for word in _IDS if word in spelled), None)

    def prediction(self, columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> str:
        """Many programs copy the truth into `answer`, so that name alone decides nothing."""
        if self._prediction is not None:
            alike = [column for column in columns if _folded(column) == _folded(self._prediction)]
            if self._prediction not in columns and len(alike) != 1:
                hint = suggest(self._prediction, columns)
                raise ZooError(f"There is no column {self._prediction!r} in {self._name}. {hint}")
            return self._prediction if self._prediction in columns else alike[0]
        candidates = self._candidates(columns, records)
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            doubt = f"The predictions in {self._name} could be in {' or '.join(map(repr, candidates[:8]))}"
        else:
            doubt = f"Cannot find predictions in {self._name}, which has: {', '.join(map(repr, columns[:20]))}"
        raise ZooError(f"{doubt}. Name their column with --prediction.")

    def _candidates(self, columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> list[str]:
        id_column = self.id(columns) or ""
        columns = [column for column in columns if column and column != id_column]
        for word in ("prediction", _folded(self._data.result_keys[1])):
            if named := [column for column in columns if _folded(column) == word != "answer"]:
                return named
        if sure := [column for column in columns if _SURELY.fullmatch(_folded(column))]:
            return sure
        answer = [column for column in columns if _folded(column) == "answer"]
        others = [column for column in columns if column not in answer]
        others = [column for column in others if not _BESIDE_THE_POINT.fullmatch(_folded(column))]
        if not others:
            return answer
        by_id = {str(record.get(id_column)): record for record in records}
        pairs = [(by_id[id], example) for example in self._data if (id := str(example.id)) in by_id]
        others = [column for column in others if not all(_is_copied(record, column, each) for record, each in pairs)]
        likely = [column for column in others if _LIKELY.fullmatch(_folded(column))]
        if answer and sum(_is_right(record.get(answer[0]), each) for record, each in pairs) >= _NEARLY_ALL * len(pairs):
            return likely or answer + others
        return answer + likely


def _is_copied(record: Mapping[str, Any], column: str, example: Example) -> bool:
    return str(record.get(column)).strip() in (example.question, str(example.fields.get(column, example.question)))


def _is_right(cell: Any, example: Example) -> bool:
    """In any form in which data gives its answer."""
    text = str(cell[0] if isinstance(cell, list) and cell else cell)
    if by_text(text, example.answers[:1]) or text in example.answers or text == example.answer:
        return True
    if example.answer not in example.choices:
        return False
    place = example.choices.index(example.answer)
    return by_letter(text, example.choices) == example.answer or text in (str(place), str(place + 1))


def _folded(column: str) -> str:
    return re.sub(r"[\W_]+", "", column).lower()
