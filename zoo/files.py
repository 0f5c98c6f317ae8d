"""Writing files and folders whole or not at all, and the versioned JSON files that the zoo stores."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from zoo.errors import ZooError

PathLike = str | os.PathLike[str]

STATE = ".zoo"
"""Within a folder that `updating` writes: its lock, the ledger of the files written, and any update under way."""
_LOCK, _LEDGER, _DRAFT, _COMMITTED = (Path(STATE, name) for name in ("lock", "files.json", "draft", "committed"))


def as_path(name: PathLike) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves a name such as `~draft.jpg` as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def cache_folder() -> Path:
    return as_path(os.environ.get("ZOO_CACHE") or user_cache_path("vqa-zoo"))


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
    except (OSError, ValueError, RecursionError) as error:
        raise ZooError(f"Cannot read {path}: {type(error).__name__}: {error}") from error
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise ZooError(f"Cannot read {path}: it is damaged, or vqa-zoo did not write it.")
    if record["format"] > version:
        raise ZooError(
            f"{path} has format {record['format']}, and this vqa-zoo reads up to {version}. Upgrade vqa-zoo."
        )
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


@contextmanager
def updating(
    folder: Path,
    *,
    kind: str = "report",
    editable: Collection[str] = (),
    unlisted: Callable[[list[str]], Iterable[str]] = lambda names: (),
) -> Iterator[Path]:
    """Yield an empty draft folder. If the block succeeds, its files replace those of the last update in `folder`.

    The folder itself is never renamed, so it may be the working folder or a mount point. One rename commits the
    draft. From then until its files are all in place, readers get the draft from `current`.

    Args:
        kind: What the files are. A folder holds one kind, so that a report cannot replace a model.
        editable: Files that are left alone once the user has changed them. Any other file in the way is an error.
        unlisted: For a folder that is older than ledgers: given the draft's names, those that the zoo wrote there.
    """
    draft = folder / _DRAFT
    try:
        (folder / STATE).mkdir(parents=True, exist_ok=True)
        with _lock(folder):
            if (folder / _LEDGER).exists() and (other := _read_ledger(folder).kind) != kind:
                raise ZooError(f"{folder} holds a {other}, which would be lost. Choose another folder.")
            _install(folder, editable)  # what a killed process committed
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                yield draft
                _commit(folder, kind, editable, unlisted)
                _install(folder, editable)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise ZooError(f"Cannot write {folder}: {error.strerror or error}.") from error


def current(folder: Path) -> Path:
    """Where the files of the folder's last update are all together."""
    return folder / _COMMITTED if os.path.isdir(folder / _COMMITTED) else folder  # noqa: PTH112 - for any name


@contextmanager
def reading(folder: Path) -> Iterator[Path]:
    """Yield `current`, with updates held off. It creates nothing, so the folder may be read-only."""
    if folder.parts[-2:] == _COMMITTED.parts:
        folder = folder.parents[1]
    lock = folder / _LOCK  # a symbolic link in the hub's cache, if it was uploaded with the model
    with _lock(folder) if os.access(lock, os.W_OK) and not lock.is_symlink() else nullcontext():
        yield current(folder)


def _lock(folder: Path) -> AbstractContextManager[Any]:
    from filelock import FileLock  # it imports asyncio, which `zoo list` should not wait for

    return FileLock(folder / _LOCK)


def _commit(folder: Path, kind: str, editable: Collection[str], unlisted: Callable[[list[str]], Iterable[str]]) -> None:
    draft = folder / _DRAFT
    if not (folder / _LEDGER).exists():
        _write_ledger(folder, kind, [name for name in unlisted(_names(draft)) if (folder / name).is_file()], editable)
    own = {*_read_ledger(folder).files, *editable}
    for item in draft.rglob("*"):
        name = item.relative_to(draft).as_posix()
        if os.path.lexists(folder / name) and not ((folder / name).is_dir() if item.is_dir() else name in own):
            raise ZooError(f"{folder / name} was not written by vqa-zoo, and would be lost. Move it first.")
    draft.rename(folder / _COMMITTED)


def _install(folder: Path, editable: Collection[str]) -> None:
    """It can be repeated from any point."""
    source = folder / _COMMITTED
    if not source.is_dir():
        return
    (kind, ledger), names, spare = _read_ledger(folder), _names(source), folder / STATE / "spare"

    def edited(name: str) -> bool:
        if name not in editable or not os.path.lexists(folder / name):
            return False
        ours = ledger.get(name), file_digest(source / name) if name in names else None
        return not (folder / name).is_file() or file_digest(folder / name) not in ours

    for inner in filter(Path.is_dir, source.rglob("*")):
        (folder / inner.relative_to(source)).mkdir(parents=True, exist_ok=True)
    written = [name for name in names if not edited(name)]
    for name in written:
        spare.unlink(missing_ok=True)
        link(source / name, spare)
        spare.replace(folder / name)
    spare.unlink(missing_ok=True)  # renaming leaves it, where the target was the same file already
    for name in ledger.keys() - names:
        # The ledger may have come with a download, so it is not trusted to point inside the folder.
        if (folder / name).parent.resolve().is_relative_to(folder.resolve()) and not edited(name):
            (folder / name).unlink(missing_ok=True)
    _write_ledger(folder, kind, written, editable)
    source.rename(folder / _DRAFT)


def _names(folder: Path) -> list[str]:
    return sorted(item.relative_to(folder).as_posix() for item in folder.rglob("*") if item.is_file())


class _Ledger(NamedTuple):
    kind: str
    files: dict[str, str | None]
    """With a digest for those that the user may edit."""


def _read_ledger(folder: Path) -> _Ledger:
    record = read_record(folder / _LEDGER, 1)
    if not isinstance(record.get("files"), dict) or "kind" not in record:
        raise ZooError(f"{folder / _LEDGER} is damaged. Delete it.")
    return _Ledger(record["kind"], record["files"])


def _write_ledger(folder: Path, kind: str, names: Iterable[str], editable: Collection[str]) -> None:
    files = {name: file_digest(folder / name) if name in editable else None for name in names}
    write_record(folder / _LEDGER, 1, {"kind": kind, "files": files})
