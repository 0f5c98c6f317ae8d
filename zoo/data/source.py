"""What a format is handed: the user's file, parsed at most once, and the options that came with it."""

import math
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.data.finding import PhotoFinder
from zoo.data.parsing import TypedNumber, parse_json, read_text
from zoo.data.tables import IsHeader, Row, delimited_rows, record_rows
from zoo.errors import ZooError
from zoo.files import PathLike
from zoo.parts.photo import Photo, as_photo

_JSON = (".json", ".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")
_WORKBOOK = (".xlsx", ".xlsm")
_OTHER_WORKBOOK = (".xls", ".xlsb", ".ods", ".numbers")


class Source:
    """A data file, or records given from Python, in which case `path` is None."""

    def __init__(
        self,
        data: Any,
        *,
        images: PathLike | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> None:
        self.path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
        self.images = None if images is None else Path(images).expanduser()
        self.columns = dict(columns or {})
        self.encoding = encoding
        self._records = data
        self._finder = PhotoFinder(self.path.parent if self.path else Path(), self.images)
        self._named: dict[tuple[Any, ...], Photo] = {}
        self._photos: dict[str, Photo] = {}

    def __str__(self) -> str:
        return str(self.path or "the data")

    @cached_property
    def text(self) -> str:
        """The file, decoded."""
        return read_text(self.path, self.encoding) if self.path else ""

    @cached_property
    def parsed(self) -> Any:
        """The content of a JSON, JSON Lines or Parquet file, or the records given. None for other files."""
        if self.path is None:
            return self._records
        if self.path.suffix.lower() in _PARQUET:
            from zoo.data.arrow import parquet_records

            return parquet_records(self.path)
        if self.path.suffix.lower() in _JSON:
            return parse_json(read_text(self.path, self.encoding), str(self))
        return None

    def rows(self, is_header: IsHeader) -> list[Row] | None:
        """Any kind of table as (row number, record) pairs, or None if `is_header` accepts no column names."""
        suffix = self.path.suffix.lower() if self.path else ""
        if suffix in _OTHER_WORKBOOK:
            raise ZooError(f"Cannot read {self}: save it as xlsx or CSV.")
        if self.path and suffix in _WORKBOOK:
            from zoo.data.workbooks import workbook_rows

            return workbook_rows(self.path, is_header)
        if self.parsed is None:
            return delimited_rows(self.text, is_header, str(self))
        return record_rows(self.parsed, is_header, str(self))

    def photo(self, *names: Any, id: str | None = None) -> Photo:
        """The photo under the first of these file names that exists. All its mentions share one object.

        Where none exists, the photo is known by `id`, or else by the first name. Pixels may stand for a name.
        """
        if not all(isinstance(name, str | bytes | os.PathLike) for name in names):
            photo = as_photo(names[0])
            return self._photos.setdefault(photo.key, photo)
        # Equal bytes are one photo, whatever each row calls it.
        request = names if names and isinstance(names[0], bytes) else (*names, id)
        if request not in self._named:
            photo = self._find(names, id)
            self._named[request] = self._photos.setdefault(photo.key, photo)
        return self._named[request]

    def _find(self, names: tuple[Any, ...], id: str | None) -> Photo:
        if not names or isinstance(names[0], bytes):
            return Photo(*names[:1], id=id)
        for name in names:
            if found := self._finder.find(str(name)):
                return Photo(found)
        return Photo(self._finder.expected(str(names[0]))) if id is None else Photo(id=id)

    @staticmethod
    def as_text(value: Any) -> str:
        """A cell as its author typed it, without the spaces around it. Empty if it is missing."""
        if isinstance(value, str):
            return value.strip()
        if value is None:
            return ""
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float) and not isinstance(value, TypedNumber):
            # pandas marks a missing cell with NaN, and makes floats of the integers around it.
            return "" if math.isnan(value) else str(value).removesuffix(".0")
        if isinstance(value, Mapping | list | tuple | set | bytes):
            raise ZooError(f"Text was expected, not a {type(value).__name__}.")
        return str(value)
