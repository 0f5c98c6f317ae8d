"""Progress for people. It goes to standard error, so that standard output holds results alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_CONTROL = {code: "\ufffd" for code in [*range(32), *range(127, 160)] if chr(code) not in "\n\t"}

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Replace the control codes that a terminal would obey, such as those in a file's name."""
    return text.translate(_CONTROL)


def say(message: str) -> None:
    console.print(printable(message))


def show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    """For `warnings.showwarning` in a command, whose user cares nothing for the line that warned."""
    say(f"warning: {message}")


@contextmanager
def progress_bar(label: str, total: int, *, done: int = 0, show: bool = True) -> Iterator[Callable[[int], None]]:
    """A bar with the time left, on terminals and in notebooks. Yields the function that advances it."""
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    visible = show and (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=not visible) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda steps: bar.advance(task, steps)
