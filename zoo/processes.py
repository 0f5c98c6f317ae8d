"""The processes of a torchrun or accelerate job, which may be just one."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from zoo.errors import ZooError


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    count: int = 1

    @classmethod
    def launched(cls, *, cpu: bool) -> "Processes":
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        from accelerate import PartialState

        state = PartialState(cpu=cpu)
        return cls(state.process_index, state.num_processes)

    def gather(self, items: list[Any]) -> list[Any]:
        """Return the items of all the processes, to each of them."""
        if self.count == 1:
            return items
        from accelerate.utils import gather_object

        return list(gather_object(items))

    @contextmanager
    def led(self, context: AbstractContextManager[Any]) -> Iterator[None]:
        """Enter a context, such as a claim on a folder, in the first process alone. All hear of a refusal."""
        with ExitStack() as stack:
            refusals = []
            try:
                if self.rank == 0:
                    stack.enter_context(context)
            except ZooError as error:
                refusals.append(error)
            for refusal in self.gather(refusals):
                raise refusal
            yield
