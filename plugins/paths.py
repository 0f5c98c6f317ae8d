"""The paths that options name."""

import os
from pathlib import Path


def local_path(name: str) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves a name such as `~draft.tsv` as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111
