"""Labels that fit an axis and still show what differs."""

import re
from collections import defaultdict
from collections.abc import Iterable

from zoo.evaluation.plotting import label

_SHORT, _LONGEST = 22, 36
_PIECE = re.compile(r"[^(),/\s]+[(),/\s]*|[(),/\s]+")  # an option, a folder or a word, with the marks after it


def short_labels(texts: Iterable[str], longest: int = _LONGEST) -> dict[str, str]:
    """For the levels of one slot or setting. `stacked(dim=32,glimpses=4)` becomes `stacked(…glimpses=4)`."""
    pieces = {text: _PIECE.findall(text) for text in texts}
    families: dict[str, list[str]] = defaultdict(list)
    for text in pieces:
        families[re.split("[(=]", text)[0]].append(text)
    labels: dict[str, str] = {}
    for family in families.values():
        shared = set.intersection(*({_bare(piece) for piece in pieces[text]} for text in family))
        roomy = len(family) == 1 or max(map(len, family)) <= _SHORT
        labels |= {text: label(text if roomy else _without(shared, pieces[text]), longest) for text in family}
    if len(set(labels.values())) < len(labels):
        return {text: f"{number}: {labels[text]}" for number, text in enumerate(pieces, 1)}
    return {text: labels[text] for text in pieces}


def _without(shared: set[str], pieces: list[str]) -> str:
    kept = [pieces[0], *("…" + ")" * piece.endswith(")") if _bare(piece) in shared else piece for piece in pieces[1:])]
    return re.sub("…+", "…", "".join(kept))


def _bare(piece: str) -> str:
    return piece.rstrip("(),/ ")
