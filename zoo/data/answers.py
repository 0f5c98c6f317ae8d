"""The normal form in which answers are compared, and the types of answer and question."""

import re
from functools import lru_cache
from unicodedata import normalize

import regex

from zoo.data.official import NUMBER_WORDS, official_form

_BARE = re.compile("[a-z0-9 -]*")  # as nearly every answer is
_TYPOGRAPHY = str.maketrans("‘’ʼ“”„−–‐‑", "'''\"\"\"----")
_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")
_WRAPPED = re.compile(r"""(\*{1,3}|_{1,3}|`+|["'])((?:(?!\1).)+)\1""", re.DOTALL)
_FINAL_STOP = regex.compile(r"(?<=[^.\s])(?:\s*[.。।۔]|(?<=\p{L}{2}|\p{Lo})[!?]+)$")
# Only after a word, and before a space: in `n!`, `1, 2` and `a:b` a mark means something.
_PROSE_MARKS = regex.compile(r"(?<=\p{L}{2})[.,;:!?](?=\s)|(?<=\p{Lo})\p{Terminal_Punctuation}|^[¿¡]")
_HYPHEN = regex.compile(r"(?<=\p{L}{3})-(?=\p{L})|(?<=\p{L})-(?=\p{L}{3})")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")
_TOKEN = regex.compile(r"(?:(?<![\w.])\.)?\d+(?:\.\d+)*|[\p{L}\p{M}]+(?:'\p{L}+)*|\S")
_DECIMAL = re.compile(r"\d*\.\d+")
_NUMBER = re.compile(r"(?:- )?[0-9]+(?:\.[0-9]+)?")


def normalise_answer(answer: str, *, official: bool = True) -> str:
    """Return the form in which an answer is compared: `The two dogs.` becomes `2 dogs`.

    The official VQA rules also equate `-5` with `5`, `B+` with `B-`, and `A` with nothing. With `official=False`
    every sign and bracket is kept, and only case, spacing, typography and a sentence's own punctuation are ignored.
    """
    return official_form(answer) if official else plain_form(answer)


@lru_cache(maxsize=2**19)
def plain_form(answer: str) -> str:
    """Normalise an answer without making two different ones equal."""
    text = answer.lower()
    tokens = text.split() if text.isascii() and text.replace(" ", "").isalpha() else _tokens(text)
    # In `a + b` and `vitamin a`, that letter is no article.
    if len(tokens) > 1 and tokens[0] in ("a", "an") and all(map(_is_word, tokens[1:])):
        del tokens[0]
    return " ".join([NUMBER_WORDS.get(token, token) for token in tokens if token != "the" or len(tokens) == 1])


def _tokens(text: str) -> list[str]:
    if _BARE.fullmatch(text):
        return list(_TOKEN.findall(_HYPHEN.sub(" ", text)))
    text = _OTHER_WIDTH.sub(lambda wide: normalize("NFKC", wide[0]), normalize("NFC", text)).translate(_TYPOGRAPHY)
    text = _FINAL_STOP.sub("", text.strip())
    while wrapped := _WRAPPED.fullmatch(text):
        text = _FINAL_STOP.sub("", wrapped[2].strip())
    text = _HYPHEN.sub(" ", _PROSE_MARKS.sub(" ", text))
    if not set("([{") & set(text):  # `[1,100]` is an interval
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    return [_shortest(token) if _DECIMAL.fullmatch(token) else token for token in _TOKEN.findall(text)]


def _shortest(decimal: str) -> str:
    whole, _, fraction = decimal.partition(".")
    return f"{whole or 0}.{fraction.rstrip('0')}".removesuffix(".")


def _is_word(token: str) -> bool:
    return len(token) > 1 and token[0].isalpha()


def answer_type(answer: str) -> str:
    """Return which of VQA's three types an answer has, for data that names none."""
    normal = plain_form(answer)
    return "yes/no" if normal in ("yes", "no") else "number" if _NUMBER.fullmatch(normal) else "other"


def opening(question: str) -> str:
    """Return a question's first two words, which go far to say what kind it is."""
    return " ".join(word.strip("?,.") for word in question.lower().split(maxsplit=2)[:2])
