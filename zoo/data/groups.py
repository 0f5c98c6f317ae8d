"""The unit of independence: questions that share a photo, a near-copy of one, or a value of the group column.

Photos that one question shows together are of one group.
"""

from collections.abc import Hashable, Sequence
from hashlib import sha256

import numpy as np

from zoo.data.copies import copy_groups
from zoo.data.examples import Dataset, Example, photos_of
from zoo.errors import ZooError
from zoo.parts.photo import Photo


def groups_of(examples: Sequence[Example]) -> np.ndarray:
    """Number each question's group, from 0. Hold-outs and intervals treat a group as one draw."""
    photos = photos_of(examples)
    of_photo = dict(zip(photos, copy_groups(list(photos.values())), strict=True))
    numbers: dict[Hashable, int] = {}

    def number(name: Hashable) -> int:
        return numbers.setdefault(name, len(numbers))

    for copies in sorted(set(of_photo.values())):
        number(copies)
    groups = [numbers[of_photo[e.photo.key]] if e.photo else number((opening(e),)) for e in examples]
    first: dict[str, int] = {}
    links = []
    for example, group in zip(examples, groups, strict=True):
        if example.group is not None:
            links.append((first.setdefault(example.group, group), group))
        if len(example.photos) > 1:
            links += [(group, numbers[of_photo[photo.key]]) for photo in example.photos[1:]]
    if not links:
        return np.array(groups, dtype=np.intp)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=[len(numbers)] * 2)
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])[groups]


def opening(example: Example) -> str:
    """Return the first question of its conversation, which stands for the photo of one that has none."""
    return example.history[0][0] if example.history else example.question


def shared_photos(data: Dataset, other: Dataset) -> int:
    """Count the photos of `data` that are in `other` too, under any name, or that share a group with one there."""
    groups = groups_of([*data, *other]).tolist()
    there = set(groups[len(data) :])
    absent = {photo.id for photo in other.photos() if not photo.exists()}
    pairs = zip(data, groups, strict=False)
    return len({photo.key for each, group in pairs for photo in each.photos if group in there or photo.id in absent})


def content_hash(photo: Photo) -> str:
    """Hash a photo's content, or its id where the file is absent."""
    try:
        return photo.digest()
    except ZooError:
        return text_hash(photo.id)


def text_hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
