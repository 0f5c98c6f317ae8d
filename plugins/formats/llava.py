"""Chat records: LLaVA's and ShareGPT's conversations, OpenAI's messages, query and response, the_cauldron's turns."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import zoo
from zoo_plugins.formats.cells import Record, as_text, faulty, first_record, id_of
from zoo_plugins.formats.identity import numbered_if_need_be
from zoo_plugins.formats.photos import File, files_in, photos_in
from zoo_plugins.formats.turns import exchanges, joined

_TALKS = ("conversations", "conversation", "messages", "texts")
_MARKS = {*_TALKS, "query"}
_PHOTOS = ("image", "images", "image_path", "img")
_IDS = ("question_id", "id")
_PAIRS = (("user", "assistant"), ("human", "assistant"), ("query", "response"), ("question", "answer"))
_OWN = {*_TALKS, *_PHOTOS, *_IDS, "query", "response", "history"}


class Llava(zoo.Format):
    """Reads each exchange as an example, with the turns before it and the photos shown so far.

    A record has `conversations`, `messages` or `texts`, or else `query` and `response`. A turn has from and value, role
    and content, or user and assistant. Messages in a row from one speaker are one turn. System and tool messages are
    not read. A record's examples are one group. They have its id, with -1, -2 and so on if there are several, or are
    numbered from 1 if ids repeat.

    Photos lie beside the turns, under `image` or `images`, or within them, as image items or <img> tags. Markers and
    items in any turn take them in order, and those that merely open or end the first turn are dropped. Without markers,
    all are shown from the start. A record with neither photos nor markers is text alone. If no record has a photo and
    they have other fields, name the photos' field with --columns image=NAME, or say that there is none with image=.
    """

    def recognises(self, source: zoo.Source) -> bool:
        first = _lone_record(source) or first_record(source)
        if {"query", "response"} <= first.keys():  # with other fields or columns, and no history, it is a plain table
            if isinstance(first.get("history"), list) and source.columns.keys() <= {"image", "images", "id"}:
                return True
            return not (source.columns or first.keys() - _OWN - {"system"})
        return "conversations" in first or (_talk(first) is not None and "question" not in first)

    def read(self, source: zoo.Source) -> list[zoo.Example]:
        if source.annotations:
            raise zoo.ZooError(f"The conversations in {source} hold their own answers. Leave --annotations out.")
        examples = []
        lone = _lone_record(source)
        for row, record in [(1, lone)] if lone else source.rows(lambda names: not _MARKS.isdisjoint(names)) or ():
            try:
                examples += _examples(record, row, source)
            except zoo.ZooError as error:
                examples.append(faulty(source, row, error, _id(record, source)))
        _require_photos(examples, source)
        return numbered_if_need_be(examples)


def _lone_record(source: zoo.Source) -> Record | None:
    """A JSON Lines file of one line parses as a bare record."""
    parsed = source.parsed
    lone = isinstance(parsed, Mapping) and (_talk(parsed) or isinstance(parsed.get("query"), str))
    return parsed if lone and _MARKS.isdisjoint(first_record(source)) and "image" not in first_record(source) else None


def _talk(record: Record) -> list[Any] | None:
    talks = (record.get(key) for key in _TALKS)
    talks = (talk.tolist() if hasattr(talk, "tolist") else talk for talk in talks)  # type: ignore[union-attr]
    return next((talk for talk in talks if isinstance(talk, list) and talk and isinstance(talk[0], Mapping)), None)


def _messages(record: Record) -> Iterator[tuple[str, Any]]:
    """Yield each speaker, with a text or a list of typed parts."""
    for question, answer in (pair for pair in record.get("history") or () if len(pair) == 2):
        yield from (("user", question), ("assistant", answer))
    for turn in _talk(record) or [record]:
        keys = turn.keys() if isinstance(turn, Mapping) else ()
        if pair := next((pair for pair in _PAIRS if pair[0] in keys), None):
            yield from (("user", turn[pair[0]]), ("assistant", turn.get(pair[1])))
        elif "from" in keys or "role" in keys:
            speaker = as_text(turn.get("from") or turn.get("role")).lower()
            if attached := photos_in([turn.get("images")]):  # as Ollama's messages have them
                yield speaker, [{"image": each} for each in attached]
            yield speaker, turn.get("value", turn.get("content"))
        else:
            raise zoo.ZooError(
                "The conversation is not a list of turns, each with from and value, or role and content."
            )


def _id(record: Record, source: zoo.Source) -> str | int:
    columns = [source.columns["id"]] if "id" in source.columns else _IDS
    return id_of(next((record[column] for column in columns if column in record), None))


def _beside(record: Record, source: zoo.Source) -> list[File]:
    """Return the photos that the record names outside its turns."""
    chosen = source.columns.get("images", source.columns.get("image", ""))
    cells = [source.cell(record, name) for name in ([chosen] if chosen in record else chosen.split("+")) if name]
    candidates = [cells, *([record.get(column)] for column in _PHOTOS)]
    return next(filter(None, (files_in(each, source, listed="images" in source.columns) for each in candidates)), [])


def _examples(record: Record, row: int, source: zoo.Source) -> list[zoo.Example]:
    """A conversation's id is its question's; with several questions they are id-1, id-2 and so on."""
    if record.get("video") or record.get("videos"):
        raise zoo.ZooError("The conversation is about a video, and only photos and text can be read.")
    id, found = _id(record, source), exchanges(joined(_messages(record)), _beside(record, source), source)
    pairs = [(each.question, each.answer) for each in found]
    # Named by its content, since a row's number or id would be another conversation's in another file.
    content = ascii([pairs, [photo.key for photo in found[-1].photos]]) if found[1:] else ""
    fields = {name: cell for name, cell in record.items() if name not in _OWN}
    return [
        zoo.Example(
            id=f"{id}-{place + 1}" if found[1:] and id != "" else id,
            photos=photos,
            question=question,
            history=tuple(pairs[:place]),
            answers=(answer,) if answer else (),
            fields=fields,
            row=row,
            group=f"conversation {sha256(content.encode()).hexdigest()[:16]}" if content else None,
        )
        for place, (question, answer, photos) in enumerate(found)
    ]


def _require_photos(examples: list[zoo.Example], source: zoo.Source) -> None:
    """Refuse a file without one photo if it has a field that could hold them, unless the user says that none does."""
    if not examples or any(each.photos for each in examples if not each.problem):
        return
    first = _lone_record(source) or first_record(source)
    if first.keys() - _OWN - {"system"} and first.keys().isdisjoint(_PHOTOS) and source.columns.get("image") != "":
        faults = "".join(f" In row {each.row}: {each.problem}" for each in examples[:1] if each.problem)
        raise zoo.ZooError(
            f"No conversation in {source} has a photo. The first has the fields {', '.join(map(str, first))}. "
            f"Name the photo's with --columns image=NAME, or leave NAME empty if they are text alone.{faults}"
        )
