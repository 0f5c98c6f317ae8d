"""The files of one split, from a path, a folder, a glob, a list of those, or a hub id."""

import glob
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatch
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, TypeVar

from zoo.catalog.lookup import entries, label
from zoo.data.parsing import GZIP
from zoo.errors import ZooError, ZooWarning
from zoo.files import PathLike, as_path

JSON = (".json", ".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm")
_DATA = (*JSON, *PARQUET, *WORKBOOK, ".csv", ".tsv")
_NUMBERED = re.compile(r"-[0-9]+-of-([0-9]+)[^.]*")  # train-00000-of-00004-1a2b.parquet
_COUNTER = re.compile(r"[-_.]?(?<![0-9])(?!(?:19|20)[0-9]{2}$)[0-9]+$")  # part_7, but not val2014
_HUB_ID = re.compile(r"(\w[\w.-]*)/(\w[\w.-]*)(?::(.+))?")
File = TypeVar("File", bound=PurePath)


@dataclass(frozen=True, kw_only=True)
class Shards:
    paths: tuple[Path, ...]
    name: str
    """What the user called them."""
    part: str | None = None
    """In `FILE:PART`: a sheet, a key, or a value of the split column."""


def find_shards(names: Sequence[PathLike], *, hub: bool = True) -> Shards:
    files, parts = zip(*(_without_part(as_path(name)) for name in names), strict=True)
    if len(set(parts)) > 1:
        raise ZooError("The shards of a split all name one part, or none does.")
    paths = tuple(dict.fromkeys(path for file in files for path in _files(file, hub)))
    name = str(as_path(names[0])) + (f" and {len(names) - 1:,} more" if names[1:] else "")
    if len({suffix_of(path) in JSON or suffix_of(path) for path in paths}) > 1:
        kinds = ", ".join(sorted({suffix_of(path) or "no suffix" for path in paths}))
        raise ZooError(f"The shards of a split are of one kind, and those of {name} are not: {kinds}.")
    for shards in _splits(paths).values():
        if (numbered := _NUMBERED.search(shards[0].name)) and len(shards) < int(numbered[1]):
            warnings.warn(
                f"Only {len(shards):,} of this split's {int(numbered[1]):,} shards were read. "
                f"To read all, name {_pattern(shards[0])!r}, in quotes.",
                ZooWarning,
                stacklevel=3,
            )
    return Shards(paths=paths, name=name, part=parts[0])


def is_hub_id(path: PurePath, folder: PathLike = "") -> bool:
    """Say whether a name that no file in `folder` has is for the hub. A mistyped path is not sent there."""
    if not (id := _HUB_ID.fullmatch(path.as_posix())):
        return False
    in_folder = os.path.isdir(Path(folder, id[1]))  # noqa: PTH112
    if id[3]:  # which is a part of a file if that exists
        return not (in_folder and glob.glob(str(Path(folder, id[1], id[2]))))  # noqa: PTH207
    return not (in_folder or suffix_of(path) in (*_DATA, ".txt"))


def suffix_of(path: PurePath) -> str:
    """Return the suffix that says how a file is laid out, which for val.json.gz is .json."""
    return PurePath(_unpacked_name(path)).suffix.lower()


def joined(documents: Sequence[Any], name: str) -> Any:
    """Merge the shards' contents into one document. Lists are chained, at the top or under a key."""
    if not all(isinstance(document, dict) for document in documents):
        return [record for each in documents for record in (each if isinstance(each, list) else [each])]
    whole: dict[str, Any] = {}
    by_id = all(isinstance(value, dict) for value in documents[0].values())
    for document in documents:
        for key, value in document.items():
            if isinstance(value, list) and isinstance(whole.setdefault(key, []), list):
                whole[key] += value
            elif key in whole and (by_id or whole[key] != value):
                raise ZooError(f"The shards of {name} cannot be joined: two of them give the key {key!r}.")
            else:
                whole[key] = value
    return whole


def _without_part(path: Path) -> tuple[Path, str | None]:
    file, _, part = str(path).rpartition(":")
    if file and not os.path.lexists(path) and (os.path.isfile(file) or ("*" in file and glob.glob(file))):  # noqa: PTH113, PTH207
        return Path(file), part
    return path, None


def _files(path: Path, hub: bool) -> list[Path]:
    # Path's own tests raise on an overlong name.
    if os.path.isdir(path):  # noqa: PTH112
        return _in_folder(path)
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    if matches := [Path(match) for match in glob.glob(str(path)) if os.path.isfile(match)]:  # noqa: PTH113, PTH207
        return sorted(matches, key=_in_order)
    if hub and is_hub_id(path):
        repository, _, split = path.as_posix().partition(":")
        return _from_hub(repository, split)
    near = get_close_matches(str(path).lower(), map(label, entries("benchmark")), 1, 0.75) if hub else []
    raise ZooError(f"There is no file {path}." + "".join(f" Did you mean the benchmark {name}?" for name in near))


def _in_folder(folder: Path) -> list[Path]:
    """List the shards of the one split in a folder, or in its subfolder `data`, where the hub keeps them."""
    splits = _splits(filter(_is_data, folder.glob("*"))) or _splits(filter(_is_data, folder.glob("data/*")))
    if len(splits) == 1:
        return splits.popitem()[1]
    held = ", ".join(repr(_pattern(files[0]) if files[1:] else str(files[0])) for files in list(splits.values())[:8])
    raise ZooError(f"{folder} is a folder " + (f"of several splits. Name one: {held}." if held else "of no data file."))


def _from_hub(repository: str, split: str | None) -> list[Path]:
    from huggingface_hub import HfApi, metadata_load

    hub = HfApi()
    try:
        listed = [*map(PurePosixPath, hub.list_repo_files(repository, repo_type="dataset"))]
        splits = _splits(filter(_is_data, listed))
        chosen = [files for name, files in splits.items() if not split or f"/{name}".endswith(f"/{split}")]
        if len(chosen) != 1 and split and PurePosixPath("README.md") in listed:
            card = metadata_load(hub.hf_hub_download(repository, "README.md", repo_type="dataset")) or {}
            chosen = _in_card(card, split, sorted(filter(_is_data, listed), key=_in_order))
        if len(chosen) != 1:
            offer = ", ".join(f"{repository}:{name.removeprefix('data/')}" for name in list(splits)[:20])
            raise ZooError(f"Name one split of {repository}: {offer or 'it has no file that can be read'}.")
        return [Path(hub.hf_hub_download(repository, str(file), repo_type="dataset")) for file in chosen[0]]
    except ZooError:
        raise
    except Exception as error:  # the client passes on its HTTP library's own
        raise ZooError(
            f"There is no file {repository}, and the hub's data set of that name cannot be fetched "
            f"({type(error).__name__}). For a private or gated one, run `hf auth login`."
        ) from error


def _in_card(card: dict[str, Any], split: str, files: list[File]) -> list[list[File]]:
    """Find a split whose files are not named for it, from the `configs` of the data set's card."""
    found = []
    for config in card.get("configs", ()):
        for each in config["data_files"] if isinstance(config.get("data_files"), list) else ():
            if isinstance(each, dict) and split in (each["split"], f"{config.get('config_name')}/{each['split']}"):
                patterns = [each["path"]] if isinstance(each["path"], str) else each["path"]
                found.append([file for file in files if any(fnmatch(str(file), pattern) for pattern in patterns)])
    return list(filter(None, found))


def _is_data(path: PurePath) -> bool:
    metadata = path.name.startswith((".", "~$", "dataset_info"))
    return suffix_of(path) in _DATA and not metadata


def _splits(files: Iterable[File]) -> dict[str, list[File]]:
    """Group files by their name without its shard number, each group in order."""
    splits: dict[str, list[File]] = {}
    for file in sorted(files, key=_in_order):
        splits.setdefault((file.parent / _split_name(file)).as_posix(), []).append(file)
    return splits


def _split_name(path: PurePath) -> str:
    stem = PurePath(_unpacked_name(path)).stem
    return (_NUMBERED if _NUMBERED.search(stem) else _COUNTER).sub("", stem)


def _pattern(shard: PurePath) -> str:
    return str(shard.parent / f"{_split_name(shard)}{'-' if _NUMBERED.search(shard.name) else ''}*{shard.suffix}")


def _unpacked_name(path: PurePath) -> str:
    return path.stem if path.suffix.lower() in GZIP else path.name


def _in_order(path: PurePath) -> str:
    """Return a sort key by which part2 comes before part10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), str(path))
