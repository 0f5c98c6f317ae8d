"""The unit of independence: questions that share a photo, a near-copy of one, or a value of the group column."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np

from zoo.data.copies import copy_groups
from zoo.data.examples import Dataset, Example
from zoo.errors import ZooError
from zoo.parts.photo import Photo


def groups_of(examples: Sequence[Example]) -> np.ndarray:
    """Number each question's group, from 0. Hold-outs and intervals treat a group as one draw."""
    keys = [example.photo.key for example in examples]
    photos = dict(zip(keys, (example.photo for example in examples), strict=True))
    of_photo = dict(zip(photos, copy_groups(list(photos.values())), strict=True))
    groups = np.unique([of_photo[key] for key in keys], return_inverse=True)[1].astype(np.intp)
    first: dict[str, int] = {}
    links = [
        (first.setdefault(each.group, groups[place]), groups[place])
        for place, each in enumerate(examples)
        if each.group is not None
    ]
    if not links:
        return groups
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=[groups.max() + 1] * 2)
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])[groups]


def shared_photos(data: Dataset, other: Dataset) -> int:
    """Count the photos of `data` that are in `other` too, under any name, or that share a group with one there."""
    groups = groups_of([*data, *other]).tolist()
    there = set(groups[len(data) :])
    absent = {photo.id for photo in other.photos() if not photo.exists()}
    pairs = zip(data, groups, strict=False)
    return len({each.photo.key for each, group in pairs if group in there or each.photo.id in absent})


def content_hash(photo: Photo) -> str:
    """Hash a photo's content, or its id where the file is absent."""
    try:
        return photo.digest()
    except ZooError:
        return text_hash(photo.id)


def text_hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
