"""Writes that happen whole or not at all, and the versioned JSON files that the zoo stores."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.errors import ZooError

PathLike = str | os.PathLike[str]


def as_path(name: PathLike) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves a name such as `~draft.jpg` as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` if the block succeeds."""
    draft = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ZooError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_record(path: Path, version: int, fields: Mapping[str, Any]) -> None:
    """Store `fields` as JSON, under a format version."""
    write_text(path, json.dumps({"format": version, **fields}, indent=2) + "\n")


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Read what `write_record` stored, refusing a format newer than `version`."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        newer = record["format"] > version
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ZooError(f"Cannot read {path}: {type(error).__name__}: {error}") from error
    if newer:
        raise ZooError(
            f"{path} has format {record['format']}, and this vqa-zoo reads up to {version}. Upgrade vqa-zoo."
        )
    return record
