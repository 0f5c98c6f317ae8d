"""Records from Parquet files and Hugging Face datasets, which are both Arrow underneath."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from zoo.data.parsing import GZIP, read_bytes
from zoo.errors import ZooError

_BATCH = 256


def parquet_records(path: Path) -> list[dict[str, Any]]:
    try:
        with pq.ParquetFile(pa.BufferReader(read_bytes(path)) if path.suffix.lower() in GZIP else path) as file:
            stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            return _records(file.iter_batches(_BATCH), stored.get("info", {}).get("features", {}))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ZooError(f"Cannot read {path} as Parquet: {error}") from error


def dataset_records(dataset: Any) -> list[dict[str, Any]]:
    """Return the rows of a Hugging Face dataset, with its photos left undecoded."""
    features = dataset.features.to_dict() if dataset.features else {}
    return _records(dataset.with_format("arrow").iter(_BATCH), features)


def _records(batches: Iterable[Any], features: dict[str, Any]) -> list[dict[str, Any]]:
    labels = {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    photos: dict[bytes, bytes] = {}
    records = []
    for batch in batches:
        for record in batch.to_pylist():
            for column, value in record.items():
                if column in labels:
                    record[column] = labels[column].get(value)
                for each in value if isinstance(value, list) else [value]:
                    if isinstance(each, dict) and isinstance(each.get("bytes"), bytes):
                        # The hub's layout repeats a photo for each of its questions. One copy is enough.
                        each["bytes"] = photos.setdefault(each["bytes"], each["bytes"])
            records.append(record)
    return records
