"""GQA's question files: one JSON object, keyed by question id."""

from collections.abc import Iterator

import zoo


class Gqa(zoo.Format):
    """Reads a JSON object of records by question id, each with imageId, question, and any answer and types.

    The structural type (verify, query, ...) is the answer type, and the semantic one is the question type.
    """

    result_keys = ("questionId", "prediction")

    def recognises(self, source: zoo.Source) -> bool:
        first = next(iter(source.parsed.values()), None) if isinstance(source.parsed, dict) else None
        plain = not (source.columns or source.annotations)
        return plain and isinstance(first, dict) and {"imageId", "question"} <= first.keys()

    def read(self, source: zoo.Source) -> Iterator[zoo.Example]:
        for row, (id, record) in enumerate(source.parsed.items(), 1):
            image, answer = source.as_text(record["imageId"]), source.as_text(record.get("answer"))
            types = record.get("types") or {}
            yield zoo.Example(
                id=id,
                photo=source.photo(image, id=image),
                question=source.as_text(record.get("question")),
                answers=(answer,) if answer else (),
                answer_type=source.as_text(types.get("structural")) or None,
                question_type=source.as_text(types.get("semantic")) or None,
                fields={"detailed": types["detailed"]} if "detailed" in types else {},
                row=row,
            )
