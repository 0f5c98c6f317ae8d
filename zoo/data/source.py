"""What a format is handed: the user's file, parsed at most once, and the options that came with it."""

import math
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.data.finding import PhotoFinder
from zoo.data.parsing import TypedNumber, parse_json, read_text
from zoo.data.shards import JSON, PARQUET, WORKBOOK, Shards, joined, suffix_of
from zoo.data.tables import IsHeader, Row, Unshown, delimited_rows, record_rows
from zoo.errors import ZooError
from zoo.files import PathLike, as_path
from zoo.parts.pdf import page_suffix, split_page
from zoo.parts.photo import Photo, as_photo

_NAME = str | bytes | os.PathLike
_OTHER_WORKBOOK = (".xls", ".xlsb", ".ods", ".numbers")


class Source:
    """Gives a `Format` the user's data file, or records from Python, in which case `path` is None.

    A split in shards reads as one file, and `path` is the first of them.

    `images`, `columns`, `encoding` and `annotations` are what the user gave `zoo.read`. The file is parsed once, for
    all the formats that are asked.
    """

    def __init__(
        self,
        data: Any,
        *,
        images: PathLike | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        annotations: PathLike | None = None,
    ) -> None:
        if isinstance(data, str | os.PathLike):
            data = Shards(paths=(as_path(data),), name=str(as_path(data)))
        self._shards = data if isinstance(data, Shards) else Shards(paths=(), name="the data")
        self.path = self._shards.paths[0] if self._shards.paths else None
        self._part = self._shards.part
        """Until a key or a sheet has answered to it."""
        self.annotations = None if annotations is None else as_path(annotations)
        self.images = None if images is None else as_path(images)
        self.columns = dict(columns or {})
        self.reserved: tuple[str, ...] = ()
        """The columns that the user named for groups and splits, which a format leaves among the other fields."""
        self.encoding = encoding
        self._records = data
        self._finder = PhotoFinder(self.path.parent if self.path else Path(), self.images)
        self._named: dict[tuple[Any, ...], Photo] = {}
        self._photos: dict[str, Photo] = {}
        self._pages: dict[str, tuple[Photo, ...]] = {}

    def __str__(self) -> str:
        return self._shards.name

    @cached_property
    def text(self) -> str:
        """Return the file's content as text."""
        return "\n".join(read_text(path, self.encoding) for path in self._shards.paths)

    @cached_property
    def parsed(self) -> Any:
        """Return the content of a JSON, JSON Lines or Parquet file, or the records given. None for other files."""
        if self.path is None:
            return self._records
        documents = [self._parse(path) for path in self._shards.paths]
        whole = documents[0] if len(documents) == 1 or documents[0] is None else joined(documents, str(self))
        if isinstance(whole, dict) and self._part in whole:
            whole, self._part = whole[self._part], None
        return whole

    def rows(self, is_header: IsHeader) -> list[Row] | None:
        """Read any kind of table as (row number, record) pairs. Return None if `is_header` accepts no column names.

        Pass None for a table without a header, whose columns are then called "1", "2" and so on.
        """
        if self.parsed is not None:
            return record_rows(self.parsed, is_header, str(self))
        rows: list[Row] = []
        for path in self._shards.paths:
            table = self._table(path, is_header)
            if table is None and path != self.path:
                raise ZooError(f"{path} lacks the header that {self.path} has.")
            if table is None:
                return None
            before = rows[-1][0] if rows else 0
            rows += ((before + number, record) for number, record in table)
        return rows

    def _parse(self, path: Path) -> Any:
        suffix = suffix_of(path)
        if suffix in PARQUET:
            from zoo.data.arrow import parquet_records

            return parquet_records(path)
        if suffix not in (*JSON, ""):
            return None
        text = read_text(path, self.encoding)
        if not suffix and not text[:100].lstrip().startswith(("{", "[")):
            return None
        document = parse_json(text, str(path))
        one_line = suffix in JSON[1:] and isinstance(document, dict) and len(self._shards.paths) > 1
        return [document] if one_line else document

    def _table(self, path: Path, is_header: IsHeader) -> list[Row] | None:
        if suffix_of(path) in _OTHER_WORKBOOK:
            raise ZooError(f"Cannot read {path}: save it as xlsx or CSV.")
        if suffix_of(path) in WORKBOOK:
            from zoo.data.workbooks import workbook_rows

            rows, named = workbook_rows(path, is_header, self._shards.part, str(self))
            self._part = None if named else self._part
            return rows
        return delimited_rows(read_text(path, self.encoding), is_header, str(path))

    def photo(self, *names: Any, id: str | None = None) -> Photo:
        """Return the photo under the first of these file names that exists. All its mentions share one object.

        Where none exists, the photo is known by `id`, or else by the first name. Pixels may stand for a name.
        """
        if not all(isinstance(name, _NAME) for name in names):
            photo = as_photo(names[0])
            return self._photos.setdefault(photo.key, photo)
        # Equal bytes are one photo, whatever each row calls it.
        request = names if names and isinstance(names[0], bytes) else (*names, id)
        if request not in self._named:
            photo = self._find(names, id)
            self._named[request] = self._photos.setdefault(photo.key, photo)
        return self._named[request]

    def pages(self, photo: Photo) -> tuple[Photo, ...]:
        """Return a PDF's pages, or any other photo alone. A PDF is opened once, however many rows name it."""
        if photo.key not in self._pages:
            self._pages[photo.key] = tuple(self._photos.setdefault(page.key, page) for page in photo.pages())
        return self._pages[photo.key]

    def _find(self, names: tuple[Any, ...], id: str | None) -> Photo:
        if not names or isinstance(names[0], bytes):
            return Photo(*names[:1], id=id)
        for name in names:
            file, page = split_page(str(name))
            if found := self._finder.find(file):
                return Photo(found if page is None else f"{found}{page_suffix(page)}")
        return Photo(self._finder.expected(str(names[0]))) if id is None else Photo(id=id)

    @staticmethod
    def cell(record: Any, column: str) -> Any:
        """Return a record's cell by its column's name, or by a path such as `data.answers.0`. None if it is missing."""
        if column in record:
            return record[column]
        for step in re.findall(r"[^.\[\]]+", column):
            if isinstance(record, list | tuple):
                record = dict(enumerate(record)).get(int(step)) if step.isdecimal() else None
            else:
                record = record.get(step) if isinstance(record, Mapping) else None
        return record

    @staticmethod
    def as_text(value: Any) -> str:
        """Return a cell as its author typed it, without the spaces around it. Empty if it is missing."""
        if isinstance(value, str):
            return value.strip()
        if value is None:
            return ""
        if isinstance(value, int):  # and so True and False
            return str(value).lower()
        if isinstance(value, float) and not isinstance(value, TypedNumber):
            # pandas marks a missing cell with NaN, and makes floats of the integers around it.
            return "" if math.isnan(value) else str(value).removesuffix(".0")
        if isinstance(value, Unshown):
            raise ZooError(value.reason)
        if isinstance(value, Mapping | list | tuple | set | bytes):
            raise ZooError(f"Text was expected, not a {type(value).__name__}.")
        return str(value)
