"""Describing a split by its content, so that a job knows its data wherever that lies."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from zoo.data.examples import Example


def describe_data(data: Sequence[Example], digests: Mapping[str, str]) -> str:
    """Describe what a model is shown and should say. A photo with no digest counts by its id."""
    rows = (
        [digests.get(e.photo.key, e.photo.id), e.question, e.answers, *[e.choices, e.right_choice] * bool(e.choices)]
        + [e.weight] * (e.weight != 1)
        for e in data
    )
    return f"{len(data)} questions ({json_digest(rows)})"


def file_digests(examples: Iterable[Example]) -> dict[str, str]:
    """Return the digest of each photo that has pixels, by its key."""
    photos = {example.photo.key: example.photo for example in examples}
    return {key: photo.digest() for key, photo in photos.items() if photo.exists()}


def json_digest(values: Iterable[Any]) -> str:
    hasher = hashlib.sha256()
    for value in values:
        hasher.update(json.dumps(value, default=str, skipkeys=True).encode())
    return hasher.hexdigest()[:16]
