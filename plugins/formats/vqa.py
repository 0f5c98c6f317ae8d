"""The official files of VQA v1 and v2, and of the data sets that copy their layout."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from sys import intern
from typing import Any

import zoo
from zoo_plugins.formats.choices import choices_of
from zoo_plugins.formats.joining import answers_in, notes_by_id
from zoo_plugins.formats.markers import without_markers

_NOT_OF_THE_PAIR = re.compile(r"(OpenEnded|MultipleChoice)_|\.gz(ip)?$", re.IGNORECASE)
_QUESTION_KEYS = {"question_id", "image_id", "question"}
_READ_KEYS = {*_QUESTION_KEYS, "multiple_choices"}
_FOLDERS = ("questions", "annotations")


class Vqa(zoo.Format):
    """Reads a pair of files in VQA's layout: questions (question_id, image_id, question) and their annotations.

    Name either one. The other is found by its name, beside it or in the sibling folder Questions or Annotations, or is
    given with --annotations, as OK-VQA's is. A test split has no other. VQA v1's multiple_choices become choices.

    Photos are found by COCO's names, also in their split's folder, such as val2014. VQA-CP mixes splits, so give
    --images the folder that holds those. For a test-dev score, predict the full test file: the server refuses results
    for test-dev alone.
    """

    def recognises(self, source: zoo.Source) -> bool:
        question, note = _first(source.parsed, "questions").keys(), _first(source.parsed, "annotations").keys()
        asks = question >= _QUESTION_KEYS
        if asks and (question - _QUESTION_KEYS) & {"answer", "answers", *source.columns.values()}:
            return False  # a table that holds its own answers
        if not (asks or (note >= {"question_id", "answers"} and "question" not in note)):
            return False
        if isinstance(source.parsed, list) and not (asks and question <= {*_READ_KEYS, "coco_split"}):
            return not asks and _partner(source, "questions") is not None  # VQA-CP's lists have these fields alone
        return True

    def read(self, source: zoo.Source) -> Iterator[zoo.Example]:
        questions = _half(source, "questions")
        if questions is None:
            raise zoo.ZooError(f"{source} holds annotations. Name the questions file, and this as --annotations.")
        notes = _notes(source)
        split = str(questions.get("data_subtype", "")) if isinstance(questions, dict) else ""
        if split.startswith("test-dev"):
            warnings.warn(
                f"This is {split}. The VQA server wants an answer for every question of {split.replace('-dev', '')}, "
                "and refuses results for test-dev alone: predict the full test file, for both scores.",
                zoo.ZooWarning,
                stacklevel=2,
            )
        official = source.path is not None and source.path.absolute().parent.name.lower() in _FOLDERS
        photos: dict[Any, tuple[zoo.Photo]] = {}
        as_text = source.as_text
        for row, question in enumerate(_records(questions, "questions"), 1):
            image = question["image_id"]
            if image not in photos:
                names = _file_names(str(image), question.get("coco_split") or split.replace("-dev", ""), official)
                photos[image] = (source.photo(*names, id=str(image)),)
            note = notes.get(str(question["question_id"]), {})
            yield zoo.Example(
                id=question["question_id"],
                photos=photos[image],
                question=without_markers(as_text(question.get("question"))),
                answers=references(note.get("answers") or ()),
                choices=choices_of([question["multiple_choices"]]) if "multiple_choices" in question else (),
                answer_type=as_text(note.get("answer_type")) or None,
                question_type=as_text(note.get("question_type")) or None,
                fields={key: question[key] for key in question if key not in _READ_KEYS} if len(question) > 3 else {},
                row=row,
                official=True,
            )


def references(answers: Any) -> tuple[str, ...]:
    """The texts of annotators' answers. Interned, since millions of them say the same few things."""
    if isinstance(answers, str):
        answers = [answers]
    try:
        return tuple(map(intern, map(str.strip, answers)))
    except TypeError:  # whole records, or numbers
        return tuple(intern(zoo.Source.as_text(a["answer"] if isinstance(a, dict) else a)) for a in answers)


def _records(document: Any, key: str) -> list[Any]:
    """The list under `key`, or the bare list that VQA-CP has in its place."""
    records = document.get(key) if isinstance(document, dict) else document
    return records if isinstance(records, list) else []


def _first(document: Any, key: str) -> Mapping[str, Any]:
    records = _records(document, key)
    return records[0] if records and isinstance(records[0], dict) else {}


def _notes(source: zoo.Source) -> dict[str, Any]:
    """Each question's annotation, by its id. The file that `annotations` names may have any layout."""
    if source.annotations is None:
        return {str(note["question_id"]): note for note in _records(_half(source, "annotations"), "annotations")}
    return {str(id): {**note, "answers": answers_in(note, source)} for id, note in notes_by_id(source).items()}


def _half(source: zoo.Source, key: str) -> Any:
    """The document that holds `key`: the source's own, or that of the file named like it."""
    if ("question" if key == "questions" else "answers") in _first(source.parsed, key):
        return source.parsed
    if (path := _partner(source, key)) is None:
        return None
    document = _document(zoo.Source(path, encoding=source.encoding))
    if "question_id" not in _first(document, key):
        raise zoo.ZooError(f"{path} should hold the {key} for {source}, and has no {key!r} list.")
    return document


def _partner(source: zoo.Source, key: str) -> Path | None:
    """Beside the source, or in the sibling folder `Questions` or `Annotations`."""
    if source.path is None:
        return None
    home, wanted = source.path.absolute().parent, _pair_name(source.path)
    siblings = [home.parent / key.title(), home.parent / key] if home.name.lower() in _FOLDERS else []
    for folder in (home, *siblings):
        # In reverse, so that annotations find VQA v1's open-ended questions before its multiple-choice ones.
        for path in sorted(folder.glob("*"), reverse=True):
            if key in path.name.lower() and path != source.path.absolute() and _pair_name(path) == wanted:
                return path
    return None


def _document(source: zoo.Source) -> Any:
    """Each annotator's record is cut down to its answer as it is parsed: VQA v2 has over four million."""
    try:
        return json.loads(source.text, object_hook=_answer_alone, parse_float=str)
    except (ValueError, RecursionError):
        return source.parsed  # which says what is wrong, and where


def _answer_alone(record: dict[str, Any]) -> Any:
    if "answer_id" not in record:
        return record
    answer = record.get("answer", record)
    return intern(answer) if type(answer) is str else answer


def _pair_name(path: Path) -> str:
    return _NOT_OF_THE_PAIR.sub("", path.name).lower().replace("annotations", "questions")


def _file_names(image: str, split: str, official: bool) -> list[str]:
    padded = image.zfill(12)
    coco, scene = f"COCO_{split}_{padded}", f"abstract_v002_{split}_{padded}"
    return [
        f"{split}/{coco}",
        coco,
        f"scene_img_abstract_v002_{split}/{scene}",
        f"{split}/{padded}",
        padded,
        image,
        *([f"../Images/mscoco/{split}/{coco}", f"../Images/{split}/{coco}"] if official else []),
    ]
