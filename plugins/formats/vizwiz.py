"""VizWiz's annotation files: one question for each photo, whose name is its id."""

from collections.abc import Iterator

import zoo
from zoo_plugins.formats.vqa import references

_OWN_KEYS = {"image", "question", "answers", "answer_type", "answerable"}


class VizWiz(zoo.Format):
    """Reads a JSON list of records with image and question, and any answers, answer_type and answerable.

    A question's id is its photo's name, which starts with VizWiz_. Photos are also sought in their split's folder, such
    as val, beside the file or one level up.
    """

    result_keys = ("image", "answer")

    def recognises(self, source: zoo.Source) -> bool:
        first = source.parsed[0] if isinstance(source.parsed, list) and source.parsed else None
        if source.columns or source.annotations or not isinstance(first, dict) or not first.keys() <= _OWN_KEYS:
            return False
        return "question" in first and isinstance(first.get("image"), str) and first["image"].startswith("VizWiz_")

    def read(self, source: zoo.Source) -> Iterator[zoo.Example]:
        for row, record in source.rows(lambda columns: True) or ():
            image = source.as_text(record["image"])
            split = image.removeprefix("VizWiz_").partition("_")[0]
            yield zoo.Example(
                id=image,
                photo=source.photo(image, f"{split}/{image}", f"../{split}/{image}"),
                question=source.as_text(record.get("question")),
                answers=references(record.get("answers") or ()),
                answer_type=source.as_text(record.get("answer_type")) or None,
                fields={"answerable": record["answerable"]} if "answerable" in record else {},
                row=row,
                official=True,
            )
