"""A table of answers on disk, long or wide, as the zoo writes it and as a spreadsheet saves it."""

import codecs
import csv
import io
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.data.origins import MODEL_LABELLED
from zoo.data.questions import Question
from zoo.errors import ZooError
from zoo.labelling.cells import answer_cell, answer_in, note_cell, path_cell, question_cell, question_in
from zoo.sheets import Sheet, unguarded

USER, MODEL = "user", f"{MODEL_LABELLED} by "
"""An answer's origin."""
_LONG = ("image", "question_name", "question", "answer", "confidence", "calibrated", "origin", "type")
_ONLY_IF_NAMED = ("question_name", "type")
_ABOUT = ("confidence", "calibrated", "origin", "question", "type")
"""In a wide table, the columns NAME.confidence and so on, which follow all the answers."""


@dataclass(kw_only=True)
class Label:
    """One photo's answer to one question: a row of a long table, or a cell of a wide one."""

    image: str
    key: str
    question: str
    type: str
    answer: str
    origin: str
    confidence: float | None = None
    calibrated: float | None = None
    notes: dict[str, str] = field(default_factory=dict)
    """What it has in the columns that the user added."""
    row: int = 0
    """As a spreadsheet numbers it."""


@dataclass(kw_only=True)
class Table:
    """The labels, and the layout that the user gave them."""

    labels: list[Label] = field(default_factory=list)
    wide: bool = False
    delimiter: str = ","
    header: Sequence[str] = ()
    added: Sequence[str] = ()
    """The user's own columns."""

    @classmethod
    def parse(cls, content: bytes, path: Path, keys: Sequence[str], known_text: str) -> "Table":
        """Read a table whose questions may have these `keys`. `known_text` is what the zoo has put in it."""
        delimiter, header, rows = _grid(_decoded(content, path, known_text), path)
        keys = [name for name in header if name in keys or f"{name}.question" in header]
        wide = bool(keys) and not ({"question", "answer"} <= set(header) - set(keys))
        if not wide and not ("answer" in header and {"question", "question_name"} & set(header)):
            raise ZooError(
                f"{path} was edited since it was written, and has lost its questions or answers. Put them back."
            )
        own = ["image", *keys, *(f"{key}.{each}" for key in keys for each in _ABOUT)] if wide else _LONG
        table = cls(wide=wide, delimiter=delimiter, header=header, added=[name for name in header if name not in own])
        for row, cells in rows:
            image = cells["image"] and same_path(cells["image"])
            notes = {name: unguarded(cells[name]) for name in table.added if cells[name]}
            for key in keys if wide else [""]:
                about = {name: cells.get(f"{key}.{name}" if wide else name, "") for name in _ABOUT}
                question = question_in(about["question"])
                label = Label(
                    image=image,
                    key=key or cells.get("question_name") or question,
                    question=question,
                    type=about["type"],
                    answer=answer_in(cells[key or "answer"]),
                    origin=about["origin"],
                    notes=notes,
                    row=row,
                )
                table.labels.append(label)
        return table

    def write(self, path: Path, questions: Sequence[Question]) -> None:
        """Write the labels in their order, and number their rows."""
        records = list(
            self._wide_records() if self.wide else self._long_records({each.key: each.name for each in questions})
        )
        if self.wide:
            keys = [each.key for each in questions]
            own = ["image", *keys, *(f"{key}.{name}" for name in _ABOUT for key in keys)]
        else:
            own = [name for name in _LONG if name not in _ONLY_IF_NAMED or any(each.name for each in questions)]
        if clash := next((name for name in self.added if name in own), None):
            raise ZooError(f"Your column {clash!r} has the name of one that the table needs. Rename it.")
        noted = [name for label in self.labels for name in label.notes]
        columns = list(dict.fromkeys([*own, *self.added, *noted]))
        # The user's order of columns stays, unless the zoo's own are no longer the same.
        header = (
            list(dict.fromkeys([*self.header, *columns])) if set(self.header) - set(self.added) == set(own) else columns
        )
        Sheet(header, [[record.get(name, "") for name in header] for record in records]).write_csv(path, self.delimiter)

    def _long_records(self, names: dict[str, str]) -> Iterator[dict[str, Any]]:
        for row, label in enumerate(self.labels, 2):
            label.row = row
            record = {name: note_cell(note) for name, note in label.notes.items()} | self._about(label)
            yield record | {
                "image": path_cell(label.image),
                "question_name": names[label.key],
                "answer": answer_cell(label.answer),
            }

    def _wide_records(self) -> Iterator[dict[str, Any]]:
        by_photo: dict[str, list[Label]] = {}
        for label in self.labels:
            by_photo.setdefault(label.image, []).append(label)
        for row, (image, labels) in enumerate(by_photo.items(), 2):
            record: dict[str, Any] = {}
            for name in dict.fromkeys(name for label in labels for name in label.notes):
                notes = dict.fromkeys(label.notes[name] for label in labels if name in label.notes)
                record[name] = note_cell("; ".join(notes))
            for label in labels:
                label.row = row
                record |= {f"{label.key}.{name}": cell for name, cell in self._about(label).items()}
                record[label.key] = answer_cell(label.answer)
            yield record | {"image": path_cell(image)}

    def _about(self, label: Label) -> dict[str, Any]:
        sure: dict[str, Any] = {name: getattr(label, name) for name in ("confidence", "calibrated")}
        sure = {name: "" if value is None else round(value, 4) for name, value in sure.items()}
        if self.delimiter == ";":  # a spreadsheet that saves with semicolons has a decimal comma
            sure = {name: str(value).replace(".", ",") for name, value in sure.items()}
        return sure | {"origin": label.origin, "question": question_cell(label.question), "type": label.type}


def same_path(cell: str) -> str:
    """Return the form in which two cells that name one photo are equal."""
    return posixpath.normpath(cell.replace("\\", "/"))


def _decoded(content: bytes, path: Path, known_text: str) -> str:
    with suppress(UnicodeDecodeError):
        return content.decode(
            "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    # Excel's plain "CSV" is in the system's code page. It is the Western one if that gives only known letters.
    text = content.decode("cp1252", errors="replace")
    if all(letter.isascii() or letter in known_text for letter in set(text)):
        return text
    raise ZooError(f'{path} is not UTF-8 text. Save it again as "CSV UTF-8", and repeat the command.')


def _grid(text: str, path: Path) -> tuple[str, list[str], list[tuple[int, dict[str, str]]]]:
    """Return the delimiter, the header and the numbered rows. A column without a heading gets one."""
    text = text.partition("\n")[2] if text.startswith("sep=") else text
    for delimiter in ",;\t":
        with suppress(csv.Error):
            if "image" in map(str.strip, next(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), [])):
                break
    else:
        raise ZooError(f"{path} was edited since it was written, and its first row has no column 'image'. Put it back.")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        names, *lines = ([cell.strip() for cell in cells] for cells in reader)
    except csv.Error as error:
        raise ZooError(
            f"Cannot read line {reader.line_num} of {path}: {error}. Is a quotation mark left open?"
        ) from error
    if long := next((row for row, cells in enumerate(lines, 2) if any(cells[len(names) :])), None):
        raise ZooError(f"Row {long} of {path} has more cells than the header. Quote a cell that holds {delimiter!r}.")
    lines = [cells + [""] * (len(names) - len(cells)) for cells in lines]
    used = [place for place, name in enumerate(names) if name or any(cells[place] for cells in lines)]
    header = [unguarded(names[place]) or f"column {place + 1}" for place in used]
    if twice := next((name for name in header if header.count(name) > 1), None):
        raise ZooError(f"{path} has two columns called {twice!r}. Rename or remove one.")
    rows = [(row, [cells[place] for place in used]) for row, cells in enumerate(lines, 2) if any(cells)]
    return delimiter, header, [(row, dict(zip(header, cells, strict=True))) for row, cells in rows]
