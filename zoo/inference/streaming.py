"""Handing on an answer piece by piece, as it is written."""

import re
from collections.abc import Callable

_UNSETTLED = re.compile(r"\s*[\x21-\u024f]*\ufffd*$")
"""What a later token may still change: a character that is half decoded, or a Latin word with the space before it."""


class Stream:
    """Calls `on_text` with pieces that add up to the answer's text."""

    def __init__(self, on_text: Callable[[str], object]) -> None:
        self.on_text, self.sent = on_text, ""

    def watch(self, text: str) -> None:
        """Send what is settled of the text so far."""
        unsettled = _UNSETTLED.search(text, len(self.sent))
        self.send(text[: unsettled.start()] if unsettled else text)

    def send(self, text: str) -> None:
        """Send what `text` has beyond the pieces so far."""
        if len(text) > len(self.sent) and text.startswith(self.sent):
            piece, self.sent = text[len(self.sent) :], text
            self.on_text(piece)
