"""The tables that the registry's benchmarks are published in. They are chosen by name, and never recognised."""

from collections.abc import Iterable
from dataclasses import replace

import zoo
from zoo_plugins.formats.cells import Record, Row, as_text
from zoo_plugins.formats.columns import Columns
from zoo_plugins.formats.table import Table

_PLACE = "place in the table"
_MAY_SAY_NAN = ("hint", *"CDE")
_CATEGORIES = ("subject", "category", "type")
_MME_ENDING = " Please answer yes or no."
_NUMBER = "Answer the question using a single"
_MATHVISTA_HINTS = {
    "integer": f"{_NUMBER} integer number.",
    "float1": f"{_NUMBER} floating-point number with one decimal place.",
    "float2": f"{_NUMBER} floating-point number with two decimal places.",
    "list": "Answer the question using a Python list.",
}


class Published(Table):
    """Reads a named benchmark's `table`, in which every row is a question. It is never recognised unasked.

    Choices are shown with letters. The answer type, by which scores are broken down, is the first of the columns
    answer_type, subject, category, type and question_type that a row fills.
    """

    def recognises(self, source: zoo.Source) -> bool:
        return False

    def rows(self, source: zoo.Source, columns: Columns) -> list[Row]:
        # Rows that differ in some column are never merged.
        found = enumerate(super().rows(source, columns))
        return [(row, {**self.mended(record), _PLACE: place}) for place, (row, record) in found]

    def read(self, source: zoo.Source) -> Iterable[zoo.Example]:
        return (self.finished(_categorised(example), source) for example in super().read(source))

    def mended(self, record: Record) -> Record:
        """Return a row as it should be read. MMBench's hub copy spells a blank cell as pandas does."""
        return {**record, **{name: "" for name in _MAY_SAY_NAN if str(record.get(name)) == "nan"}}

    def finished(self, example: zoo.Example, source: zoo.Source) -> zoo.Example:
        """Return a question as it should be asked."""
        return example


class Mme(Published):
    """Reads MME's table, or one category's text file, as a `benchmark-table`.

    The two questions about each photo are marked as a `pair`, and lose "Please answer yes or no.". A file without
    categories is named for its one, as in mme=color.txt.
    """

    def mended(self, record: Record) -> Record:
        return {"pair" if name == "question_id" else name: cell for name, cell in record.items()}

    def finished(self, example: zoo.Example, source: zoo.Source) -> zoo.Example:
        if not (example.answer_type or (source.path and str(source.path) == str(source))):
            raise zoo.ZooError(f"MME is scored by category, and {source} has no such column. Name one category's file.")
        category = example.answer_type or (source.path.stem if source.path else "")
        return replace(
            example,
            question=example.question.removesuffix(_MME_ENDING),
            answer_type=category,
            fields={"pair": example.photo_id, "category": category, **example.fields},
        )


class MathVista(Published):
    """Reads MathVista's table as a `benchmark-table`, and adds to each question its unit and its type of answer."""

    def finished(self, example: zoo.Example, source: zoo.Source) -> zoo.Example:
        unit, precision = (as_text(example.fields.get(name)) for name in ("unit", "precision"))
        kind = f"float{precision[:1]}" if example.answer_type == "float" else example.answer_type
        hint = _MATHVISTA_HINTS.get(kind or "")
        question = example.question + (f" (Unit: {unit})" if unit else "") + (f"\n{hint}" if hint else "")
        return replace(example, question=question) if example.question else example


def _categorised(example: zoo.Example) -> zoo.Example:
    fields = {name: cell for name, cell in example.fields.items() if name != _PLACE}
    labels = (example.answer_type, *map(fields.get, _CATEGORIES), example.question_type)
    return replace(
        example,
        fields=fields,
        answer_type=next((label for label in labels if label and isinstance(label, str)), None),
        lettered=bool(example.choices),
        rotations=tuple(map(_categorised, example.rotations)),
    )
