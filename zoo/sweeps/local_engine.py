"""Running tasks on this machine, each worker a process of its own so that a crash takes only its trial."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from queue import SimpleQueue

import torch

from zoo.network.devices import pick_device
from zoo.sweeps.work import Job, Task, record_failure


class LocalEngine:
    def __init__(self, job: Job, device: str, workers: int | None) -> None:
        chosen = pick_device(device)
        every_gpu = chosen.type == "cuda" and device in ("auto", "cuda")
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if every_gpu else [str(chosen)]
        count = workers or len(devices)
        self.workers = [_Worker(job, devices[place % len(devices)], count) for place in range(count)]
        self.idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self.workers:
            self.idle.put(worker)
        self.pool = ThreadPoolExecutor(count)

    def map(self, tasks: Sequence[Task]) -> Iterator[Task]:
        """Each task, as it ends."""
        for future in as_completed([self.pool.submit(self._perform, task) for task in tasks]):
            yield future.result()

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)
        for worker in self.workers:
            worker.retire()
        self.pool.shutdown()

    def _perform(self, task: Task) -> Task:
        worker = self.idle.get()
        try:
            worker.perform(task)
        finally:
            self.idle.put(worker)
        return task


class _Worker:
    def __init__(self, job: Job, device: str, among: int) -> None:
        self.job, self.device, self.among = job, device, among
        self.process: subprocess.Popen[bytes] | None = None
        self.retired = False

    def perform(self, task: Task) -> None:
        # One death may be the machine's doing, and the trial goes on from its checkpoint. Two are the trial's.
        for last_chance in (False, True):
            status = self._attempt(task)
            if status is None or self.retired:
                return
            if last_chance:
                record_failure(self.job.folder, task, _death(status))

    def retire(self) -> None:
        self.retired = True
        if process := self.process:
            process.kill()
            process.wait()

    def _attempt(self, task: Task) -> int | None:
        """The process's exit status if it died."""
        messages: list[object] = [task]
        if self.process is None:
            self.process = self._start()
            messages.insert(0, (self.job, self.device, self.among > 1))
        process = self.process
        assert process.stdin and process.stdout
        if self.retired:  # while it was starting
            process.kill()
        with suppress(OSError):  # a closed pipe: the missing reply tells of it
            for message in messages:
                pickle.dump(message, process.stdin)
            process.stdin.flush()
        reply = process.stdout.read(1)
        if reply == b"+":
            return None
        self.process, status = None, process.wait()
        process.communicate()
        return None if reply else status

    def _start(self) -> subprocess.Popen[bytes]:
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        if self.among > 1:
            environment.setdefault("OMP_NUM_THREADS", str(max(1, torch.get_num_threads() // self.among)))
        # Not multiprocessing, which would run the user's script again in each worker.
        command = [sys.executable, "-P", "-m", "zoo.sweeps.worker"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _death(status: int) -> str:
    if status >= 0:
        return f"Its process ended twice, with exit status {status}."
    hint = " The system does that when memory runs out: lower batch_size, and raise accumulate." * (status == -9)
    return f"Its process was ended twice, by {signal.Signals(-status).name}.{hint}"
