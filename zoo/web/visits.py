"""What each browser has asked on the page, kept so that it outlasts a reload."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from zoo.web.turns import Turn, notice

MOST_TURNS = 10
MOST_VISITORS = 100
WELCOME = notice("Upload photos or pick a sample, then ask.", problem=False)
_REFRESH_SECONDS = 0.25


@dataclass
class Visit:
    turns: list[Turn] = field(default_factory=list)
    """The newest comes first."""
    problem: str = ""
    """A notice, as HTML, of what was wrong with the last question or upload."""

    def unanswered(self) -> list[asyncio.Task[str]]:
        return [turn.answering for turn in self.turns if not turn.answering.done()]

    def html(self) -> tuple[str, str]:
        """Return the part that may still change, and the older turns, whose pictures need not be sent again."""
        live = max((place for place, turn in enumerate(self.turns, 1) if not turn.answering.done()), default=0)
        heading = self.problem or ("" if self.turns else WELCOME)
        return heading + "".join(map(Turn.html, self.turns[:live])), "".join(map(Turn.html, self.turns[live:]))

    async def watch(self) -> AsyncIterator[tuple[str, str]]:
        """Yield the HTML whenever it changes, until every turn is answered.

        Gradio shows an event's last value again when the event ends. One that ended with its own turn could
        therefore put "Answering…" back, for good, over a later turn's answers.
        """
        shown = None
        while (html := self.html()) != shown or self.unanswered():
            if html != shown:
                yield (shown := html)
            if waiting := self.unanswered():
                await asyncio.wait(waiting, timeout=_REFRESH_SECONDS, return_when=asyncio.FIRST_COMPLETED)


class Visits:
    """Holds the visits of the last visitors who asked or uploaded something."""

    def __init__(self) -> None:
        self._visits: OrderedDict[str, Visit] = OrderedDict()

    def find(self, visitor: str) -> Visit:
        return self._visits.get(visitor) or Visit()

    def keep(self, visitor: str) -> Visit:
        visit = self._visits[visitor] = self._visits.pop(visitor, Visit())
        if len(self._visits) > MOST_VISITORS:
            self._visits.popitem(last=False)
        return visit
