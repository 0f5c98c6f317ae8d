"""The local engine's worker process. Jobs come pickled from its own parent, on standard input."""

import os
import pickle
import signal
import sys
import threading
import warnings
from queue import SimpleQueue
from typing import Any

from zoo.progress import show_warning


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # whatever a part prints must reach neither the replies nor the command's JSON
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends this process
    warnings.showwarning = show_warning
    from zoo.sweeps.work import perform

    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    job, device, quiet = messages.get()
    # After a failure the process is not to be trusted: a CUDA error, for one, spoils it for good.
    while perform(job, messages.get(), device, quiet=quiet):
        replies.write(b"+")
    replies.write(b"-")
    os._exit(0)


def _listen(messages: SimpleQueue[Any]) -> None:
    """The input ends when the parent does, however it was killed, and no trial may outlive its command."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
