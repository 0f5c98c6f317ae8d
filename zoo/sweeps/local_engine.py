"""Running tasks on this machine, each worker a process of its own so that a crash takes only its trial."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue
from typing import Any

import psutil
import torch
from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from zoo.network.devices import pick_device
from zoo.progress import show_warning
from zoo.sweeps.tasks import Task, Workload
from zoo.training.cpu_tuning import reuse_memory

_own: dict[str, Any] = {}
"""In a worker: what all its tasks share."""


class LocalEngine:
    def __init__(self, work: Workload, device: str, workers: int | None) -> None:
        chosen = pick_device(device)
        every_gpu = chosen.type == "cuda" and device in ("auto", "cuda")
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if every_gpu else [str(chosen)]
        self.work, self.count, self.closed = work, workers or len(devices), False
        self.devices = [devices[place % len(devices)] for place in range(self.count)]
        self.threads, self.idle = ThreadPoolExecutor(self.count), SimpleQueue[int]()
        self.workers: dict[int, Any] = {}
        for place in range(self.count):
            self.idle.put(place)

    def map(self, tasks: Sequence[Task]) -> Iterator[Task]:
        """Yield each task as it ends."""
        for future in as_completed([self.threads.submit(self._perform, task) for task in tasks]):
            yield future.result()

    def close(self) -> None:
        self.closed = True
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self.workers.values()):
            worker.shutdown(kill_workers=True)
        self.threads.shutdown()

    def _perform(self, task: Task) -> Task:
        place = self.idle.get()
        try:
            # One death may be the machine's doing, and the trial goes on from its checkpoint. Two are the trial's.
            if self._death(task, place) and (death := self._death(task, place)):
                self.work.give_up(task, death)
        finally:
            self.idle.put(place)
        return task

    def _death(self, task: Task, place: int) -> str | None:
        """Perform the task, and say how its process died if it did."""
        if self.closed:
            return None
        if place not in self.workers:
            env = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // self.count))}
            # loky takes a worker that grows by one model's size for a leak, and would restart it with a warning.
            env["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(psutil.virtual_memory().total)
            arguments = self.work, self.devices[place], self.count > 1, os.getpid()
            self.workers[place] = ProcessPoolExecutor(1, initializer=_start, initargs=arguments, env=env)
        try:
            # After a failure the process is not to be trusted: a CUDA error, for one, spoils it for good.
            if not self.workers[place].submit(_run, task).result():
                self.workers.pop(place).shutdown(kill_workers=True)
        except TerminatedWorkerError as error:
            del self.workers[place]
            cause = str(error).partition("workers are {")[2].partition("}")[0]
            hint = " The system does that when memory runs out: lower batch_size, and in training raise accumulate."
            return f"Its process was ended twice, by {cause or 'a crash'}.{hint * ('SIGKILL' in cause)}"
        return None


def _start(work: Workload, device: str, quiet: bool, parent: int) -> None:
    def follow_parent() -> None:  # no trial may outlive its command, however that was killed
        while psutil.Process().ppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    os.dup2(2, 1)  # whatever a part prints must not reach the command's JSON
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends this process
    warnings.showwarning = show_warning
    _own.update(work=work, device=device, quiet=quiet)
    reuse_memory()


def _run(task: Task) -> bool:
    return bool(_own["work"].perform(task, _own["device"], quiet=_own["quiet"]))
