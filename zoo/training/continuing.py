"""Offering to train a finished run further, when only its length was changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from zoo.errors import FinishedRunError, OtherJobError
from zoo.storage.job import Job
from zoo.training.settings import Settings

_LENGTHS = {"epochs": "epoch", "max_steps": "step"}
"""Each setting, and the key of a history's line that counts the same."""


@contextmanager
def offering_more(job: Job, settings: Settings, out: Path) -> Iterator[None]:
    """Add the way on to a refusal. The run's schedule has ended, so its model starts a new run beside `out`."""
    try:
        yield
    except OtherJobError as error:
        result = (job.read() or {}).get("result")
        if not result or not error.changed or not error.changed <= _LENGTHS.keys():
            raise
        kept = [line for line in result["history"] if line["epoch"] == result["best_epoch"]][-1]
        done = {"epoch": kept["epoch"], "step": result.get("best_step", kept["step"])}
        # A length that the run has already reached is taken to mean that many more.
        more = {
            name: wanted - done[unit] if wanted > done[unit] else wanted
            for name, unit in _LENGTHS.items()
            if (wanted := getattr(settings, name))
        }
        home = out.resolve() if out.name in ("", "..") else out
        names = (home.with_name(f"{home.name}-more{number}") for number in chain([""], count(2)))
        doubt = str(error).removesuffix(" Choose another place.")
        raise FinishedRunError(doubt, job.folder, next(n for n in names if not os.path.lexists(n)), more) from error
