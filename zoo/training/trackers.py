"""Sending a run's figures to accelerate's trackers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.tracking import get_available_trackers

from zoo.errors import ZooError
from zoo.training.settings import Settings

Log = Callable[[Mapping[str, Any], int], None]
"""Takes figures by name, and their step."""


def require_trackers(settings: Settings) -> None:
    if missing := set(settings.trackers) - {str(each) for each in get_available_trackers()}:
        raise ZooError(
            f"These trackers are not installed, or accelerate has none so called: {', '.join(missing)}. "
            "TensorBoard comes with the `tensorboard` extra."
        )


@contextmanager
def tracking(settings: Settings, name: str, out: Path) -> Iterator[Log]:
    """An `Accelerator` fixes its options for the whole process, so none is made unless there are trackers."""
    if not settings.trackers:
        yield lambda figures, step: None
        return
    accelerator = Accelerator(log_with=list(settings.trackers), project_dir=out)
    accelerator.init_trackers(out.resolve().name, {"model": name, "seed": settings.seed})
    try:
        yield accelerator.log
    finally:
        for tracker in accelerator.trackers:
            tracker.finish()
