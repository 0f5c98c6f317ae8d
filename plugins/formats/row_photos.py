"""The photos of a table's row, and the markers that place them."""

import re
from collections.abc import Sequence
from typing import Any

import zoo
from zoo_plugins.formats import markers
from zoo_plugins.formats.cells import Record, Row, as_text, column_names, first_cell, id_of
from zoo_plugins.formats.columns import Roles, folded
from zoo_plugins.formats.photos import File, files_in, is_base64, stem_of

_NUMBER = re.compile(r"(?:image|img)([0-9]+)")


class RowPhotos:
    """Reads a table's photo columns. Null and `[]` mean no photo; empty text does so only in a column of `images`."""

    def __init__(self, source: zoo.Source, roles: Roles, rows: Sequence[Row]) -> None:
        self._source, self._listed = source, "images" in source.columns
        # Each place for a photo, with the columns that could fill it.
        self._slots = [roles["image"]] if "image" in roles else []
        self._slots += [[name] for name in roles.get("more_images", ())]
        numbers = [_NUMBER.fullmatch(folded(slot[0])) for slot in self._slots]
        own = [int(number[1]) if number else place for place, number in enumerate(numbers, 1)]
        self._labels = own if len(set(own)) == len(own) else list(range(1, len(own) + 1))
        names = column_names(rows)
        self._ids = [name for name in names if folded(name) == "imageid"]
        self._paths = [name for name in names if folded(name) == "imagepath"]
        # VLMEvalKit writes a photo once, and gives that row's index in the rows that repeat it.
        indexed = rows if "index" in names else ()
        cells = ((record.get("index"), first_cell(record, roles.get("image", ()))) for _, record in indexed)
        self._embedded = {id_of(index): cell for index, cell in cells if is_base64(cell)}
        self._known: dict[str, list[File]] = {}

    def read(self, record: Record, texts: list[str]) -> tuple[tuple[zoo.Photo, ...], list[str]]:
        """Return the row's photos, and its `texts` (the question and then the choices) with their markers numbered."""
        slots = [self._files(record, slot) for slot in self._slots]
        photos = tuple(photo for files in slots for file in files for photo in file)
        if not photos and not self._listed:
            self._refuse_blanks(record)
        if "<" not in "".join(texts):
            return photos, texts
        if self._labels in ([], [1]):
            sizes, labels = [len(file) for files in slots for file in files], []
        else:
            filled = {label: sum(map(len, files)) for label, files in zip(self._labels, slots, strict=True) if files}
            sizes, labels = list(filled.values()), list(filled)
        if len(photos) != 1:
            question, *choices = markers.numbered(texts, sizes, labels=labels)
            return photos, [markers.without_edges(question, choices), *choices]
        question, *choices = markers.numbered(texts, sizes, labels=labels) if labels[:1] not in ([], [1]) else texts
        return photos, [markers.without_markers(question), *choices]

    def _files(self, record: Record, columns: list[str]) -> list[File]:
        cell: Any = first_cell(record, columns)
        if self._embedded and isinstance(cell, str | int) and not is_base64(cell):
            cell = self._embedded.get(id_of(cell), cell)
        if isinstance(cell, str) and cell in self._known:
            return self._known[cell]
        id = as_text(first_cell(record, self._ids)) or stem_of(first_cell(record, self._paths))
        files = files_in([cell], self._source, id=id if len(self._slots) == 1 else "", listed=self._listed)
        if isinstance(cell, str):
            self._known[cell] = files
        return files

    def _refuse_blanks(self, record: Record) -> None:
        cells = (record.get(name) for slot in self._slots for name in slot)
        if any(isinstance(cell, str) and not cell.strip() for cell in cells):
            columns = "+".join(slot[0] for slot in self._slots)
            raise zoo.ZooError(f'No photo is named. If a blank means "no photo", add --columns images={columns}.')
