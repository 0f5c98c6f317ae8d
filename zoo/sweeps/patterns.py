"""Patterns as text: `{a,b}` alternatives anywhere, and `*` for a whole slot."""

import re
from collections.abc import Iterator

from zoo.catalog.grammar import MAX_NAME, QUOTED
from zoo.errors import ZooError

MAX_TRIALS = 10_000
MAX_DEPTH = 20
# A quote opens a value only at its start, so an apostrophe inside a path is an ordinary character.
_PIECE = re.compile(rf"(?:^|(?<=[=,{{]))\s*(?:{QUOTED})|.", re.DOTALL)


def expand(pattern: str) -> list[str]:
    """Every text that the braces allow, each once, with the last braces changing fastest."""
    if len(pattern) > MAX_NAME:
        raise ZooError(f"A pattern may have at most {MAX_NAME:,} characters.")
    return list(dict.fromkeys(text.strip() for text in _alternatives(iter(_PIECE.findall(pattern)), pattern, 0)))


def slots(name: str) -> list[str]:
    """The texts between a name's plus signs. One inside parentheses belongs to a value."""
    found, depth = [""], 0
    for piece in _PIECE.findall(name):
        depth += (piece == "(") - (piece == ")")
        if piece == "+" and not depth:
            found.append("")
        else:
            found[-1] += piece
    return [text.strip() for text in found]


def require_few(count: int) -> None:
    if count > MAX_TRIALS:
        raise ZooError(f"That makes over {MAX_TRIALS:,} trials, which is the limit of one sweep. Narrow it.")


def _alternatives(pieces: Iterator[str], pattern: str, depth: int) -> list[str]:
    """Reads to the brace that closes this depth. A comma inside parentheses separates options, not alternatives."""
    if depth > MAX_DEPTH:
        raise ZooError(f"A pattern's braces may nest at most {MAX_DEPTH} deep.")
    earlier: list[str] = []
    texts, tail, parentheses = [""], "", 0
    for piece in pieces:
        parentheses += (piece == "(") - (piece == ")")
        if piece == "{":
            endings = _alternatives(pieces, pattern, depth + 1)
            require_few(len(earlier) + len(texts) * len(endings))
            texts, tail = [text + tail + ending for text in texts for ending in endings], ""
        elif piece == "}" or (piece == "," and depth and not parentheses):
            if not depth:
                raise ZooError(f"The pattern {pattern!r} closes a brace that it never opened.")
            earlier += [(text + tail).strip() for text in texts]
            if piece == "}":
                return earlier
            texts, tail = [""], ""
        else:
            tail += piece
    if depth:
        raise ZooError(f"The pattern {pattern!r} opens a brace that it never closes.")
    return [text + tail for text in texts]
