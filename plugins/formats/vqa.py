"""The official files of VQA v1 and v2, and of the data sets that copy their layout."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from sys import intern
from typing import Any

import zoo

_TASK = re.compile("(OpenEnded|MultipleChoice)_", re.IGNORECASE)
_QUESTION_KEYS = {"question_id", "image_id", "question"}


class Vqa(zoo.Format):
    """Either file of a pair may be named. The other is found beside it, and a test split has no other."""

    def recognises(self, source: zoo.Source) -> bool:
        question, note = _first(source, "questions").keys(), _first(source, "annotations").keys()
        if (question - _QUESTION_KEYS) & {"answer", "answers", *source.columns.values()}:
            return False  # a table that holds its own answers
        return question >= _QUESTION_KEYS or (note >= {"question_id", "answers"} and "question" not in note)

    def read(self, source: zoo.Source) -> Iterator[zoo.Example]:
        questions, annotations = _half(source, "questions"), _half(source, "annotations")
        if questions is None:
            raise zoo.ZooError(f"{source} holds annotations. Put their questions file beside it, or name that.")
        notes = {str(note["question_id"]): note for note in (annotations or {}).get("annotations", ())}
        split = str(questions.get("data_subtype", "")).replace("-dev", "")
        photos: dict[Any, zoo.Photo] = {}
        for row, question in enumerate(questions["questions"], 1):
            image = question["image_id"]
            if image not in photos:
                photos[image] = source.photo(*_file_names(str(image), split), id=str(image))
            note = notes.get(str(question["question_id"]), {})
            yield zoo.Example(
                id=question["question_id"],
                photo=photos[image],
                question=source.as_text(question.get("question")),
                answers=references(note.get("answers") or ()),
                answer_type=source.as_text(note.get("answer_type")) or None,
                question_type=source.as_text(note.get("question_type")) or None,
                row=row,
            )


def references(answers: Any) -> tuple[str, ...]:
    """The texts of annotators' answers. Interned, since millions of them say the same few things."""
    if isinstance(answers, str):
        answers = [answers]
    try:
        return tuple(map(intern, map(str.strip, answers)))
    except TypeError:  # whole records, or numbers
        return tuple(intern(zoo.Source.as_text(a["answer"] if isinstance(a, dict) else a)) for a in answers)


def _first(source: zoo.Source, key: str) -> Mapping[str, Any]:
    records = source.parsed.get(key) if isinstance(source.parsed, dict) else None
    return records[0] if isinstance(records, list) and records and isinstance(records[0], dict) else {}


def _half(source: zoo.Source, key: str) -> Any:
    """The document that holds `key`: the source's own, or that of the file named like it."""
    if key in source.parsed:
        return source.parsed
    if source.path is None:
        return None
    for path in sorted(source.path.parent.iterdir()):
        if key in path.name.lower() and path != source.path and _pair_name(path) == _pair_name(source.path):
            document = _document(zoo.Source(path, encoding=source.encoding))
            if not isinstance(document, dict) or key not in document:
                raise zoo.ZooError(f"{path} should hold the {key} for {source}, and has no {key!r} list.")
            return document
    return None


def _document(source: zoo.Source) -> Any:
    """Each annotator's record is cut down to its answer as it is parsed: VQA v2 has over four million."""
    try:
        return json.loads(source.text, object_hook=_answer_alone, parse_float=str)
    except (ValueError, RecursionError):
        return source.parsed  # which says what is wrong, and where


def _answer_alone(record: dict[str, Any]) -> Any:
    return record.get("answer", record) if "answer_id" in record else record


def _pair_name(path: Path) -> str:
    return _TASK.sub("", path.name).lower().replace("annotations", "questions")


def _file_names(image: str, split: str) -> list[str]:
    padded = image.zfill(12)
    coco, scene = f"COCO_{split}_{padded}", f"abstract_v002_{split}_{padded}"
    return [
        f"{split}/{coco}",
        coco,
        f"scene_img_abstract_v002_{split}/{scene}",
        f"{split}/{padded}",
        padded,
        image,
    ]
