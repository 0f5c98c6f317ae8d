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
    """Reads DocVQA's and InfographicVQA's records as a `table`, scored by `anls`.

    They are known by questionId beside docId, data_split or image_local_name. ST-VQA needs --format docvqa.
    """

    signatures = ({"questionId", "docId"}, {"questionId", "data_split"}, {"questionId", "image_local_name"})
    result_keys = ("questionId", "answer")
    metric = "anls"


class TextVqa(Benchmark):
    """Reads sets with ten votes a question as a `table`: TextVQA, and the hub's copies of VQA and VizWiz.

    They are known by ten `answers` beside question_id and the photo. `accuracy` then uses the official normaliser. Name
    TextVQA's photos with --images train_images.
    """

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
    """Reads ChartQA's records as a `table`, scored by `relaxed`.

    They are known by query and label, beside imgname or human_or_machine. Name the charts with --images png.
    """

    signatures = ({"imgname", "query", "label"}, {"query", "label", "human_or_machine"})
    metric = "relaxed"


class Pope(Benchmark):
    """Reads POPE's yes/no records as a `table`, scored by `pope`.

    They are known by question_id, image, text and label; or on the hub by question_id, image_source, category and
    answer. Name COCO's photos with --images val2014.
    """

    signatures = ({"question_id", "image", "text", "label"}, {"question_id", "image_source", "category", "answer"})
    metric = "pope"

    def recognises(self, source: zoo.Source) -> bool:
        first = first_record(source)
        return super().recognises(source) and first.get("label", first.get("answer")) in ("yes", "no")


class AOkVqa(Benchmark):
    """Reads A-OKVQA's records as a `table`. They are known by choices and difficult_direct_answer.

    The metric is `multiple-choice`; or with `--columns choices=`, `direct-answer`. Name COCO's photos with --images
    val2017.
    """

    signatures = ({"choices", "difficult_direct_answer"},)

    def read(self, source: zoo.Source) -> Iterable[zoo.Example]:
        task = "direct_answer" if source.columns.get("choices") == "" else "multiple_choice"
        self.result_keys, self.metric = ("", task), task.replace("_", "-")
        return super().read(source)
