"""Choices as letters: showing them to a chat model, and reading which one a reply names."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from zoo.data.answers import normalise_answer

LETTERS = ascii_uppercase
_LEAD = re.compile(r"(?:the )?(?:correct |right |best |final )?(?:answer|option|choice)(?: is)?\b:?\s*", re.IGNORECASE)
# B, (b), B. dog. Not "A dog", where it is an article, nor "a.m.".
_LETTER = re.compile(r"[(\[]?([A-Za-z])(?:[)\].:,]+(?:\s+(.*))?|\s*\n.*)?", re.DOTALL)


def lettered(question: str, choices: Sequence[str]) -> str:
    """The question with its choices, in the words that LLaVA-1.5 made usual."""
    options = (f"{letter}. {choice}" for letter, choice in zip(LETTERS, choices, strict=False))
    return "\n".join([question, *options, "Answer with the option's letter from the given choices directly."])


def by_letter(reply: str, choices: Sequence[str]) -> str | None:
    """The choice whose letter the reply gives, unless it goes on to spell another."""
    reply = reply.replace("*", "").strip()
    lead = _LEAD.match(reply)
    found = _LETTER.fullmatch(reply[lead.end() :] if lead else reply)
    if not found or (place := LETTERS.index(found[1].upper())) >= len(choices):
        return None
    return choices[place] if by_text(found[2] or "", choices) in (None, choices[place]) else None


def by_text(reply: str, choices: Sequence[str]) -> str | None:
    """The choice that the reply spells, or else the only one that it equals once normalised."""
    if reply in choices:
        return reply
    normal = normalise_answer(reply, official=False)
    alike = {choice for choice in choices if normalise_answer(choice, official=False) == normal}
    return alike.pop() if len(alike) == 1 else None
