"""Reading LaTeX that only typesets a plain value."""

import regex

_NUMBER = r"\d+(?:\.\d+)?"
_SPELLINGS = (
    (regex.compile(r"(?<=\d)\\,(?=\d{3}\b)|\\!|\\[,;: ](?=\\%)"), ""),
    (regex.compile(r"\\[,;: ]"), " "),
    (regex.compile(r"\\([%$&#_])"), r"\1"),
    (regex.compile(r"(?<=\d)\{([,.:])\}(?=\d)"), r"\1"),
    (regex.compile(r"\^(?:\\circ|\{\\circ\})|\\degree\b"), "°"),
    # A fraction must stand alone: `2\frac{1}{2}` is not 21/2, nor `\frac{1}{2}x` 1/2x.
    (regex.compile(rf"^(-?)\\[dt]?frac(?|\{{(-?{_NUMBER})\}}\{{({_NUMBER})\}}|(\d)(\d))(?=$| +\w\w)"), r"\1\2/\3"),
)


def without_latex(text: str) -> str:
    """Spell `25\\%` as `25%`, and `\\frac{1}{2}` as `1/2`. A formula that needs LaTeX is returned as it is."""
    if "\\" not in text and "{" not in text:
        return text
    plain = text
    for pattern, spelling in _SPELLINGS:
        plain = pattern.sub(spelling, plain)
    return text if "\\" in plain else " ".join(plain.split())
