"""The words that a model is given for a question: inside its prompt, and for a chat model with lettered choices."""

import re
from dataclasses import replace

from zoo.data.examples import Example
from zoo.data.letters import LETTERS, lettered
from zoo.data.markers import MARKER
from zoo.errors import ZooError

PLAIN = "{question}"
BRIEF = "{question} Give a very brief answer."
"""For a chat model with no prompt of its own, wherever its answers are scored or stored rather than read."""
MAX_PROMPT = 10_000

_THE_PHOTO = re.compile(r"(the )?<image[ _]?\d+>", re.IGNORECASE)


def check_prompt(prompt: str) -> str:
    if not isinstance(prompt, str) or prompt.count(PLAIN) != 1 or len(prompt) > MAX_PROMPT:
        raise ZooError(
            f"A prompt has {PLAIN} once, and at most {MAX_PROMPT:,} characters: "
            f'"{PLAIN} Answer briefly." is one, and {prompt!r:.100} is not.'
        )
    return prompt


def is_lettered(example: Example, chat: bool) -> bool:
    """Say whether the choices are shown with letters. Those that are photos must be, since no text could rank them."""
    return (
        chat
        and 0 < len(example.choices) <= len(LETTERS)
        and (example.lettered or any(map(MARKER.search, example.choices)))
    )


def posed(example: Example, prompt: str | None, chat: bool) -> Example:
    """Return the example as the model reads and learns it. Lettered choices are answered by their letter."""
    if example.choices and is_lettered(example, chat):
        letters = tuple(LETTERS[: len(example.choices)])
        right = (
            [letters[example.choices.index(example.answer)]]
            if example.answers and example.answer in example.choices
            else example.answers
        )
        question = lettered(example.question.strip(), example.choices)
        example = replace(
            example, question=question, choices=letters, answers=tuple(right), right_choice=None, lettered=True
        )
    if "<" in example.question and len(example.photos) == 1 and not example.history:
        example = replace(example, question=_THE_PHOTO.sub("the image", example.question))
    if prompt is None or prompt == PLAIN:
        return example
    return replace(example, question=prompt.replace(PLAIN, example.question.strip()))
