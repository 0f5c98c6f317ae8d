"""The one builder of prompts with several photos or turns: typed messages, through the model's own chat template."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import zoo

# Private-use characters, which no chat template changes, hold the place of what must not be tokenised as it stands.
PHOTO = "\U000f0000"
_HELD = "\U000f0001"


@dataclass(frozen=True, kw_only=True)
class PromptBuilder:
    """Tokenises a conversation as a whole, and notes where each photo's tokens go."""

    tokenizer: Any
    render: Callable[[list[dict[str, Any]]], str]
    """Makes the prompt of transformers' typed messages, with `PHOTO` or the token `photo_id` for each photo."""
    photo_id: int | None = None
    marks: Sequence[int] = ()
    """Tokens that come before each `PHOTO`."""

    def __call__(self, turns: Sequence[zoo.Turn]) -> zoo.Encoded:
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        reserved = re.compile("|".join(map(re.escape, sorted([*special, PHOTO, _HELD], key=len, reverse=True))))
        typed: list[str] = []  # a special token that a user typed stays text

        def item(content: str | int) -> dict[str, str]:
            if isinstance(content, int):
                return {"type": "image"}
            typed.extend(reserved.findall(content))
            return {"type": "text", "text": reserved.sub(_HELD, content)}

        prompt = self.render([{"role": turn.role, "content": list(map(item, turn.content))} for turn in turns])
        ids: list[int] = []
        text, spans, slots = "", [], []
        del typed[: len(typed) - prompt.count(_HELD)]  # a template may leave out earlier reasoning
        for piece in filter(None, re.split(f"([{PHOTO}{_HELD}])", prompt)):
            if piece == PHOTO:
                ids += self.marks
                spans += [(0, 0)] * len(self.marks)
                slots.append(len(ids))
                continue
            options = {"split_special_tokens": piece == _HELD, "return_offsets_mapping": True, "verbose": False}
            encoded = self.tokenizer(
                piece := typed.pop(0) if piece == _HELD else piece, add_special_tokens=False, **options
            )
            for token, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
                if token == self.photo_id:
                    slots.append(len(ids))
                else:
                    ids.append(token)
                    spans.append((len(text) + start, len(text) + end))
            text += piece
        return zoo.Encoded(ids=ids, offsets=_within(turns[-1], text, spans), slots=slots)


def with_photo_lines(content: Sequence[Mapping[str, str]]) -> tuple[str, str]:
    """Return a message for a model that knows only text: a line for each photo that opens it, and the rest."""
    opening = next((place for place, item in enumerate(content) if item["type"] == "text"), len(content))
    return f"{PHOTO}\n" * opening, "".join(item.get("text", PHOTO) for item in content[opening:])


def _within(turn: zoo.Turn, prompt: str, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Turn spans of the prompt into spans of the last turn's `text`, and those outside it into empty ones."""
    offsets, end, before = [(0, 0)] * len(spans), len(prompt), len(turn.text)
    for piece in (each for each in reversed(turn.content) if isinstance(each, str)):
        before -= len(piece)
        if not (words := piece.strip()) or (start := prompt.rfind(words, 0, end)) < 0:
            continue
        shift, end = before + piece.index(words) - start, start
        for place, (low, high) in enumerate(spans):
            if (low := max(low, start)) < (high := min(high, start + len(words))):
                offsets[place] = low + shift, high + shift
    return offsets
