"""The answers so far, appended batch by batch, so that a killed run loses only the batch that it was in."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from zoo.errors import ZooError
from zoo.files import write_text

FORMAT = 1


class Label(NamedTuple):
    photo: str
    """The digest of its content, so that a moved photo keeps its answers and a changed one loses them."""
    question: str
    text: str
    confidence: float
    calibrated: float | None
    abstained: bool


class Journal:
    """JSON Lines: the settings, then a list for each label, and a text for the digest of each table written."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path, self._header = path, {"format": FORMAT, **settings}
        self.labels: dict[tuple[str, str], Label] = {}
        self.written: set[str] = set()
        if path.exists():
            self._read()

    def add(self, labels: Iterable[Label]) -> None:
        new = {(label.photo, label.question): label for label in labels}
        self._append(new.values())
        self.labels.update(new)

    def claim(self, digest: str) -> None:
        """Note a table as this journal's own, which a later run may replace."""
        if digest not in self.written:
            self._append([digest])
            self.written.add(digest)

    def _append(self, entries: Iterable[Any]) -> None:
        if not self.path.exists():
            write_text(self.path, json.dumps(self._header))
        try:
            with self.path.open("a", encoding="utf-8") as file:
                # The line break comes first, and so also ends a line that a kill cut short.
                file.write("".join(f"\n{json.dumps(entry)}" for entry in entries))
        except OSError as error:
            raise ZooError(f"Cannot write {self.path}: {error.strerror}. Repeat the command to go on.") from error

    def _read(self) -> None:
        try:
            with self.path.open("rb") as file:
                self._check(_parsed(file.readline()))
                for entry in map(_parsed, file):
                    if isinstance(entry, str):
                        self.written.add(entry)
                    elif isinstance(entry, list) and len(entry) == len(Label._fields):
                        self.labels[entry[0], entry[1]] = Label(*entry)
        except OSError as error:
            raise ZooError(f"Cannot read {self.path}: {error.strerror}.") from error

    def _check(self, header: Any) -> None:
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ZooError(f"{self.path} is no journal that this vqa-zoo can read. Choose another --out.")
        changes = [
            f"{name} {header.get(name)!r:.80}, not {value!r:.80}"
            for name, value in self._header.items()
            if header.get(name) != value
        ]
        if changes:
            raise ZooError(
                f"The answers in {self.path} were given with {'; '.join(changes)}. "
                "Choose another --out, or delete that file and its table to start again."
            )


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None
