"""The local engine's worker process. Jobs come pickled from its own parent, on standard input."""

import os
import pickle
import signal
import threading
import warnings
from queue import SimpleQueue
from typing import Any, BinaryIO

from zoo.progress import show_warning


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # whatever a part prints must reach neither the replies nor the command's JSON
    # On Windows, loading a library such as SciPy hangs while another thread reads standard input. So the jobs
    # move to a descriptor of their own, which covers a plugin's libraries too, and ours are imported first.
    jobs = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends this process
    warnings.showwarning = show_warning
    import scipy.special  # noqa: F401

    from zoo.sweeps.work import perform

    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(jobs, messages), daemon=True).start()
    job, device, quiet = messages.get()
    # After a failure the process is not to be trusted: a CUDA error, for one, spoils it for good.
    while perform(job, messages.get(), device, quiet=quiet):
        replies.write(b"+")
    replies.write(b"-")
    os._exit(0)


def _listen(jobs: BinaryIO, messages: SimpleQueue[Any]) -> None:
    """The input ends when the parent does, however it was killed, and no trial may outlive its command."""
    try:
        while True:
            messages.put(pickle.load(jobs))
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
