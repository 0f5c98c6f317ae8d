"""A job's folder: one lock, and one record of its kind and of all that its result depends on.

The same command resumes a job. Any other is refused, with the difference.
"""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple

import zoo.migrations as migrations
from zoo.errors import OtherJobError, ZooError
from zoo.files import file_digest, visible, write_record, writing
from zoo.storage.ledger import STATE, Ledger, current

JOURNAL, SELECTION = "journal.jsonl", "selection"
"""The answers so far; and within a run on all rows, the run or the race on held-out photos that chose it."""


class _Kind(NamedTuple):
    record: str
    editable: Collection[str] = ()
    """Files for people, which are kept once they have been edited."""
    files: Collection[str] = ()
    """What it writes, if it may share its folder with the user's files."""
    optional: Collection[str] = ()
    """What an earlier job of its kind may have written, and must not outlast that."""


_REPORT = "leaderboard.csv", "leaderboard.md", "leaderboard.tex", "effects.csv", "effects.tex", "report.html"
_VIEWS = "predictions.csv", "report.html"
_KINDS = {
    "fit": _Kind("fit.json", ["fit.txt"]),
    "run": _Kind("run.json"),
    "sweep": _Kind("sweep.json", _REPORT),
    "benchmark": _Kind("benchmark.json", _REPORT),
    "evaluation": _Kind("report.json", _VIEWS, [*_VIEWS, "predictions.jsonl", "results.json"]),
    "export": _Kind("export.json", ["README.md", "example.py", "photos.py"]),
    "saved model": _Kind("zoo.json", ["README.md"], optional=["seen.json"]),
    "sweep report": _Kind("", _REPORT, _REPORT),
}
_PART_OF = {"run": ["fit"], "sweep report": ["sweep", "benchmark"]}
_ANSWERS = "set of answers"


class Job:
    """One command's work in a folder. With `inner`, it is a step of the job that already holds the folder."""

    def __init__(self, kind: str, folder: Path, *, inner: bool = False) -> None:
        self.kind, self.folder, self._about = kind, folder, _KINDS[kind]
        self._holders = {kind, *_PART_OF[kind]} if inner else {kind}
        self.journal, self._place = folder / JOURNAL, folder
        self._ledger = Ledger(folder, folder / STATE, kind, self._about.record, self._about.editable)

    @classmethod
    def beside(cls, table: Path) -> "Job":
        """Return the job that writes a table of answers. Its files share the table's name, so a folder holds many.

        The table itself is the user's to edit, so it is not among the files that `publishing` replaces.
        """
        job, stem = cls.__new__(cls), table.with_suffix("").name
        job.kind, job.folder, job._holders, job._place = _ANSWERS, table.parent, set(), table
        job._about = _Kind(f"{stem}.job.json", files=[f"{stem}.skipped.csv", f"{stem}.review.html"])
        job.journal = table.with_name(f"{stem}.{JOURNAL}")
        job._ledger = Ledger(job.folder, job.folder / STATE / table.name, job.kind, job._about.record, ())
        return job

    @property
    def path(self) -> Path:
        return self.folder / self._about.record

    @property
    def state(self) -> Path:
        """Return the hidden folder for the job's drafts."""
        return self._ledger.state

    def read(self) -> dict[str, Any] | None:
        """Return the record, in today's format, if there is one."""
        path = current(self.folder) / self._about.record
        try:
            record = migrations.read(self.kind, path if os.path.lexists(path) else self.path)
        except (LookupError, TypeError, AttributeError) as error:
            raise ZooError(f"{self.path} is damaged, or is no {self.kind}'s record. Choose another folder.") from error
        if record and record.get("kind") != self.kind:
            raise ZooError(f"{self.path} is no {self.kind}'s record. Choose another folder.")
        return record

    def update(self, **fields: Any) -> None:
        write_record(self.path, (self.read() or {"kind": self.kind}) | fields)

    def defaults(self, today: Mapping[str, Any]) -> dict[str, Any]:
        """Return the default settings under which the job here began, so that an upgrade changes none of them."""
        return {**today, **(self.read() or {}).get("defaults", {})} if self._has_begun() else dict(today)

    def check(self, identity: Mapping[str, Any] | None = None) -> None:
        """Refuse, without writing anything, a folder that holds anything but this job."""
        names = visible(self.folder)  # before the record, which another command writes before its files
        existing = next(place for place in (self.folder, *self.folder.absolute().parents) if os.path.lexists(place))
        if not existing.is_dir():
            raise ZooError(f"Cannot write to {self.folder}: {existing} is a file. Choose an empty or new folder.")
        holder = self._holder() if self._holders else None
        if holder and holder not in self._holders:
            raise ZooError(f"{self.folder} holds {_a(holder)}, not {_a(self.kind)}. Choose another folder.")
        if not holder and not self._about.files and names - {SELECTION}:
            raise ZooError(f"{self.folder} holds other files, such as {min(names)}. Choose an empty or new folder.")
        record = self.read() if self._about.record and self.kind != "saved model" else None
        if identity is not None and record and self._has_begun():
            if reason := record.get("retired"):
                raise ZooError(f"The {self.kind} in {self._place} cannot go on: {reason}")
            if changes := _changes(record["identity"], json.loads(json.dumps(identity))):
                said = "; ".join(changes.values())
                raise OtherJobError(f"{self._place} holds another {self.kind}: {said}. Choose another place.", changes)
        if self._about.files and not (self._ledger.state / "committed").exists():
            spared = self._about.editable if holder else ()
            self._ledger.require_free([name for name in self._about.files if name not in spared], self._adopts)
            if self._about.record and not record:
                self._ledger.require_free([self.journal.name], self._adopts)
                if left := [name for name in self._about.files if name in names]:
                    raise ZooError(f"{self.folder / left[0]} has lost its {self.path.name}. Choose another place.")

    @contextmanager
    def claim(self, identity: Mapping[str, Any] | None, *, shared: bool = False, **fields: Any) -> Iterator[None]:
        """Hold the folder for this job, and record its identity and `fields` if it is new.

        Commands that work on a `shared` job take turns at this block. With no identity, nothing is recorded.
        """
        from filelock import FileLock, Timeout

        self.check(identity)
        with ExitStack() as stack:
            with writing(self._place), ExitStack() as briefly:
                try:
                    if not shared:
                        lock = FileLock(self._ledger.state / f"{self.kind}.lock")
                        stack.enter_context(lock.acquire(blocking=False))
                except Timeout as error:
                    raise ZooError(f"Another process is working on the {self.kind} in {self._place}.") from error
                (stack if shared else briefly).enter_context(self._ledger.lock())
                self.check(identity)
                self._ledger.recover()
                for leftover in self.folder.glob(f".partial-*{escape(self._about.record) * bool(self._about.files)}"):
                    leftover.unlink()
                if identity is not None:
                    begun = self.read() if self._has_begun() else None
                    write_record(self.path, begun or {"kind": self.kind, "identity": identity, **fields})
            try:
                yield
            except BaseException:
                if (
                    identity is not None
                    and not shared
                    and not (self._has_begun() or (self.folder / SELECTION).exists())
                ):
                    with suppress(OSError):
                        self.path.unlink()
                raise

    def publishing(self) -> AbstractContextManager[Path]:
        """Yield a draft folder, whose files then replace the job's earlier ones, all at once."""
        self.check()
        return self._ledger.updating(self._adopts, [*self._about.files, *self._about.optional])

    def _holder(self) -> str | None:
        """Return the kind of job that the folder holds. A fit holds a run too, so it comes first."""
        for kind, about in _KINDS.items():
            with suppress(ZooError):  # another program's file of that name, or a newer release's
                if about.record and Job(kind, self.folder).read():
                    return kind
            if kind == self.kind and about.record and os.path.lexists(self.path):
                return kind  # and reading it says what is wrong
        return self._ledger.owner()

    def _has_begun(self) -> bool:
        """Say whether the job has stored any work. If not, it may start again with other settings."""
        if self._about.files:
            work = [self.journal, self._place] if self.kind == _ANSWERS else [self.journal]
            return any(map(os.path.lexists, [*work, *(self.folder / name for name in self._about.files)]))
        names = visible(self.folder) - {"fit.json", self._about.record}
        return bool(names - {SELECTION} if self.kind == "run" else names)

    def _adopts(self, path: Path) -> bool:
        """Say whether a file counts as the zoo's in a folder that has no ledger, such as a download."""
        if not self._about.files or path == self.path:
            return True
        written = (self.read() or {}).get("written", ()) if self._about.record else ()
        return path.is_file() and file_digest(path) in written


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Say how two identities differ. Of `inputs`, only those that both name count: a part misses a lost one itself."""
    return list(_changes(before, now).values())


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, str]:
    changes: dict[str, str] = {}
    for key in {**before, **now}:
        old, new = before.get(key), now.get(key)
        if key == "inputs":
            changes |= _changes(old or {}, {name: (new or {}).get(name, each) for name, each in (old or {}).items()})
        elif key == "settings":
            changes |= _changes(old or {}, new or {})
        elif old not in (new, migrations.UNKNOWN):
            changes[key] = f"{key} was {_brief(old)} and is now {_brief(new)}"
    return changes


def _brief(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:200]


def _a(kind: str) -> str:
    return f"an {kind}" if kind[0] == "e" else f"a {kind}"
