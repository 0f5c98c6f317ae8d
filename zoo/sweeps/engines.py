"""Choosing where tasks run: in this process, in workers on this machine, or on a Ray cluster."""

from dataclasses import dataclass

from zoo.errors import ZooError
from zoo.sweeps.inline_engine import InlineEngine
from zoo.sweeps.local_engine import LocalEngine
from zoo.sweeps.ray_engine import RayEngine
from zoo.sweeps.tasks import Workload

Engine = InlineEngine | LocalEngine | RayEngine


@dataclass(frozen=True)
class Machines:
    """Holds the user's choice of `device`, `workers` and `ray`."""

    device: str
    workers: int | None
    ray: str | None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise ZooError(f"workers must be at least 1, not {self.workers}.")

    def start(self, work: Workload, *, here: bool) -> Engine:
        """Return an engine for the work, which with `here` is the calling process. The caller closes it."""
        if here:
            return InlineEngine(work, self.device)
        if self.ray is None:
            return LocalEngine(work, self.device, self.workers)
        return RayEngine(work, self.device, self.workers, self.ray)
