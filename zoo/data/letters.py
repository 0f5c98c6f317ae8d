"""Choices as letters: showing them to a chat model."""

from collections.abc import Sequence
from string import ascii_uppercase

LETTERS = ascii_uppercase


def lettered(question: str, choices: Sequence[str]) -> str:
    """Write the question with its choices, in the words that LLaVA-1.5 made usual."""
    pairs = list(zip(LETTERS, choices, strict=False))
    labelled = all(choice.startswith(f"{letter}. ") for letter, choice in pairs)
    options = choices if labelled else [f"{letter}. {choice}" for letter, choice in pairs]
    return "\n".join([question, *options, "Answer with the option's letter from the given choices directly."])
