"""A VLM's prompt in two pieces: the prefix, which ends with the photo's last token, and the tail with the question."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from PIL import Image

import zoo
from zoo_plugins.tokenization.conversations import PromptBuilder
from zoo_plugins.tokenization.templates import QUESTION, Templated
from zoo_plugins.tokenization.thinking import chat_format

_QUESTION, _ANSWER = "Qzqzq", "Azqzq"  # plain letters, which every template and tokenizer leaves as they are


def process(processor: Any, *images: Image.Image, **options: Any) -> dict[str, Any]:
    """Return what the model's own processor makes of photos and a stand-in for the question."""
    text, bos = _render(processor, [_turn(len(images))]), processor.tokenizer.bos_token
    options = {"add_special_tokens": False, **options} if bos and text.startswith(bos) else options
    found = processor(
        images=list(images) if len(images) == 1 else [list(images)], text=[text], return_tensors="pt", **options
    )
    return {name: value for name, value in found.items() if name not in ("attention_mask", "labels")}


def prompting(processor: Any, spec: Any) -> Any:
    """Return the processor, or a copy of it whose chat format thinks or not as `spec` asks."""
    if (template := chat_format(processor, _turn(), spec)) is processor.chat_template:
        return processor
    processor = copy.copy(processor)
    processor.chat_template = template
    return processor


def sample(processor: Any, photos: int = 1) -> dict[str, Any]:
    with torch.device("cpu"):
        return process(processor, *[Image.new("RGB", (64, 64))] * photos)


class Frame(NamedTuple):
    """What a processor makes of its placeholder for a photo: words that are the same for any photo, around its own."""

    placeholder: str
    text: str
    """What takes its place, with one image token for the photo's own tokens."""
    opening: str
    """What the processor puts before the chat format, such as a token that begins the text."""
    start: int
    """Where the photo's own tokens start, in the prompt of a single question about it."""
    end: int

    @classmethod
    def of(cls, processor: Any, ids: list[int], photo_id: int) -> "Frame | None":
        """Find it in the `ids` of a sample prompt, if the model has a chat format."""
        tokenizer, rendered = processor.tokenizer, _render(processor)
        names = (getattr(processor, name, None) for name in ("image_token", "boi_token"))
        placeholder = next((name for name in names if name and rendered.count(name) == 1), None)
        if not (processor.chat_template and placeholder):
            return None
        head, _, rest = rendered.partition(placeholder)
        first, end = ids.index(photo_id), len(ids) - ids[::-1].index(photo_id)
        # They start with the first added token after the head, which never merges with the text before it.
        starts = (place for place in range(first + 1) if ids[place] in tokenizer.added_tokens_decoder)
        start = next((place for place in starts if head in tokenizer.decode(ids[:place])), None)
        after = tokenizer.decode(ids[end:])
        if start is None or not after.endswith(rest):
            return None
        opening, _, lead = tokenizer.decode(ids[:start]).partition(head)
        text = lead + tokenizer.convert_ids_to_tokens(photo_id) + after.removesuffix(rest)
        return cls(placeholder, text, opening, start, end)


class Tail(Templated):
    """Encodes all that follows the photo. It is read with the photo's last token before it, as in the whole prompt."""

    def __init__(self, processor: Any, ids: list[int], config: Any, part: zoo.TextModel, *, positions: int) -> None:
        self.processor, self.config, self.sample, tokenizer = processor, config, ids, processor.tokenizer
        ids = ids[len(ids) - 1 - ids[::-1].index(config.image_token_id) :]
        last = tokenizer.convert_ids_to_tokens(ids[0])
        # Decoding recovers what a processor adds to the template; the template, what a decoder would change.
        spellings = tokenizer.decode(ids), last + _render(processor).rpartition(processor.image_token)[2]
        tail = next((text for text in spellings if tokenizer.encode(text, add_special_tokens=False) == ids), "")
        if tail.count(_QUESTION) != 1:
            raise zoo.ZooError(f"The prompt of this {config.model_type} model has no question after the photo.")
        super().__init__(tokenizer, tail.replace(_QUESTION, QUESTION), part, positions=positions, opens=False)
        self.chat = bool(processor.chat_template)

    def encode_turns(self, turns: Sequence[zoo.Turn]) -> zoo.Encoded:
        """Encode the whole prompt. A slot is for a photo's own tokens: those of its prefix from `frame.start` on."""
        several = sum(isinstance(each, int) for turn in turns for each in turn.content) > 1
        if several and not self._shows_photos_alike:
            raise zoo.ZooError(
                f"{self.spec.model} prepares a photo among others unlike a photo alone, so here it takes only one. "
                'Try "vlm", or a Qwen-VL, Gemma or InternVL model.'
            )
        return self.built(turns, self._builder)

    def render(self, messages: list[dict[str, Any]]) -> str:
        return self.frame.opening + _render(self.processor, messages).replace(self.frame.placeholder, self.frame.text)

    @cached_property
    def frame(self) -> Frame:
        frame = Frame.of(self.processor, self.sample, self.config.image_token_id)
        if frame is None:
            raise zoo.ZooError(
                f"{self.spec.model} has no chat format with a place for photos and turns, so it takes one question "
                'about one photo. Try "vlm".'
            )
        return frame

    @cached_property
    def _builder(self) -> PromptBuilder:
        return PromptBuilder(tokenizer=self.tokenizer, render=self.render, photo_id=self.config.image_token_id)

    @cached_property
    def _shows_photos_alike(self) -> bool:
        """Tell whether the processor makes of two photos what it makes of each alone, as cached features need."""
        turn = zoo.Turn("user", (0, 1, _QUESTION))
        built, own = self._builder([turn]), self.sample[self.frame.start : self.frame.end]
        ids = list(built.ids)
        for slot in reversed(built.slots):
            ids[slot:slot] = own
        return bool(sample(self.processor, photos=2)["input_ids"][0].tolist() == ids)

    def after_answer(self, tokenizer: Any) -> str:
        if not self.processor.chat_template:
            return ""
        reply = {"role": "assistant", "content": [{"type": "text", "text": _ANSWER}]}
        return str(self.processor.apply_chat_template([_turn(), reply], tokenize=False)).rpartition(_ANSWER)[2]

    def _fill(self, question: str) -> tuple[list[int], list[tuple[int, int]]]:
        ids, offsets = super()._fill(question)
        return ids[1:], offsets[1:]


def _turn(photos: int = 1) -> dict[str, Any]:
    return {"role": "user", "content": [*[{"type": "image"}] * photos, {"type": "text", "text": _QUESTION}]}


def _render(processor: Any, messages: list[dict[str, Any]] | None = None) -> str:
    if not processor.chat_template:
        return f"{processor.image_token}{_QUESTION}"
    return str(processor.apply_chat_template(messages or [_turn()], tokenize=False, add_generation_prompt=True))
