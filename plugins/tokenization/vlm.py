"""A VLM's prompt in two pieces: the prefix, which ends with the photo's last token, and the tail with the question."""

import copy
from typing import Any

import torch
from PIL import Image

import zoo
from zoo_plugins.tokenization.templates import QUESTION, Templated
from zoo_plugins.tokenization.thinking import chat_format

_QUESTION, _ANSWER = "Qzqzq", "Azqzq"  # plain letters, which every template and tokenizer leaves as they are


def process(processor: Any, image: Image.Image, **options: Any) -> dict[str, Any]:
    """What the model's own processor makes of one photo and a stand-in for the question."""
    text, bos = _render(processor), processor.tokenizer.bos_token
    options = {"add_special_tokens": False, **options} if bos and text.startswith(bos) else options
    found = processor(images=[image], text=[text], return_tensors="pt", **options)
    return {name: value for name, value in found.items() if name not in ("attention_mask", "labels")}


def prompting(processor: Any, spec: Any) -> Any:
    """Return the processor, or a copy of it whose chat format thinks or not as `spec` asks."""
    if (template := chat_format(processor, _turn(), spec)) is processor.chat_template:
        return processor
    processor = copy.copy(processor)
    processor.chat_template = template
    return processor


def sample(processor: Any) -> dict[str, Any]:
    with torch.device("cpu"):
        return process(processor, Image.new("RGB", (64, 64)))


class Tail(Templated):
    """Encodes all that follows the photo. It is read with the photo's last token before it, as in the whole prompt."""

    def __init__(self, processor: Any, ids: list[int], config: Any, part: zoo.TextModel, *, positions: int) -> None:
        self.processor, tokenizer = processor, processor.tokenizer
        ids = ids[len(ids) - 1 - ids[::-1].index(config.image_token_id) :]
        last = tokenizer.convert_ids_to_tokens(ids[0])
        # Decoding recovers what a processor adds to the template; the template, what a decoder would change.
        spellings = tokenizer.decode(ids), last + _render(processor).rpartition(processor.image_token)[2]
        tail = next((text for text in spellings if tokenizer.encode(text, add_special_tokens=False) == ids), "")
        if tail.count(_QUESTION) != 1:
            raise zoo.ZooError(f"The prompt of this {config.model_type} model has no question after the photo.")
        super().__init__(tokenizer, tail.replace(_QUESTION, QUESTION), part, positions=positions, opens=False)
        self.chat = bool(processor.chat_template)

    def after_answer(self, tokenizer: Any) -> str:
        if not self.processor.chat_template:
            return ""
        reply = {"role": "assistant", "content": [{"type": "text", "text": _ANSWER}]}
        return str(self.processor.apply_chat_template([_turn(), reply], tokenize=False)).rpartition(_ANSWER)[2]

    def _fill(self, question: str) -> tuple[list[int], list[tuple[int, int]]]:
        ids, offsets = super()._fill(question)
        return ids[1:], offsets[1:]


def _turn() -> dict[str, Any]:
    return {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _QUESTION}]}


def _render(processor: Any) -> str:
    if not processor.chat_template:
        return f"{processor.image_token}{_QUESTION}"
    return str(processor.apply_chat_template([_turn()], tokenize=False, add_generation_prompt=True))
