"""Photos that are kept in a table of their own, as the hub keeps GQA's."""

import os
from dataclasses import replace

from zoo.data.examples import Example
from zoo.data.shards import PARQUET, find_shards, is_hub_id, suffix_of
from zoo.data.source import Source
from zoo.errors import ZooError
from zoo.files import PathLike, as_path
from zoo.parts.photo import Photo


def is_photo_table(images: PathLike) -> bool:
    path = as_path(images)
    return not os.path.isdir(path) and (suffix_of(path) in PARQUET or (":" in str(path) and is_hub_id(path)))  # noqa: PTH112


def with_photos_from(table: PathLike, examples: list[Example]) -> list[Example]:
    """Give each question the table's photos that have the ids of its own. Any other stays, to be found missing."""
    rows = Source(find_shards([table])).parsed
    try:
        photos = {str(row["id"]): Photo(row["image"]["bytes"], id=str(row["id"])) for row in rows}
    except (KeyError, TypeError) as error:
        raise ZooError(f"A table of photos has the columns 'id' and 'image', with pixels. {table} has not.") from error
    return [replace(each, photos=tuple(photos.get(photo.id, photo) for photo in each.photos)) for each in examples]
