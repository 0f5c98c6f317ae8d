"""Finding the final answer in a free reply, and the choice that it names. Nothing here guesses."""

import re
from collections.abc import Sequence

import regex

from zoo.data.answers import plain_form
from zoo.data.letters import LETTERS

_STATEMENT = regex.compile(
    r"\\boxed\s*(?P<braced>\{(?P<said>(?:[^{}]++|(?&braced))*+)\})|<answer>(?P<said>[^<]*+)</answer>"
    r"|\banswer[*_]*+(?:\s++is\b[*_]*+\s*+:?|\s*+[:：])[*_\s]*+(?=(?P<said>[^\n]{1,1000}))",
    regex.IGNORECASE,
)
_STYLED = re.compile(r"\\(?:text\w*|math\w+)\s*\{([^{}]*)\}")
_MARKUP = re.compile(r"\\[()\[\]]|[*$`]")
_LEAD = re.compile(r"(?:the )?(?:correct |right |best |final )?(?:option|choice)(?: is)?\b:?\s*", re.IGNORECASE)
# B, (b), B. dog, B because. Not "A dog" or "I see", where it is a word, nor "a.m.".
_LETTER = re.compile(
    r"(?:[(\[](?P<bracketed>[A-Za-z])[)\]][.:,]?|(?P<marked>[A-Za-z])(?:[).:,]+(?=\s|$)|\s*(?=\n|$))"
    r"|(?P<bare>[B-HJ-Z](?=\s)|[AI](?=\s+[(\-–—])|[A-Z](?=[):])))\s*(?P<rest>.*)",
    re.DOTALL,
)
_ANOTHER_LETTER = re.compile(r"(?:(?:,|/|&|and|or)\s*)*[(\[]?[A-Z][)\]]?(?:\s*(?:$|[,/&]|\.$|and\b|or\b))")
_LAST_LETTER = re.compile(r"(?<![\w°'])[A-Z](?=[.)!]*$)")
_MENTION = re.compile(r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b")
_DENIAL = re.compile(r" (?:not|no|never|neither|nor|\w+n't)(?: an?)?$")


def final_answer(reply: str) -> str:
    """Return a reply's answer: what is in `\\boxed{}` or after "Answer:", or else all that follows its thinking."""
    reply = _after_thinking(reply)
    return _last_statement(reply) or reply


def by_text(reply: str, choices: Sequence[str]) -> str | None:
    """Return the choice that the reply spells, or else the only one that it equals once normalised."""
    if reply in choices:
        return reply
    normal = plain_form(reply)
    alike = {
        choice
        for place, choice in enumerate(choices)
        if normal in (plain_form(choice), plain_form(choice.removeprefix(f"{LETTERS[place : place + 1]}. ")))
    }
    return alike.pop() if len(alike) == 1 else None


def by_letter(reply: str, choices: Sequence[str]) -> str | None:
    """Return the choice whose letter opens the reply, unless it goes on to name another."""
    reply = _MARKUP.sub("", reply).strip()
    found = _LETTER.match(reply, lead.end() if (lead := _LEAD.match(reply)) else 0)
    if not found:
        return None
    place, rest = LETTERS.index((found["bracketed"] or found["marked"] or found["bare"]).upper()), found["rest"]
    if place >= len(choices):
        return None
    if spelt := by_text(rest, choices):
        return spelt if spelt == choices[place] else None
    last = _LAST_LETTER.search(rest)
    wavers = last and last[0] in LETTERS[: len(choices)].replace(LETTERS[place], "")
    return None if wavers or _ANOTHER_LETTER.match(rest) else choices[place]


def choice_named(reply: str, choices: Sequence[str], *, letters_first: bool = False) -> str | None:
    """Return the one choice that a reply settles on, or None.

    Its last statement of an answer counts first, then its opening, and then the only choice that it mentions.
    `letters_first` is for a reply such as `A` that is one choice's letter and another's text.
    """
    first, second = (by_letter, by_text) if letters_first else (by_text, by_letter)
    reply = _after_thinking(reply)
    if reply in choices and len(reply) > len("(A)"):
        return reply
    if reply in choices or not (said := _last_statement(reply)):
        return first(reply, choices) or second(reply, choices) or _only_mention(reply, choices)
    choice = first(said, choices) or second(said, choices) or _only_mention(said, choices)
    return choice or (None if _LETTER.match(said) else by_letter(reply, choices))


def _after_thinking(reply: str) -> str:
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def _last_statement(reply: str) -> str:
    found = (statement["said"].strip("*_ \t\r") for statement in _STATEMENT.finditer(_STYLED.sub(r"\1", reply)))
    said = [*filter(None, found)][-1:]
    return said[0].rpartition("nswer:")[2].strip() if said else ""  # as in \boxed{Answer: B}


def _only_mention(reply: str, choices: Sequence[str]) -> str | None:
    if _LETTER.match(reply):  # which has been read, and names none or several
        return None
    places = {LETTERS.index(a or b) for a, b in _MENTION.findall(reply) if LETTERS.index(a or b) < len(choices)}
    if places:
        return choices[places.pop()] if len(places) == 1 else None
    text, named = f" {plain_form(reply)} ", {}
    for choice in sorted(choices, key=len, reverse=True):  # so that `dark red` is no mention of `red`
        before, found, _ = text.partition(phrase := f" {plain_form(choice)} ")
        if found:
            named[choice], text = not _DENIAL.search(before), text.replace(phrase, " | ")
    return next(iter(named)) if list(named.values()) == [True] else None
