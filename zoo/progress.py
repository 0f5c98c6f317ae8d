"""Progress for people. It goes to standard error, so that standard output holds results alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_CONTROL = {code: "\ufffd" for code in [*range(32), *range(127, 160)] if chr(code) not in "\n\t"}
_SHORTEST_GAP, _LONGEST_GAP = 30, 600
"""Seconds between the lines of a log. A job that ends within the first of them prints none."""

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Replace the control codes that a terminal would obey, such as those in a file's name."""
    return text.translate(_CONTROL)


def say(message: str) -> None:
    console.print(printable(message))


def show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    """For `warnings.showwarning` in a command, whose user cares nothing for the line that warned."""
    say(f"warning: {message}")


class Pace:
    """Estimates a job's time left, from the steps taken since this was created."""

    def __init__(self, total: int, done: int = 0) -> None:
        self._total, self._first, self._start = total, done, monotonic()

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start

    def left(self, done: int) -> str:
        """Return words such as ", about 4 min left", or none if the job is short so far, or has ended."""
        if self.elapsed < _SHORTEST_GAP or not self._first < done < self._total:
            return ""
        return f", about {_duration(self.elapsed * (self._total - done) / (done - self._first))} left"


@contextmanager
def progress_bar(label: str, total: int, *, done: int = 0, show: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a job's progress and time left, and yield the function that advances it.

    Terminals and notebooks get a bar. Anything else, such as a log, gets a plain line now and then.
    """
    if show and not (console.is_jupyter or (console.is_terminal and not console.is_dumb_terminal)):
        yield _plain_lines(label, total, done)
        return
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not show) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda steps: bar.advance(task, steps)


def _plain_lines(label: str, total: int, done: int) -> Callable[[int], None]:
    pace, last = Pace(total, done), 0.0

    def advance(steps: int) -> None:
        nonlocal done, last
        done, now = done + steps, pace.elapsed
        gap = min(max(last / 10, _SHORTEST_GAP), _LONGEST_GAP)  # it widens, so that a day's log stays short
        if steps and (now - last >= gap or (last and done >= total)):
            last, ending = now, pace.left(done) if done < total else f", in {_duration(now)}"
            say(f"{label}: {done:,} of {total:,}{ending}")

    return advance


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
