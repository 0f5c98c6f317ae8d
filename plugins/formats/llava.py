"""Chat records: LLaVA's and ShareGPT's conversations, OpenAI's messages, query and response, the_cauldron's turns."""

from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from typing import Any

import zoo
from zoo_plugins.formats.cells import Record, as_text, faulty, first_record, id_of
from zoo_plugins.formats.identity import numbered_if_need_be
from zoo_plugins.formats.photos import photo_of, photos_in, tagged_photos, without_markers

_TALKS = ("conversations", "conversation", "messages", "texts")
_MARKS = {*_TALKS, "query"}
_PHOTOS = ("image", "images", "image_path", "img")
_IDS = ("question_id", "id")
_PAIRS = (("user", "assistant"), ("human", "assistant"), ("query", "response"), ("question", "answer"))
_OWN = {*_TALKS, *_PHOTOS, *_IDS, "query", "response", "history"}
_ASKS = ("human", "user")
_ANSWERS = ("gpt", "assistant", "model", "bot")
Turn = tuple[str, Any]  # the speaker, and a text or a list of typed parts


class Llava(zoo.Format):
    """Each exchange is a question of its own, without the turns before it."""

    def recognises(self, source: zoo.Source) -> bool:
        first = _lone_record(source) or first_record(source)
        if {"query", "response"} <= first.keys():  # with any of these it is a plain table
            return not (source.columns or first.keys() - _OWN - {"system"})
        return "conversations" in first or (_talk(first) is not None and "question" not in first)

    def read(self, source: zoo.Source) -> list[zoo.Example]:
        if source.annotations:
            raise zoo.ZooError(f"The conversations in {source} hold their own answers. Leave --annotations out.")
        examples, photoless = [], 0
        lone = _lone_record(source)
        for row, record in [(1, lone)] if lone else source.rows(lambda names: not _MARKS.isdisjoint(names)) or ():
            try:
                turns = _joined(_turns(record))
                photos = _photos(record, turns, source)
                if len(photos) != 1:
                    photoless += not photos
                    raise zoo.ZooError(f"The conversation has {len(photos)} photos, and a question is about one.")
                examples += _examples(record, turns, photos[0], row, source)
            except zoo.ZooError as error:
                examples.append(faulty(source, row, error, _id(record, source)))
        if examples and photoless == len(examples):
            raise zoo.ZooError(
                f"No conversation in {source} has a photo. The first has the fields "
                f"{', '.join(map(str, first_record(source)))}. Name the photo's with --columns image=NAME."
            )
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


def _turns(record: Record) -> Iterator[Turn]:
    for question, answer in (pair for pair in record.get("history") or () if len(pair) == 2):
        yield from (("user", question), ("assistant", answer))
    for turn in _talk(record) or [record]:
        keys = turn.keys() if isinstance(turn, Mapping) else ()
        if pair := next((pair for pair in _PAIRS if pair[0] in keys), None):
            yield from (("user", turn[pair[0]]), ("assistant", turn.get(pair[1])))
        elif "from" in keys or "role" in keys:
            yield as_text(turn.get("from") or turn.get("role")).lower(), turn.get("value", turn.get("content"))
        else:
            raise zoo.ZooError(
                "The conversation is not a list of turns, each with from and value, or role and content."
            )


def _joined(turns: Iterator[Turn]) -> list[Turn]:
    """Make one turn of several messages in a row from one speaker, such as a question and then its photo."""
    runs = groupby(turns, key=lambda turn: turn[0])
    return [(speaker, [part for _, content in run for part in _parts(content)]) for speaker, run in runs]


def _id(record: Record, source: zoo.Source) -> str | int:
    columns = [source.columns["id"]] if "id" in source.columns else _IDS
    return id_of(next((record[column] for column in columns if column in record), None))


def _parts(content: Any) -> list[Mapping[str, Any]]:
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, Mapping) else {"text": part} for part in parts]


def _words(content: Any) -> str:
    return "\n".join(filter(None, (as_text(part.get("text")) for part in _parts(content))))


def _photos(record: Record, turns: list[Turn], source: zoo.Source) -> list[zoo.Photo]:
    """Those beside the conversation, or else those in its typed parts and tags. Each counts once."""
    columns = [source.columns["image"]] if source.columns.get("image") in record else _PHOTOS
    cells = next(filter(None, (photos_in([record.get(column)]) for column in columns)), [])
    for _, content in () if cells else turns:
        cells += tagged_photos(_words(content))
        cells += photos_in(part.get(key) for part in _parts(content) for key in ("image", "image_url", "url", "path"))
    return list({photo.key: photo for photo in (photo_of(cell, source) for cell in cells)}.values())


def _examples(record: Record, turns: list[Turn], photo: zoo.Photo, row: int, source: zoo.Source) -> list[zoo.Example]:
    """A conversation's id is its question's; with several questions they are id-1, id-2 and so on."""
    id = _id(record, source)
    exchanges = [
        (without_markers(_words(content)), _words(reply) if next_speaker in _ANSWERS else "")
        for (speaker, content), (next_speaker, reply) in pairwise([*turns, ("", "")])
        if speaker in _ASKS
    ]
    if not exchanges:
        raise zoo.ZooError("No turn of the conversation is from the user or human.")
    fields = {name: cell for name, cell in record.items() if name not in _OWN}
    return [
        zoo.Example(
            id=f"{id}-{number}" if exchanges[1:] and id != "" else id,
            photo=photo,
            question=question,
            answers=(answer,) if answer else (),
            fields=fields,
            row=row,
        )
        for number, (question, answer) in enumerate(exchanges, 1)
    ]
