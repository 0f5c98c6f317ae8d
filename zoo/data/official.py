"""The VQA benchmark's normal form of an answer, with the quirks that its published scores rest on."""

import re
from functools import lru_cache

_MARKS = frozenset(';/[]"{}()=+\\_-><@`,?!')
_THOUSANDS = re.compile(r"[0-9],[0-9]")
_PERIOD = re.compile(r"\.(?![0-9])")
_MOST_PERIODS = 32  # the official script passes a flag of this value where a count belongs
_ARTICLES = frozenset({"a", "an", "the"})
NUMBER_WORDS = {word: str(n) for n, word in enumerate("zero one two three four five six seven eight nine ten".split())}  # noqa: SIM905
_CONTRACTIONS = """
    'twas ain't aren't can't could've couldn't didn't doesn't don't hadn't hasn't haven't he'd he's how'd
    how'll how's isn't it'd it'll ma'am might've mightn't must've mustn't needn't not've o'clock oughtn't
    shan't should've shouldn't somebody'll somebody's someone'd someone'll someone's something'd something'll
    that's there'd there're there's they'd they'll they're they've wasn't we've weren't what'll what're what's
    what've when's where'd where's where've who'd who'll who's who've why'll why're why's won't would've
    wouldn't y'all you'd you'll you're you've 'ow's'at couldn't've hadn't've he'd've it'd've mightn't've
    she'd've shouldn't've somebody'd've someone'd've something'd've there'd've they'd've we'd've who'd've
    wouldn't've y'all'd've y'all'll you'd've
"""
_SPELLINGS = {
    "none": "0",
    **NUMBER_WORDS,
    # A contraction that lacks one apostrophe gains it; one entry of the official table runs backwards.
    **{
        word[:place] + word[place + 1 :]: word
        for word in _CONTRACTIONS.split()
        for place, letter in enumerate(word)
        if letter == "'"
    },
    "somebody'd": "somebodyd",
}


@lru_cache(maxsize=2**19)
def official_form(answer: str) -> str:
    """Normalise an answer as the official script does, which equates `-5` with `5`, and `A` with nothing."""
    typed = text = answer.replace("\n", " ").replace("\t", " ").strip()
    for mark in _MARKS.intersection(typed):
        apart = f"{mark} " in typed or f" {mark}" in typed or _THOUSANDS.search(typed)
        text = text.replace(mark, "" if apart else " ")
    if "." in text:
        text = _PERIOD.sub("", text, count=_MOST_PERIODS)
    return " ".join([_SPELLINGS.get(word, word) for word in text.lower().split() if word not in _ARTICLES])
