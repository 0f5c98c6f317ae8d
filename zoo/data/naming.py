"""Which of a question's choices a reply names, by its letter or its text. Nothing here guesses."""

import re
from collections.abc import Sequence

from zoo.data.answers import plain_form
from zoo.data.corrections import restated
from zoo.data.latex import without_latex
from zoo.data.letters import LETTERS
from zoo.data.mentions import DENIED_AFTER, Mention, mentions, without_markup
from zoo.data.replies import SENTENCE_END, after_thinking, correction_of, statements

Named = set[str | None]
"""What a text names: nothing, one choice, or several. None stands for an answer that is no choice."""

# B, (b), B. dog, B because. Not "A dog" or "I see", where it is a word, nor "a.m.".
_LETTER = re.compile(
    r"[^\w(\[<{（]*+(?i:(?:option|choice|letter)\b:?\s*)?"
    r"(?:[(\[<{（](?P<bracketed>[A-Za-z])[)\]>}）][.:,]?"
    r"""|(?P<marked>[A-Za-z])(?:[).:,!"'”]+(?=\s|$)|。| *(?=\r?\n|$))"""
    r"|(?P<bare>[B-HJ-Z](?=\s)|[AI](?=\s+(?:[(\-–—]|(?:is|or|and|because)\b))|[A-Z](?=[):]|\.\w{2})))"
    r"(?P<rest>.*)(?P<below>(?s:.*))"
)
_ANOTHER_LETTER = re.compile(r"\s*(?:(?:[,/&]|and|or)\s*)*+[(\[]?[A-Z][)\]]?\s*(?:$|[,/&]|\.$|and\b|or\b)")
_ITEM = re.compile(r"\n[ -]*(?:Option )?\(?[A-Z][).:]")


def choice_named(reply: str, choices: Sequence[str], *, letters_first: bool = False) -> str | None:
    """Return the one choice that a reply settles on, or None.

    Its last statement of an answer counts first, then its opening, and then the choices that it mentions.
    `letters_first` is for a reply such as `A` that is one choice's letter and another's text.
    """
    text = reply if reply in choices else after_thinking(reply)
    if text in choices:
        return (letters_first and len(text) <= len("(A)") and by_letter(text, choices)) or text
    stated, rivals = statements(text), Named()
    for statement in (each for each in reversed(stated) if not each.unreal):
        aside = not (statement.firm or statement.concludes) and any(each.firm for each in stated)
        if aside and not (by_text(statement.said, choices) or _opening_letter(statement.said, choices)):
            continue
        found = _named(statement.said, choices, letters_first, stated=True)
        if found and (later := correction_of(statement, text)):
            return _only(_corrected(found, later, choices, letters_first) | rivals)
        if found and statement.conditional:  # it counts only if the rest of the reply agrees
            rivals |= found
        elif found:
            return _only(found | rivals)
        elif statement.firm and statement.said:  # an answer that is no choice withdraws those before it
            text = text[text.rfind("\n", 0, statement.start) + 1 :]
            break
    return _only(_named(text, choices, letters_first, stated=False) | rivals)


def by_text(reply: str, choices: Sequence[str]) -> str | None:
    """Return the choice that the reply spells, or else the only one that it equals once normalised."""
    if reply in choices:
        return reply
    for form in (plain_form, lambda text: plain_form(without_markup(without_latex(text)))):
        normal = form(reply)
        alike = {
            choice
            for place, choice in enumerate(choices)
            if normal in (form(choice), form(choice.removeprefix(f"{LETTERS[place : place + 1]}. ")))
        }
        if alike and normal:
            return alike.pop() if len(alike) == 1 else None
    return None


def by_letter(reply: str, choices: Sequence[str]) -> str | None:
    """Return the choice whose letter opens the reply, unless it goes on to name another."""
    return _only(_opening_letter(reply, choices))


def _only(named: Named) -> str | None:
    return next(iter(named)) if len(named) == 1 else None


def _named(text: str, choices: Sequence[str], letters_first: bool, *, stated: bool) -> Named:
    spelt, opening = by_text(text, choices), _opening_letter(text, choices)
    if spelt and not (letters_first and _only(opening)):
        return {spelt}
    if stated and not opening and (spelt := by_text(SENTENCE_END.split(text, maxsplit=1)[0], choices)):
        return {spelt}
    if opening and not re.search(r"[A-Z]", text.strip("( *")[1:]):  # no other letter follows
        return opening
    found = mentions(text, choices)
    if opening:
        verdicts = [each for each in found if each.lettered and each.verdict and not each.denied]
        return opening | {each.choice for each in verdicts[-1:]}
    if stated:
        first = [each for each in found if each.sentence == 0]
        return {each.choice for each in first if not each.denied} or ({None} if first else set())
    return _settled(found)


def _corrected(earlier: Named, correction: str, choices: Sequence[str], letters_first: bool) -> Named:
    """Return the choice that a correction ends by stating; or the earlier one, if it upholds only that."""
    new = restated(correction)
    if by_text(new, choices) or _opening_letter(new, choices):
        return _named(new, choices, letters_first, stated=True)
    found = mentions(correction, choices)
    upheld = found and found[-1].alone and all((each.choice in earlier) != each.denied for each in found)
    return earlier if upheld and not found[-1].denied else {None}


def _opening_letter(text: str, choices: Sequence[str]) -> Named:
    if not (found := _LETTER.match(without_markup(text).strip())):
        return set()
    letter, rest, below = found["bracketed"] or found["marked"] or found["bare"], found["rest"], found["below"]
    if DENIED_AFTER.match(rest) or rest.lstrip().startswith("=") or (letter == "a" and "(b)" in rest + below):
        return set()
    place, spelt = LETTERS.index(letter.upper()), by_text(rest, choices) or by_text(rest.strip(" .:-–—"), choices)
    # A reply that opens by going through the options has not answered yet.
    explained = place == 0 and rest.strip() and not spelt
    if _ITEM.search(below) if explained else rest.strip() and _ITEM.match(f"\n{below.lstrip()}"):
        return set()
    if place >= len(choices) or (not spelt and _ANOTHER_LETTER.match(rest)):
        return {None}
    if spelt:
        return {choices[place], spelt}
    others = mentions(rest, choices) if rest.strip() else ()
    return {choices[place], *(each.choice for each in others if each.lettered and each.alone and not each.denied)}


def _settled(found: list[Mention]) -> Named:
    """Narrow a reply's mentions to its last conclusion; or else to what it opens or ends by asserting."""
    held = [each for each in found if not each.denied]
    if verdicts := [each for each in found if each.verdict]:
        held = [each for each in verdicts if each.sentence == verdicts[-1].sentence and not each.denied]
    elif len({each.choice for each in held}) > 1:
        sentences = {each.sentence for each in held if each.asserted and each.outer}
        held = [each for each in held if each.sentence in sentences]
    return {each.choice for each in held}
