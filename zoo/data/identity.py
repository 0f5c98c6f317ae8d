"""Describing a split by its content, so that a job knows its data wherever that lies."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from zoo.data.examples import Example, photos_of


def describe_data(data: Sequence[Example], digests: Mapping[str, str]) -> str:
    """Describe what a model is shown and should say. A photo with no digest counts by its id."""
    rows = (
        [
            "|".join(digests.get(photo.key, photo.id) for photo in e.photos),
            e.question,
            e.answers,
            *[e.choices, e.right_choice] * bool(e.choices),
        ]
        + [e.weight] * (e.weight != 1)
        + list(e.history)
        for e in data
    )
    return f"{len(data)} questions ({json_digest(rows)})"


def file_digests(examples: Iterable[Example]) -> dict[str, str]:
    """Return the digest of each photo that has pixels, by its key."""
    return {key: photo.digest() for key, photo in photos_of(examples).items() if photo.exists()}


def json_digest(values: Iterable[Any]) -> str:
    hasher = hashlib.sha256()
    for value in values:
        hasher.update(json.dumps(value, default=str, skipkeys=True).encode())
    return hasher.hexdigest()[:16]
