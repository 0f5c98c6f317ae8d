"""LLaVA's training layout: a conversation about each photo."""

import warnings
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any

import zoo
from zoo_plugins.formats.cells import photo_of

_ASKS = ("human", "user")
_ANSWERS = ("gpt", "assistant")


class Llava(zoo.Format):
    """Each turn is a question of its own, without the turns before it. The questions are numbered from 1."""

    def recognises(self, source: zoo.Source) -> bool:
        first = source.parsed[0] if isinstance(source.parsed, list) and source.parsed else None
        return isinstance(first, dict) and "conversations" in first

    def read(self, source: zoo.Source) -> Iterator[zoo.Example]:
        ids, left_out = count(1), []
        for row, record in source.rows(lambda columns: True) or ():
            image = record.get("image")
            if isinstance(image, list):
                image = image[0] if len(image) == 1 else None
            if image is None or (isinstance(image, str) and not image.strip()):
                left_out.append(row)
                continue
            for question, answer in _exchanges(record["conversations"]):
                yield zoo.Example(
                    id=next(ids),
                    photo=photo_of(image, source),
                    question=question,
                    answers=(answer,) if answer else (),
                    row=row,
                )
        if left_out:
            warnings.warn(
                f"{len(left_out):,} conversations in {source} are not about one photo, and are left out. "
                f"The first is in row {left_out[0]}.",
                zoo.ZooWarning,
                stacklevel=2,
            )


def _exchanges(turns: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    spoken = [(turn["from"].lower(), zoo.Source.as_text(turn["value"])) for turn in turns]
    for (speaker, words), (next_speaker, reply) in pairwise([*spoken, ("", "")]):
        if speaker in _ASKS:
            yield words.replace("<image>", "").strip(), reply if next_speaker in _ANSWERS else ""
