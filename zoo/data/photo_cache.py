"""What has been worked out about photos, kept between processes under hashes of their content."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from zoo.files import cache_folder

FORMAT = 1
"""Raise it whenever a sketch or a comparison changes."""
_UNSAVED = 1000


def cache_file() -> Path:
    return cache_folder() / f"photos-{FORMAT}.sqlite"


class PhotoCache:
    """A table of bytes by key. One that cannot be read or written only costs time."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unsaved: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        with _tolerating_failure():
            for (value,) in self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchall():
                return bytes(value)
        return self._unsaved.get(key)

    def put(self, key: str, value: bytes) -> None:
        self._unsaved[key] = value
        if len(self._unsaved) >= _UNSAVED:
            self.save()

    def get_or_compute(self, key: str, compute: Callable[[], bytes]) -> bytes:
        if (value := self.get(key)) is None:
            self.put(key, value := compute())
        return value

    def save(self) -> None:
        """Write in one short transaction, so that other processes hardly wait."""
        if self._unsaved:
            with _tolerating_failure(), self._database:
                self._database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", self._unsaved.items())
            self._unsaved.clear()


@contextmanager
def photo_cache() -> Iterator[PhotoCache]:
    with closing(_connect()) as database:
        cache = PhotoCache(database)
        try:
            yield cache
        finally:
            cache.save()


def _connect() -> sqlite3.Connection:
    with _tolerating_failure():
        cache_folder().mkdir(parents=True, exist_ok=True)
        return _with_table(sqlite3.connect(cache_file()))
    return _with_table(sqlite3.connect(":memory:"))


def _with_table(database: sqlite3.Connection) -> sqlite3.Connection:
    database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID")
    return database


@contextmanager
def _tolerating_failure() -> Iterator[None]:
    with suppress(OSError, sqlite3.OperationalError):  # read-only, full, locked or cleared
        try:
            yield
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:  # damaged, so the next job starts another
            cache_file().unlink()
