"""Running tasks in the calling process, which alone can see what `@zoo.register` added."""

from collections.abc import Iterator, Sequence

from zoo.network.devices import pick_device
from zoo.sweeps.tasks import Task, Workload


class InlineEngine:
    """Runs one task at a time. An exception fails only its trial, but a crash of the process ends the sweep."""

    def __init__(self, work: Workload, device: str) -> None:
        self.work, self.device = work, str(pick_device(device))

    def map(self, tasks: Sequence[Task]) -> Iterator[Task]:
        """Yield each task as it ends."""
        for task in tasks:
            self.work.perform(task, self.device, quiet=False)
            yield task

    def close(self) -> None:
        """Do nothing, since there is no worker to end."""
