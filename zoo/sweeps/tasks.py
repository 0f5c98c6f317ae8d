"""What an engine runs, whether for a sweep or a benchmark, and how a task's failure is put on record."""

import errno
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from zoo.errors import WriteError, ZooError

_REDIRECTING = threading.RLock()
"""Two threads that redirected at once would leave the process with the other's closed log as its standard error."""


@dataclass(frozen=True, kw_only=True)
class Task:
    ids: tuple[str, ...]
    """One trial to train, all the trials of a combination to rehearse, or one model to benchmark."""
    rehearsal: bool = False
    wait: bool = False
    """Whether to wait for a trial that another command holds, rather than pass it by."""


class Workload(Protocol):
    """What all the tasks of one command share. An engine sends it to each worker once."""

    @property
    def path(self) -> Path:
        """The job's folder, which every worker must see."""

    def perform(self, task: Task, device: str, *, quiet: bool) -> bool:
        """Do a task and record its outcome. Return whether the process is fit for another."""

    def give_up(self, task: Task, cause: str) -> None:
        """Record the failure of a task whose process died."""


@contextmanager
def logging_to(path: Path, *, quiet: bool) -> Iterator[None]:
    """Send a traceback to the log at `path`; and if `quiet`, all that the block prints."""
    path.parent.mkdir(exist_ok=True)
    with path.open("a", encoding="utf-8", errors="replace", buffering=1) as log, ExitStack() as stack:
        if quiet:
            stack.enter_context(_REDIRECTING)
            stack.enter_context(redirect_stderr(log))
            stack.enter_context(redirect_stdout(log))
        try:
            yield
        except (Exception, SystemExit):
            traceback.print_exc(file=log)
            raise


def cause_of(error: BaseException) -> str:
    """Say why a task failed. A failed write is raised again, since it is no fault of the task's."""
    if isinstance(error, WriteError):
        raise error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise WriteError(f"Cannot write {error.filename or 'a file'}: {error.strerror}.") from error
    return str(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {error}"[:2000]
