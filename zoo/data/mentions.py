"""Where a reply in prose mentions a question's choices, and what its grammar says of each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from zoo.data.answers import plain_form
from zoo.data.letters import LETTERS
from zoo.data.replies import CONCLUDING, SENTENCE_END, WRONG_ANSWER, is_unreal, unstyled

_MARKUP = re.compile(r"\\[(\[] *| ?\\[)\]]|[*$`]|(?<!\w)_+|(?<!_)_++(?!\w)|^[#>]+ |</\w+>", re.MULTILINE)
_NUMBERING = re.compile(r"^ *\d+[.)] |\b[Ss]tep \d+", re.MULTILINE)
_CHOOSING = "think|believe|say|choose|pick|select|go with"
# A capital is a name, as in "vitamin C" or "point B", unless it is set apart, called an option, or chosen.
_CAPITAL = r"(?:[B-HJ-Z](?![\w'’/-]| ?[=(+^]|\. [a-z]{3})|[AI](?=[.,:;)!]|$| (?:is|or|and|because)\b))"
_LETTERED = re.compile(
    r"(?<![\w)])[(\[](?P<bracketed>[A-Z])[)\]]"
    r"|(?:^[ -]*|(?<=[,;] )|(?<= or )|(?<= and ))(?P<labelled>[A-Z])(?:\)|[.:] (?=\w))|^(?P<line>[A-Z])\.?$"
    r"""|(?<=[:：,]) ?["']?(?P<closing>[A-Z])["'}.。\s]*+\Z"""
    r"|(?:^|(?<=[.,;] ))(?P<subject>[A-Z])(?= is (?:the )?(?:correct|right|best)\b)"
    rf"|(?:\b(?i:options?|choices?|letter):? |(?P<cue>(?i:\b(?:is|be|it's|answer|{_CHOOSING}|maybe|possibly)\b"
    rf"|{CONCLUDING.pattern})[:,]?\s+))(?P<run>{_CAPITAL}(?:(?:,? (?:or|and)|,) {_CAPITAL})*)"
    r"|\b(?i:option|choice) (?P<called>[A-Z])\b",
    re.MULTILINE,
)
_AFTER_A_NAME = re.compile(r"\b[A-Z],? ?(?:and |or )?$")  # as in "points A and B."
_CLAUSE_END = re.compile(r"[,;:](?=\s)| (?=(?:but|because|since|while|whereas|so)\b)")
_DENIED = re.compile(
    rf" (?:not|no|never|neither|nor|cannot|\w+n't|unable|if|whether|than|unlike|rule\w* out|{WRONG_ANSWER}) "
)
# Normalising has dropped "the", and spelt "one" as 1.
_ALL_DENIED = re.compile(
    r"(?: (?:none|neither) of|(?: not|n't) (?:among|in|1 of|listed in)) "
    r"(?:(?!other|remaining)\w+ )?(?:options|choices|above)\b"
)
DENIED_AFTER = re.compile(
    r"\s*(?:(?:is|are|was|does|do|would|can|seems) (?:also )?(?:not|incorrect|wrong|unlikely|less)|cannot|\w+n't)\b"
)
_OPENS_VERDICT = re.compile(rf"\W*(?:in )?{CONCLUDING.pattern}|\W*i(?:'d|'ll| would| will)? (?:{_CHOOSING})\b")
_VERDICT = re.compile(r" (?:correct|right|best|closest|likely|appropriate) (?:option|choice|1|match) ")
_VERDICT_AFTER = re.compile(r"\W*(?:is|seems) (?:correct|right|best)\b")
_COPULA = re.compile(r" (?:is|are|was|were|be|it's)(?: \S+){0,5} $")
# Each mention is replaced by a private character, which normalising leaves as a word of its own.
_BY_TEXT, _BY_LETTER = 0xF0000, 0xF8000
_MARK = re.compile("[\U000f0000-\U000ffffd]")
_LONE_LETTER = re.compile(" [\U000f8000-\U000ffffd] ")
_ALONE = re.compile(rf"[ .)]*(?:$|{_MARK.pattern})")


class Mention(NamedTuple):
    """One place at which a reply speaks of a choice."""

    choice: str
    lettered: bool
    denied: bool
    """Whether its clause negates it, or only supposes it."""
    verdict: bool
    """Whether its sentence draws a conclusion, or calls it correct."""
    asserted: bool
    """Whether it follows "is"."""
    alone: bool
    """Whether its clause goes on to say nothing about it."""
    sentence: int
    outer: bool
    """Whether its sentence is the first or the last."""


def without_markup(text: str) -> str:
    """Drop Markdown's emphasis, and LaTeX's delimiters and fonts."""
    return _MARKUP.sub("", unstyled(text))


def mentions(text: str, choices: Sequence[str]) -> list[Mention]:
    """List the mentions of choices, by letter or by text, other than in questions."""
    sentences = [each for each in _marked(text, choices).split("¶") if re.search(r"\w", each) or _MARK.search(each)]
    found, rejects_all = [], any(map(_ALL_DENIED.search, sentences))
    for number, sentence in enumerate(sentences):
        outer = number in (0, len(sentences) - 1)
        signed = number == len(sentences) - 1 and _LONE_LETTER.fullmatch(sentence)
        concludes, unreal = signed or _OPENS_VERDICT.match(sentence), is_unreal(sentence)
        for clause in () if sentence.endswith("? ") else sentence.split("¦"):
            for mark in _MARK.finditer(clause):
                lettered = ord(mark[0]) >= _BY_LETTER
                choice = choices[ord(mark[0]) - (_BY_LETTER if lettered else _BY_TEXT)]
                if not (lettered or outer or re.search(r"[^\W\d]", choice)):  # any working is full of numbers
                    continue
                before, after = clause[max(0, mark.start() - 300) : mark.start()], clause[mark.end() : mark.end() + 99]
                said = _MARK.sub("", after)
                picked = _VERDICT.search(before) or _VERDICT_AFTER.match(said)
                # After "none of the options", a choice counts only if it is picked all the same.
                rejected = rejects_all and not (picked or (lettered and (concludes or " closest " in before)))
                mention = Mention(
                    choice,
                    lettered,
                    denied=bool(unreal or rejected or _DENIED.search(before) or DENIED_AFTER.match(said)),
                    verdict=bool(concludes or picked),
                    asserted=bool(_COPULA.search(before)),
                    alone=bool(_ALONE.match(after)),
                    sentence=number,
                    outer=outer,
                )
                found.append(mention)
    return found


def _marked(text: str, choices: Sequence[str]) -> str:
    """Normalise a text, and put a mark in place of each mention."""

    def mark(found: re.Match[str]) -> str:
        if found.lastgroup in ("labelled", "closing") and _AFTER_A_NAME.search(
            found.string, max(0, found.start() - 8), found.start()
        ):
            return found[0]
        places = [LETTERS.index(letter) for letter in re.findall("[A-Z]", found[found.lastgroup or 0])]
        marks = [chr(_BY_LETTER + place) for place in places if place < len(choices)]
        return f"{found['cue'] or ''} {' '.join(marks)} " if marks else found[0]

    text = _punctuated(_LETTERED.sub(mark, _NUMBERING.sub("", without_markup(_MARK.sub("", text)))))
    phrases: dict[str, dict[str, str]] = {}
    for place, choice in enumerate(choices):
        phrase = re.sub(r"^ an?(?= \w\w)", "", _punctuated(without_markup(choice))).rstrip()
        phrases.setdefault(phrase, {})[choice] = chr(_BY_TEXT + place)
    # The longest goes first, so that `dark red` is no mention of `red`.
    for phrase in sorted(phrases, key=len, reverse=True):
        if phrase and phrase in text:
            text = re.sub(_whole(phrase), f" {' '.join(phrases[phrase].values())}", text)
    return text


def _whole(phrase: str) -> str:
    """Return a pattern for a choice's text where it stands whole: `7` is not in `7 / 2`, nor `no` in `no way`."""
    if re.fullmatch(r" (?:no|[a-z])", phrase):
        return rf"{phrase}(?= (?:[¶¦.]|or |and |$))"
    partitive = "" if re.search(r"[^\W\d]", phrase) else "(?! of )"  # as in "one of them"
    return rf"(?<![-+*/^_{{]){re.escape(phrase)}(?= |'s )(?! [-+*/^=]){partitive}"


def _punctuated(text: str) -> str:
    """Normalise a text, with ¶ between its sentences and ¦ between their clauses."""
    text = SENTENCE_END.sub(lambda end: " ? ¶ " if end[0] == "?" else " ¶ ", text.strip()).replace("\n", " ¶ ")
    text = _CLAUSE_END.sub(" ¦ ", re.sub(r"\?$", " ? ¶", text))
    return " " + re.sub(r"(?: \.)? ¶(?: ¶)*", " ¶", plain_form(text)) + " "
