"""Bottom-up features in TSV files, found by byte offset so that tens of gigabytes need no memory."""

import base64
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

import zoo

# By the number of columns, where the photo's width and height are: the original layout, and LXMERT's.
_SIZE_COLUMNS = {6: (1, 2), 10: (2, 1)}
_HEAD = 2**12
"""Bytes enough for all that comes before the features, on a line of 36 regions."""
_COCO_NUMBER = re.compile(r"(?:COCO_[a-z-]+\d{4}_)?0*(\d+)")
_TSV = re.compile(r".*\.tsv(\.\d+)?")  # bottom-up-attention numbers the files of each GPU
_INDEXING = threading.Lock()
_WHERE = "Name the file or its folder with features(path=...); a saved model keeps that path in its zoo.json."
_WHAT = "Give a whole, unpacked TSV file, as bottom-up-attention or LXMERT writes it."


@dataclass(frozen=True)
class Line:
    """Where one photo's regions are."""

    id: str
    file: Path
    offset: int


class FeatureFiles:
    """One TSV file, or a folder of them. A line ends with num_boxes, boxes and features, as base64 of float32."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._lines: dict[str, Line] | None = None

    @property
    def files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        files = sorted(file for file in self.path.glob("*.tsv*") if _TSV.fullmatch(file.name))
        if not files:
            raise zoo.ZooError(f"There is no .tsv file in {self.path}. {_WHERE}")
        return files

    def width(self) -> int:
        """D, from the first line that has regions."""
        for file in self.files:
            with _opened(file) as stream:
                for line in stream:
                    fields = _fields(line) if line.strip() else None
                    if fields and int(fields[-3]):
                        return int(_floats(fields[-1], int(fields[-3])).shape[1])
        raise zoo.ZooError(f"{self.path} holds no regions. {_WHAT}")

    def find(self, id: str, width: int) -> Line | None:
        """The line with this id, or else with its COCO number. Where ids repeat, the first."""
        with _INDEXING:
            if self._lines is None:
                lines = [line for file in self.files for line in _scan(file, width)][::-1]
                self._lines = {_number(line.id): line for line in lines} | {line.id: line for line in lines}
        return self._lines.get(id) or self._lines.get(_number(id))


def read_regions(line: Line, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Features [R,D] and boxes [R,4] in 0..1. A photo with no regions gets one, of zeros, that covers it."""
    with _opened(line.file, f"the line of {line.id}") as stream:
        stream.seek(line.offset)
        fields = _fields(stream.readline())
        if fields[0].decode() != line.id:
            raise ValueError("the file has changed since it was indexed")
        count = int(fields[-3])
        if count == 0:
            return np.zeros((1, width), np.float32), np.array([[0, 0, 1, 1]], np.float32)
        size = np.array([float(fields[column]) for column in _SIZE_COLUMNS[len(fields)]] * 2, np.float32)
        features, boxes = _floats(fields[-1], count), _floats(fields[-2], count).reshape(count, 4)
        if not (size > 0).all() or not np.isfinite(boxes).all() or not np.isfinite(features).all():
            raise ValueError("it has a size that is not positive, or a number that is not finite")
        return features, (boxes / size).clip(0, 1)


def _scan(file: Path, width: int) -> Iterator[Line]:
    """Jumps over each line's features, whose length follows from num_boxes."""
    with _opened(file) as stream:
        while head := _head(stream):
            if not head.strip():
                continue
            offset, fields = stream.tell() - len(head), _fields(head)
            id, count = fields[0].decode(), int(fields[-3])
            characters = 4 * -(-4 * count * width // 3)
            stream.seek(offset + head.rindex(b"\t") + characters)  # the line's last character
            if len(stream.readline(4).rstrip(b"\r\n")) != 1:
                raise ValueError(f"the line of {id} is cut short, or does not hold {count} regions of width {width}")
            yield Line(id, file, offset)


def _head(stream: BinaryIO) -> bytes:
    """The start of a line, as far as its features or a little further."""
    head = b""
    while more := stream.readline(_HEAD + len(head)):
        head += more
        fields = head.split(b"\t")
        if head.endswith(b"\n") or (len(fields) in _SIZE_COLUMNS and fields[-3].isdigit()):
            break
    return head


@contextmanager
def _opened(file: Path, place: str = "bottom-up features") -> Iterator[BinaryIO]:
    try:
        with file.open("rb") as stream:
            yield stream
    except OSError as error:
        raise zoo.ZooError(f"Cannot open the features {file}: {error.strerror or error}. {_WHERE}") from error
    except ValueError as error:
        raise zoo.ZooError(f"Cannot read {place} in {file}: {str(error)[:200]}. {_WHAT}") from error


def _fields(line: bytes) -> list[bytes]:
    fields = line.rstrip(b"\r\n").split(b"\t")
    if len(fields) not in _SIZE_COLUMNS:
        raise ValueError(f"a line has {len(fields)} tab-separated columns, not 6 or 10")
    if not fields[-3].isdigit():
        raise ValueError("a line's num_boxes is not a number; these files have no header")
    return fields


def _floats(field: bytes, rows: int) -> np.ndarray:
    return np.frombuffer(base64.b64decode(field, validate=True), "<f4").astype(np.float32).reshape(rows, -1)


def _number(id: str) -> str:
    match = _COCO_NUMBER.fullmatch(id)
    return match[1] if match else id
