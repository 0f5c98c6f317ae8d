"""The one rule for which files in a folder are the zoo's, and replacing those all at once or not at all.

A file is the zoo's if the ledger lists it, and it is unchanged since. No other file is ever replaced or deleted.
"""

import os
import shutil
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import zoo.migrations as migrations
from zoo.errors import ZooError, ZooWarning
from zoo.files import file_digest, link, read_record, write_record, writing

STATE = ".zoo"
"""Within a folder: its locks, its ledger, and any update under way."""
_COMMITTED = Path(STATE, "committed")
_LARGEST_CHECKED = 2**24
"""Larger files are weights, which nobody edits, and which would take long to hash."""


class Ledger:
    """Lists the files that one kind of job has written in a folder.

    Args:
        record: The job's record, which is always the zoo's.
        editable: Files for people. One that was edited is kept with a warning, where any other stops the update.
    """

    def __init__(self, folder: Path, state: Path, kind: str, record: str, editable: Collection[str]) -> None:
        self.folder, self.state, self.kind, self.record, self.editable = folder, state, kind, record, editable
        self.path, self._draft, self._committed = state / "files.json", state / "draft", state / "committed"

    def lock(self) -> AbstractContextManager[Any]:
        return _lock(self.state)

    def owner(self) -> str | None:
        """Return the kind of job whose files are here or on their way."""
        kind, files = self._read()
        return kind if self._committed.is_dir() or any(os.path.lexists(self.folder / name) for name in files) else None

    def write(self, names: Iterable[str]) -> None:
        sizes = {name: (self.folder / name).stat().st_size for name in names}
        files = {name: file_digest(self.folder / name) if sizes[name] < _LARGEST_CHECKED else None for name in sizes}
        write_record(self.path, {"kind": self.kind, "files": files})

    def require_free(self, names: Iterable[str], adopts: Callable[[Path], bool]) -> None:
        """Refuse if writing these would lose a file. `adopts` knows the zoo's files in a folder without a ledger."""
        files = self._read()[1]
        for name in names:
            path = self.folder / name
            if os.path.lexists(path) and not (self._is_own(name, files) if self.path.exists() else adopts(path)):
                raise ZooError(
                    f"{path} was not written by vqa-zoo, or was edited since, and would be lost. "
                    "Move it, or choose another place for the result."
                )

    @contextmanager
    def updating(self, adopts: Callable[[Path], bool], earlier: Iterable[str]) -> Iterator[Path]:
        """Yield an empty draft folder. If the block succeeds, its files replace those of the last update.

        The folder itself is never renamed, so it may be the working folder or a mount point. One rename commits the
        draft. From then until its files are all in place, readers get the draft from `current`.
        """
        with writing(self.folder), self.lock():
            self.recover()
            self._draft.mkdir()
            try:
                yield self._draft
                names = [name for name in _names(self._draft) if name not in self.editable]
                self.require_free(names, adopts)
                if not self.path.exists():
                    found = (self.folder / name for name in {*names, *earlier}.difference(self.editable))
                    self.write(
                        each.relative_to(self.folder).as_posix() for each in found if each.is_file() and adopts(each)
                    )
                elif not self.owner():
                    self.write([])
                self._draft.rename(self._committed)
                self._install()
            finally:
                shutil.rmtree(self._draft, ignore_errors=True)

    def recover(self) -> None:
        """Finish what a killed process had committed, and drop what it had not. The caller holds the lock."""
        if self._committed.is_dir():
            self._install()
        shutil.rmtree(self._draft, ignore_errors=True)
        for leftover in self.state.glob(".partial-*"):
            leftover.unlink()

    def _install(self) -> None:
        """Move the committed files into place. It is safe to run again after a crash."""
        files, names, spare, written = self._read()[1], _names(self._committed), self.state / "spare", []
        for inner in filter(Path.is_dir, self._committed.rglob("*")):
            (self.folder / inner.relative_to(self._committed)).mkdir(parents=True, exist_ok=True)
        for name in sorted(names, key=lambda name: name == self.record):
            source, target = self._committed / name, self.folder / name
            if name in self.editable and os.path.lexists(target) and not self._is_own(name, files):  # noqa: SIM102
                if not (target.is_file() and file_digest(target) == file_digest(source)):
                    message = f"{target} was edited, so it is left as it is. Delete it to get the current one."
                    warnings.warn(message, ZooWarning, stacklevel=2)
                    continue
            spare.unlink(missing_ok=True)
            link(source, spare)
            spare.replace(target)
            written.append(name)
        spare.unlink(missing_ok=True)  # renaming leaves it, where the target was the same file already
        for name in files.keys() - names:
            # The ledger may have come with a download, so it is not trusted to point inside the folder.
            path = self.folder / name
            if path.parent.resolve().is_relative_to(self.folder.resolve()) and self._is_own(name, files):
                path.unlink()
        self.write(written)
        self._committed.rename(self._draft)

    def _is_own(self, name: str, files: dict[str, str | None]) -> bool:
        path = self.folder / name
        listed = name in files and path.is_file() and (files[name] is None or files[name] == file_digest(path))
        return listed or name == self.record

    def _read(self) -> tuple[str | None, dict[str, str | None]]:
        if not os.path.lexists(self.path):
            return None, {}
        record = read_record(self.path)
        if not isinstance(record.get("files"), dict) or "kind" not in record:
            raise ZooError(f"{self.path} is damaged. Delete it.")
        return migrations.ledger_kind(record["kind"]), record["files"]


def current(folder: Path) -> Path:
    """Return where the files of the folder's last update are all together."""
    return folder / _COMMITTED if os.path.isdir(folder / _COMMITTED) else folder  # noqa: PTH112 - for any name


def settled(folder: Path) -> Path:
    """Return the folder that a path from `current` belongs to."""
    return folder.parents[1] if folder.parts[-2:] == _COMMITTED.parts else folder


@contextmanager
def reading(folder: Path) -> Iterator[Path]:
    """Yield `current`, with updates held off. It creates nothing, so the folder may be read-only."""
    folder = settled(folder)
    lock = folder / STATE / "lock"  # a symbolic link in the hub's cache, if it was uploaded with the model
    with _lock(lock.parent) if os.access(lock, os.W_OK) and not lock.is_symlink() else nullcontext():
        yield current(folder)


def _lock(state: Path) -> AbstractContextManager[Any]:
    from filelock import FileLock  # it imports asyncio, which `zoo list` should not wait for

    return FileLock(state / "lock")


def _names(folder: Path) -> list[str]:
    return sorted(item.relative_to(folder).as_posix() for item in folder.rglob("*") if item.is_file())
