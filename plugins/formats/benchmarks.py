"""Benchmarks that are plain tables. Each is known by its columns, and adds only its metric and its results' keys."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

import zoo
from zoo_plugins.formats.cells import first_record, unpacked
from zoo_plugins.formats.table import Table


class Benchmark(Table):
    signatures: ClassVar[tuple[set[str], ...]]
    """Columns that together mark its files: the authors' own, and the hub's."""

    def recognises(self, source: zoo.Source) -> bool:
        return any(signature <= first_record(source).keys() for signature in self.signatures)


class DocVqa(Benchmark):
    signatures = ({"questionId", "docId"}, {"questionId", "data_split"}, {"questionId", "image_local_name"})
    result_keys = ("questionId", "answer")
    metric = "anls"


class TextVqa(Benchmark):
    """Sets with ten votes a question that are scored by VQA's own script: TextVQA, and the hub's VQA and VizWiz."""

    signatures = (
        {"question_id", "image_id", "answers"},
        {"question_id", "image", "answers", "answer_type"},
        {"question_id", "image", "answers", "category"},
    )

    def recognises(self, source: zoo.Source) -> bool:
        votes = unpacked(first_record(source).get("answers"))
        if not (isinstance(votes, list) and len(votes) == 10):
            return False
        return super().recognises(source) or (isinstance(votes[0], dict) and "answer_confidence" in votes[0])

    def read(self, source: zoo.Source) -> Iterable[zoo.Example]:
        if "answers" in first_record(source) and "answers" not in source.columns:
            source.columns.setdefault("answer", "answers")  # and not their consensus beside them
        return (replace(example, official=True) for example in super().read(source))


class ChartQa(Benchmark):
    signatures = ({"imgname", "query", "label"}, {"query", "label", "human_or_machine"})
    metric = "relaxed"


class Pope(Benchmark):
    signatures = ({"question_id", "image", "text", "label"}, {"question_id", "image_source", "category", "answer"})
    metric = "pope"

    def recognises(self, source: zoo.Source) -> bool:
        first = first_record(source)
        return super().recognises(source) and first.get("label", first.get("answer")) in ("yes", "no")


class AOkVqa(Benchmark):
    """Its multiple-choice task; or, where the choices are ignored, its direct-answer task."""

    signatures = ({"choices", "difficult_direct_answer"},)

    def read(self, source: zoo.Source) -> Iterable[zoo.Example]:
        task = "direct_answer" if source.columns.get("choices") == "" else "multiple_choice"
        self.result_keys, self.metric = ("", task), task.replace("_", "-")
        return super().read(source)
