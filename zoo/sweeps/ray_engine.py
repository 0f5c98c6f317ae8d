"""Running tasks on a Ray cluster, which does the scheduling and the retries."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from zoo.errors import ZooError
from zoo.files import as_path
from zoo.storage.ledger import STATE
from zoo.sweeps.tasks import Task, Workload
from zoo.training.cpu_tuning import reuse_memory

RETRIES = 3


class RayEngine:
    def __init__(self, work: Workload, device: str, workers: int | None, address: str) -> None:
        self.ray, self.give_up = require_ray(), work.give_up
        self.pending: dict[Any, Task] = {}
        with ExitStack() as stack:
            stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its news, as of a lost node, among results
            if not self.ray.is_initialized():
                try:
                    self.ray.init(address=address, log_to_driver=False, logging_level="error")
                except (ConnectionError, ValueError, RuntimeError) as error:
                    raise ZooError(f"Cannot join the Ray cluster at {address!r}: {error}") from error
                stack.callback(self.ray.shutdown)
            share = self._share(device, workers)
            # On a GPU each task gets a fresh process: a used one keeps the device's memory, and any CUDA error.
            self.remote = self.ray.remote(max_calls=int("num_gpus" in share), max_retries=RETRIES, **share)(_perform)
            self.work, self.device = self.ray.put(work), device
            self.connection = stack.pop_all()
        # Each photo is encoded once only if all the nodes share one cache.
        self.cache = as_path(os.environ.get("ZOO_CACHE") or work.path / "cache").absolute()

    def map(self, tasks: Sequence[Task]) -> Iterator[Task]:
        """Each task, as it ends."""
        self.pending = {
            self.remote.remote(self.work, task, self.device, Path.cwd(), self.cache): task for task in tasks
        }
        while self.pending:
            (ended,), _ = self.ray.wait(list(self.pending))
            task = self.pending.pop(ended)
            try:
                self.ray.get(ended)
            except self.ray.exceptions.RayTaskError as error:  # `perform` records a trial's own faults
                raise ZooError(f"A Ray worker cannot do this work: {error.cause}") from error
            except self.ray.exceptions.RayError as error:
                lead = str(error).strip().partition("\n")[0]
                self.give_up(task, f"Ray gave it up after {RETRIES} retries: {lead}")
            yield task

    def close(self) -> None:
        with self.connection:
            for reference in self.pending:
                self.ray.cancel(reference, force=True)

    def _share(self, device: str, workers: int | None) -> dict[str, float]:
        """What one trial takes: a GPU, or with none a node; or a part of it, to make room for `workers`."""
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        gpus = sum(node.get("GPU", 0) for node in nodes)
        if gpus and device != "cpu":
            return {"num_gpus": 1 / math.ceil((workers or gpus) / gpus)}
        cores = [node["CPU"] for node in nodes if node.get("CPU")]
        if not cores:
            raise ZooError("The Ray cluster has no node with CPUs yet. Start its workers first.")
        return {"num_cpus": max(1, min(cores) // math.ceil((workers or len(cores)) / len(cores)))}


def require_ray() -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise ZooError("Work on a cluster needs Ray, which is the `ray` extra: pip install ray") from error
    return ray


def _perform(work: Workload, task: Task, device: str, directory: Path, cache: Path) -> None:
    if not (work.path / STATE).exists():
        raise ZooError(f"it does not see {work.path}. Put that folder on a disk that every node shares.")
    with suppress(OSError):  # needed only where a photo or an option has a relative path
        os.chdir(directory)
    os.environ["ZOO_CACHE"] = str(cache)
    reuse_memory()
    work.perform(task, device, quiet=True)
