"""COCO's caption files, and those that copy their layout: a list of `images`, and one of `annotations`."""

import re
from collections.abc import Iterator

import zoo

_QUESTION = "Describe the image."
_SPLIT = re.compile(r"(?:train|val|test)\d{4}")


class CocoCaptions(zoo.Format):
    """Reads a JSON object of `images` (id, file_name) and `annotations` (id, image_id, caption).

    Each caption is an example with the caption's id, so that a model learns all of a photo's captions. Photos are also
    sought in their split's folder, such as val2014, beside the file or one level up.
    """

    def recognises(self, source: zoo.Source) -> bool:
        whole = source.parsed
        if source.columns or source.annotations or not isinstance(whole, dict) or "images" not in whole:
            return False
        notes = whole.get("annotations")
        first = notes[0] if isinstance(notes, list) and notes else None
        return isinstance(first, dict) and {"image_id", "caption"} <= first.keys() and "question" not in first

    def read(self, source: zoo.Source) -> Iterator[zoo.Example]:
        names = {str(image["id"]): source.as_text(image["file_name"]) for image in source.parsed["images"]}
        for row, note in enumerate(source.parsed["annotations"], 1):
            image, caption = str(note["image_id"]), " ".join(source.as_text(note["caption"]).split())
            name = names.get(image, image)
            # The photos of 2014 name their folder. For those of 2017, only the file's own name does.
            splits = _SPLIT.findall(f"{name} {source.path.name if source.path else ''}")[:1]
            places = [f"{above}{split}/{name}" for split in splits for above in ("", "../", "../images/")]
            yield zoo.Example(
                id=note.get("id", row),
                photo=source.photo(name, *places, id=image),
                question=_QUESTION,
                answers=(caption,) if caption else (),
                row=row,
                problem=None if image in names else f"The file's list of images has no id {image}.",
            )
