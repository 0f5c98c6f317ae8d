"""Benchmarks that are plain tables. Each is known by its columns, and adds only its metric and its results' keys."""

from collections.abc import Iterable
from typing import ClassVar

import zoo
from zoo_plugins.formats.cells import first_record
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
