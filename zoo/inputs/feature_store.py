"""Where one encoder's entries are kept: a file for each photo, and bounded memory for what the disk cannot take."""

import io
import math
import os
import shutil
import warnings
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cachetools import LRUCache
from filelock import FileLock
from rich.filesize import decimal

from zoo.errors import WriteError, ZooError, ZooWarning
from zoo.files import replacing
from zoo.inputs.cache_directory import RECORD, cache_limit, cache_root, contents, encoder_of, make_room
from zoo.inputs.fingerprint import Fingerprint
from zoo.progress import say

SPARE_BYTES = 2**30


class MemoryStore:
    """The entries that were used last, within `budget` bytes."""

    def __init__(self, budget: int) -> None:
        self.entries: LRUCache[str, bytes] = LRUCache(budget, getsizeof=len)

    def __contains__(self, digest: str) -> bool:
        return digest in self.entries

    def get(self, digest: str) -> bytes | None:
        return self.entries.get(digest)

    def size(self, digest: str) -> int:
        return len(self.entries.get(digest, b""))

    def put(self, entries: Mapping[str, bytes]) -> None:
        self.entries.update({digest: each for digest, each in entries.items() if len(each) <= self.entries.maxsize})

    def begin(self, digests: Collection[str]) -> None:
        """Take note of all the photos that a job needs."""

    @contextmanager
    def writing(self) -> Iterator[None]:
        yield

    def expect(self, count: int, each: int) -> None:
        """Told how many entries are coming, and the size of the first."""


class DiskStore(MemoryStore):
    def __init__(self, fingerprint: Fingerprint) -> None:
        super().__init__(SPARE_BYTES)
        self.fingerprint, self.warned, self.full = fingerprint, False, False
        self.job: Collection[str] = ()
        self._place = str(fingerprint.folder)

    def __contains__(self, digest: str) -> bool:
        return digest in self.entries or os.access(_entry(self._place, digest), os.F_OK)

    def get(self, digest: str) -> bytes | None:
        if digest not in self.entries:
            with suppress(OSError), io.FileIO(_entry(self._place, digest)) as file:
                entry, checksum = file.read(max(os.fstat(file.fileno()).st_size - 4, 0)), file.read(4)
                return entry if checksum == _checksum(entry) else None  # a power cut can leave zeros
        return super().get(digest)

    def size(self, digest: str) -> int:
        with suppress(OSError):
            return os.path.getsize(_entry(self._place, digest))  # noqa: PTH202
        return super().size(digest)

    def put(self, entries: Mapping[str, bytes]) -> None:
        size = sum(len(entry) + 4 for entry in entries.values())  # each with its checksum
        self.full = self.full or not make_room(size, self.fingerprint.folder, self.job)
        for digest, entry in entries.items():
            try:
                self._write(digest, entry)
            except (ZooError, OSError) as error:
                super().put({digest: entry})
                if not self.warned:
                    self.warned = True
                    message = f"Features are kept in memory instead of the cache, which ZOO_CACHE moves. {error}"
                    warnings.warn(message, ZooWarning, stacklevel=2)

    def _write(self, digest: str, entry: bytes) -> None:
        if self.full:
            raise ZooError("This job's own features fill ZOO_CACHE_GB.")
        if not (self.fingerprint.folder / RECORD).exists():  # new, or cleared meanwhile
            self.fingerprint.record()
        with replacing(Path(_entry(self._place, digest))) as draft:
            draft.write_bytes(entry + _checksum(entry))

    def begin(self, digests: Collection[str]) -> None:
        self.job, self.full = set(digests), False
        self.fingerprint.mark_used()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Whoever waits here finds the work done: a sweep's workers encode each photo once between them.

        The processes of one run have photos of their own, and so a lock each.
        """
        with ExitStack() as stack:
            with suppress(OSError):  # then the entries cannot be written either
                stack.enter_context(FileLock(self.fingerprint.folder / f"lock{os.environ.get('RANK', '')}"))
            yield

    def expect(self, count: int, each: int) -> None:
        if (whole := len(self.job) * each) > cache_limit() + SPARE_BYTES:
            raise WriteError(
                f"{len(self.job):,} photos through {self.fingerprint.name} will take {decimal(whole)}, and the cache "
                f"holds {decimal(int(cache_limit()))}. Set ZOO_CACHE_GB={math.ceil(1.1 * whole / 1e9)} or more."
            )
        if self.entries:
            return
        needed = count * each
        plan = f"{count:,} photos through {self.fingerprint.name} will take {decimal(needed)} in {cache_root()}"
        # What passes the limit takes the place of evicted entries.
        free = shutil.disk_usage(cache_root()).free
        if needed > free and min(needed, cache_limit() - sum(each["bytes"] for each in contents())) > free:
            raise WriteError(f"{plan}, and {decimal(free)} is free. Point ZOO_CACHE at a larger disk.")
        say(f"{plan}.")


def probably_cached(encoder: str, digests: Collection[str]) -> set[str]:
    """The photos that are stored under an encoder's name. To be sure would take its weights."""
    folders = [path.parent for path in cache_root().glob(f"*/{RECORD}") if encoder_of(path.parent) == encoder]
    stored = ({each for each in digests if Path(_entry(folder, each)).exists()} for folder in folders)
    return max(stored, key=len, default=set())


def _checksum(entry: bytes) -> bytes:
    return zlib.crc32(entry).to_bytes(4)


def _entry(folder: Path | str, digest: str) -> str:
    """As text, since making a `Path` takes longer than reading a small file."""
    return f"{folder}/{digest[:2]}/{digest}.entry"
