"""Where a reply takes back an answer that it has stated, and what it puts in its place."""

import regex

from zoo.data.answers import answer_type, plain_form

CORRECTION = regex.compile(
    r"(?<=^|[.!?…] )[*_(]{0,3}(?:(?:but|oh|no|hmm),? ){0,2}"
    r"(?:(?:wait|correction|sorry|oops)[*_]{0,2}(?: ?[,.:!…–—-]| no\b)|actually\b|on second thoughts?\b|i was wrong\b)",
    regex.IGNORECASE | regex.MULTILINE,
)
_RESTATED = regex.compile(
    r"(?:^|[,:;–—] ?)(?:(?:so|then|i think) )?"
    r"(?:it(?:['’]s| is| should be| must be)|there (?:is|are)|that makes)(?: actually| really)? (?P<said>.+)",
    regex.IGNORECASE,
)
_DOUBT = regex.compile(r"\?|n['’]t\b|\b(?:not|if|unless|or|maybe|perhaps|possibly|than)\b", regex.IGNORECASE)


def correction_after(text: str, start: int) -> str:
    """Return the text from the first correction after `start`, such as "Wait, ...", or nothing if there is none."""
    found = CORRECTION.search(text, start + 1)
    return text[found.start() :] if found else ""


def restated(correction: str) -> str:
    """Return the X with which a correction ends in "it is X" or "there are X", or nothing."""
    return found["said"] if (found := _RESTATED.search(_conclusion(correction))) else ""


def corrected(answer: str, correction: str) -> str:
    """Return what a correction leaves of an open answer: the same, another number in place of a number, or nothing."""
    new, old = restated(correction), plain_form(answer)
    if answer_type(new) == answer_type(answer) != "other":
        return new
    ending = regex.search(
        rf"(?:^| (?:is|are|it's|still|yes|=)) {regex.escape(old)}$", f" {plain_form(_conclusion(correction))}"
    )
    return answer if ending else ""


def _conclusion(correction: str) -> str:
    """Return the last sentence, unless it doubts or denies."""
    last = regex.split(r"(?<=[.!?])\s+(?=\p{Lu}\w)|\n", correction[-300:].replace("**", "").strip())[-1]
    return "" if _DOUBT.search(last) else last.rstrip(".!")
