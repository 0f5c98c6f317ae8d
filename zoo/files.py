"""Writing files whole or not at all, and the versioned JSON files that the zoo stores."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from zoo.errors import WriteError, ZooError

PathLike = str | os.PathLike[str]

FORMAT = 2
"""Of all that the zoo stores. Raise it when an older release could not read that, and extend `migrations`."""


def as_path(name: PathLike) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves a name such as `~draft.jpg` as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def cache_folder() -> Path:
    return as_path(os.environ.get("ZOO_CACHE") or user_cache_path("vqa-zoo"))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure of the block as one to write `path`."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` if the block succeeds."""
    draft = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_record(path: Path, fields: Mapping[str, Any]) -> None:
    """Store `fields` as JSON, under the format's version."""
    write_text(
        path,
        json.dumps({"format": FORMAT} | {key: value for key, value in fields.items() if key != "format"}, indent=2)
        + "\n",
    )


def read_record(path: Path) -> dict[str, Any]:
    """Read what `write_record` stored, refusing a newer format."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ZooError(f"Cannot read {path}: {type(error).__name__}: {error}") from error
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise ZooError(f"Cannot read {path}: it is damaged, or vqa-zoo did not write it.")
    if record["format"] > FORMAT:
        raise ZooError(f"{path} has format {record['format']}, and this vqa-zoo reads up to {FORMAT}. Upgrade vqa-zoo.")
    return record


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def link(source: Path, target: Path) -> None:
    """A second name for the file, which takes no room; or a copy, on FAT and on buckets, which have no hard links."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def visible(folder: Path) -> set[str]:
    """The names in a folder, if there is one, apart from those that tools and file systems leave in an empty one."""
    try:
        names = [item.name for item in folder.iterdir()] if folder.is_dir() else []
    except OSError as error:
        raise ZooError(f"Cannot use {folder}: {error.strerror or error}.") from error
    return {name for name in names if not name.startswith(".")} - {"lost+found"}
