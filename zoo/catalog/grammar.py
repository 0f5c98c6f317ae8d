"""The grammar of names, as text. It knows no registry.

name = recipe | slot "+" part "+" slot "+" slot
slot = part { "&" part }
part = [ plugin ":" ] word [ "(" key "=" value { "," key "=" value } ")" ]
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from zoo.catalog.entry import WORD
from zoo.errors import ZooError

MAX_NAME = 10_000
_HEAD = re.compile(rf"\s*(?:({WORD})\s*:\s*)?({WORD})\s*", re.IGNORECASE | re.ASCII)
_KEY = re.compile(r"\s*(\w+)\s*=\s*")
# A quote inside a quoted value is doubled, which leaves a Windows path's backslashes alone.
QUOTED = r""""(?:[^"]|"")*"|'(?:[^']|'')*'"""
_VALUE = re.compile(rf"""({QUOTED})\s*|([^,()"'\s][^,()]*)""")
_PLAIN = re.compile(r"[\w./:\\~@-]+")


@dataclass(frozen=True)
class Term:
    """One part as it was typed. Its values are still text: the part's spec converts them."""

    word: str
    options: Mapping[str, Any] = field(default_factory=dict)
    towers: "tuple[Term, ...]" = ()
    """The terms that & joins into this one, which then has no options of its own."""

    @classmethod
    def joining(cls, terms: "list[Term]") -> "Term":
        """Return one term for these, or the only one."""
        return cls("&".join(each.word for each in terms), towers=tuple(terms)) if terms[1:] else terms[0]

    @property
    def members(self) -> "tuple[Term, ...]":
        """Its towers, or else itself."""
        return self.towers or (self,)

    def mapped(self, change: "Callable[[Term], Term]") -> "Term":
        """Return it with `change` applied to each member."""
        return Term.joining(list(map(change, self.members)))

    def __str__(self) -> str:
        if self.towers:
            return "&".join(map(str, self.towers))
        options = ",".join(f"{key}={_spell(value)}" for key, value in sorted(self.options.items()))
        return f"{self.word}({options})" if options else self.word


def parse(name: str) -> list[Term]:
    """The terms between a name's plus signs."""
    if len(name) > MAX_NAME:
        raise ZooError(f"A name may have at most {MAX_NAME:,} characters.")
    reader = _Reader(name)
    terms = [reader.slot()]
    while reader.take("+"):
        terms.append(reader.slot())
    if name[reader.place :].strip():
        reader.fail("'+' or the end")
    return terms


class _Reader:
    def __init__(self, name: str) -> None:
        self.name, self.place = name, 0

    def slot(self) -> Term:
        terms = [self.term()]
        while self.take("&"):
            terms.append(self.term())
        return Term.joining(terms)

    def term(self) -> Term:
        plugin, word = self.expect(_HEAD, "a part's name").groups()
        options: dict[str, str] = {}
        if self.take("(") and not self.take(")"):
            while not options or self.take(","):
                key = self.expect(_KEY, "an option, as key=value")[1].lower()
                if key in options:
                    raise ZooError(f"The option {key!r} is given twice in {self.name!r}.")
                quoted, plain = self.expect(_VALUE, f"a value for {key!r}").groups()
                options[key] = quoted[1:-1].replace(quoted[0] * 2, quoted[0]) if quoted else plain.strip()
            if not self.take(")"):
                self.fail("',' or ')'")
        return Term(f"{plugin}:{word}".lower() if plugin else word.lower(), options)

    def take(self, mark: str) -> bool:
        rest = self.name[self.place :].lstrip()
        if rest.startswith(mark):
            self.place = len(self.name) - len(rest) + 1
        return rest.startswith(mark)

    def expect(self, pattern: re.Pattern[str], wanted: str) -> re.Match[str]:
        match = pattern.match(self.name, self.place)
        if match is None:
            self.fail(wanted)
        self.place = match.end()
        return match

    def fail(self, wanted: str) -> NoReturn:
        rest = self.name[self.place :].strip()
        raise ZooError(f"Cannot read the name {self.name!r}: expected {wanted} at {rest or 'the end'!r}.")


def _spell(value: Any) -> str:
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    text = str(value)
    return text if _PLAIN.fullmatch(text) else '"' + text.replace('"', '""') + '"'
