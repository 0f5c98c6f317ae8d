"""The tokenizer and chat template with which a stock processor writes the prompt that a model was trained on."""

import copy
import json
import re
from typing import Any

from zoo_plugins.tokenization.subwords import Subwords
from zoo_plugins.tokenization.templates import QUESTION, REGIONS

IMAGE, AROUND, GLOBAL = "<image>", "<fake_token_around_image>", "<global-img>"
_END = "<end_of_utterance>"
"""Idefics3's processor adds it to a tokenizer that lacks it, so it needs a row."""
_SAMPLE = "What is it?"
# A photo goes to its trained place from wherever a message has it. llama.cpp marks it with <__media...>,
# in which its server puts random letters.
_CHAT = """\
{%- set turn = namespace(text='', photos='') %}
{%- for message in messages %}
    {%- if message.content is string %}
        {%- set turn.text = turn.text + message.content %}
    {%- else %}
        {%- for part in message.content %}
            {%- set turn.text = turn.text + (part.text if part.type in ['text', 'media_marker'] else '<image>') %}
        {%- endfor %}
    {%- endif %}
    {%- for piece in turn.text.split('<')[1:] %}
        {%- set marker = '<' + piece.split('>')[0] + '>' %}
        {%- if marker == '<image>' or marker.startswith('<__media') %}
            {%- set turn.photos = turn.photos + marker %}
            {%- set turn.text = turn.text.replace(marker, '') %}
        {%- endif %}
    {%- endfor %}
    {%- if message.role == 'system' %}
        {%- set turn.text = turn.text + '\\n' %}
    {%- else %}
        {%- set text = turn.text | trim %}
        {%- if message.role == 'assistant' %}
            {{- ANSWER }}
        {%- else %}
            {{- PROMPT }}
        {%- endif %}
        {%- set turn.text = '' %}
        {%- set turn.photos = '' %}
    {%- endif %}
{%- endfor %}"""


def stock_tokenizer(ours: Subwords, template: str, marks: list[int], *, rows: int, marked: bool) -> Any:
    """Return a copy with the photo's tokens and a chat template, or None if no template gives the trained prompt.

    The markers stand for `marks`. If `marked`, the processor writes them itself, and the first again after the photo.
    """
    tokenizer = copy.deepcopy(ours.tokenizer)
    # New tokens come after an embedding table's spare rows, whose logits then stay as they are.
    spare = [f"<spare_{row}>" for row in range(len(tokenizer), rows)]
    tokenizer.add_tokens([*spare, IMAGE, *[AROUND, GLOBAL][: len(marks)], *[_END] * marked], special_tokens=True)
    # For batches. Only what is among the arguments is saved.
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = "left"

    expected = list(ours.encode_question(_SAMPLE).ids)
    expected.insert(ours.slot(len(expected)), tokenizer.convert_tokens_to_ids(IMAGE))
    stands_for = dict(zip(tokenizer.convert_tokens_to_ids([AROUND, GLOBAL]), marks, strict=False))
    head, _, tail = template.partition(REGIONS)
    head += AROUND + GLOBAL if marks and not marked else ""
    photo = AROUND + GLOBAL + IMAGE + AROUND if marked else IMAGE
    # A closing marker takes the place of a line break. SentencePiece opens a text with a space, as it did the tail.
    for rest in (tail, tail.removeprefix("\n"), f" {tail}"):
        ids = tokenizer.encode((head + photo + rest).replace(QUESTION, _SAMPLE), add_special_tokens=False)
        if [stands_for.get(each, each) for each in ids] == expected:
            answer = ours.lead + QUESTION + tokenizer.convert_ids_to_tokens(ours.stops[0])
            texts = {"ANSWER": answer, "PROMPT": head + REGIONS + rest}
            tokenizer.chat_template = re.sub("|".join(texts), lambda name: _expression(texts[name[0]]), _CHAT)  # noqa: B023
            return tokenizer
    return None


def _expression(template: str) -> str:
    """Return a template as a Jinja expression of the turn's text and photos."""
    names, pieces = {QUESTION: "text", REGIONS: "turn.photos"}, re.split(f"({QUESTION}|{REGIONS})", template)
    return " + ".join(names.get(piece) or json.dumps(piece, ensure_ascii=False) for piece in pieces if piece)
