"""The VQA benchmark's normal form of an answer, quirks included, and the types that follow from it."""

import re
from functools import lru_cache
from unicodedata import normalize

_MARKS = frozenset(';/[]"{}()=+\\_-><@`,?!')
_THOUSANDS = re.compile(r"[0-9],[0-9]")
_PERIOD = re.compile(r"\.(?![0-9])")
_MOST_PERIODS = 32  # the official script passes a flag of this value where a count belongs
_ARTICLES = frozenset({"a", "an", "the"})
_NUMBERS = "zero one two three four five six seven eight nine ten"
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
    **{word: str(number) for number, word in enumerate(_NUMBERS.split())},
    # A contraction that lacks one apostrophe gains it; one entry of the official table runs backwards.
    **{
        word[:place] + word[place + 1 :]: word
        for word in _CONTRACTIONS.split()
        for place, letter in enumerate(word)
        if letter == "'"
    },
    "somebody'd": "somebodyd",
}
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+")
_MEANINGFUL = re.compile(
    r"""
      (?<![\w)%])-(?=[$€£]?\.?\d)         # a minus sign
    | (?<=\w)(?:\++|-)(?![\w+-])          # B+, O-, C++
    | (?<=\d)(?:[/+]|,(?!\d{3}))(?=\d)    # 1/2, and a decimal comma
    | [<>=]
    | \ba(?=[-+](?!\w)|\W*$)              # the letter, as in vitamin A
    """,
    re.VERBOSE,
)
# Private-use characters carry these through the official rules unharmed.
_CARRIED, _CARRIERS = "-+/,<>=a", "".join(map(chr, range(0xF0000, 0xF0008)))
_HIDE, _SHOW = str.maketrans(_CARRIED, _CARRIERS), str.maketrans(_CARRIERS, _CARRIED)


@lru_cache(maxsize=2**19)
def normalise_answer(answer: str, *, official: bool = True) -> str:
    """Lower case, without punctuation or articles, with digits for numbers: `The two dogs.` is `2 dogs`.

    The official rules equate `-5` with `5`, `B+` with `B-`, and `A` with nothing. With `official=False`
    these stay apart, and Unicode's two ways to write an accent are one.
    """
    return _official(answer) if official else _faithful(answer)


def _faithful(answer: str) -> str:
    if answer.isascii() and not _MEANINGFUL.search(lowered := answer.lower()):  # nearly every answer
        return normalise_answer(answer) or lowered.strip()
    text = re.sub(r"\s*([<>=])\s*", r" \1 ", normalize("NFC", answer).lower().replace("\N{MINUS SIGN}", "-"))
    hidden = _MEANINGFUL.sub(lambda marks: marks[0].translate(_HIDE), text)
    return _official(hidden).translate(_SHOW) or text.strip()


def _official(answer: str) -> str:
    typed = text = answer.replace("\n", " ").replace("\t", " ").strip()
    for mark in _MARKS.intersection(typed):
        apart = f"{mark} " in typed or f" {mark}" in typed or _THOUSANDS.search(typed)
        text = text.replace(mark, "" if apart else " ")
    words = _PERIOD.sub("", text, count=_MOST_PERIODS).lower().split()
    return " ".join(_SPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


def answer_type(answer: str) -> str:
    """VQA's three types, for data that names none."""
    normal = normalise_answer(answer)
    return "yes/no" if normal in ("yes", "no") else "number" if _NUMBER.fullmatch(normal) else "other"


def opening(question: str) -> str:
    """A question's first two words, which go far to say what kind it is."""
    return " ".join(word.strip("?,.") for word in question.lower().split(maxsplit=2)[:2])
