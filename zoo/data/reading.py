"""`zoo.read`: whatever the user has, as a `Dataset`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from zoo.catalog.lookup import as_meant, claims, entries, find, label, plugin_of
from zoo.catalog.plugins import DISTRIBUTION
from zoo.data.benchmarks import benchmark_in, entry_named
from zoo.data.examples import Dataset, Example, photos_of
from zoo.data.finding import tell_namesakes_apart
from zoo.data.format import Format
from zoo.data.markers import without_history
from zoo.data.parsing import collector_paused
from zoo.data.photo_tables import is_photo_table, with_photos_from
from zoo.data.shards import find_shards
from zoo.data.source import Source
from zoo.data.splits import divided
from zoo.errors import ZooError, ZooWarning, noted, suggest
from zoo.files import PathLike, as_path


def read(
    data: Any,
    *,
    images: PathLike | None = None,
    columns: str | Mapping[str, str] | None = None,
    encoding: str | None = None,
    format: str | None = None,
    annotations: PathLike | None = None,
) -> Dataset:
    """Read one split: a file, its shards, a hub id, records, a Hugging Face dataset, a data frame or `Example`s.

    No photo is opened, though each PDF is once, to count its pages. Faulty rows are kept: training and evaluation list
    them before they start, by the number that a spreadsheet shows, or in JSON by the record's place from 1. `zoo info
    FORMAT` gives each layout, and `zoo info table` the usual names of columns.

    A photo's name is looked up under `images`, or else beside the file and in the folder `images` there. Backslashes,
    other letter case and a missing suffix are allowed for. Under `images`, leading folders are dropped one by one until
    a file is found. A photo's id is its file's name without the suffix; absent files that share a name add their
    folders, as `scan1/a`.

    Args:
        data: Shards are a folder, a glob or a list of paths. A hub id is `owner/name:split` or
            `owner/name:config/split`. `FILE:PART` is one sheet of a workbook, one key of a JSON object, or the rows
            with that value in a split column. A benchmark's name, such as "mmmu", reads it from the hub, with its
            prompt, answers' length and metric, and "mmmu=PATH" reads a copy under the same rules. A file goes before a
            benchmark of its name, which is then "builtin:mmmu".
        images: The photos' folder. For GQA it may be a Parquet table with the columns `id` and `image`.
        columns: The roles of a table's own columns, as `{"image": "photo"}` or `"image=photo,answer=a"`, by name,
            number or dotted path. An empty name ignores a column. `group` names one, such as a patient's id, whose rows
            are not independent. `split` names the one that divides the rows, in place of one that is found by its name
            or by values such as train and test. `questions=a+b` names the columns of answers in a table that has a row
            for each photo. `history=` reads each exchange of a conversation without the turns before it.
        encoding: The file's, if it is not UTF-8. It is never guessed.
        format: One from `zoo list format`, instead of recognising it. A benchmark's name that is no format's reads
            `data` under that benchmark's rules.
        annotations: A separate file with the answers: a table with question ids, or an object from id to answer.

    Raises:
        AmbiguityError: The file has two readings that give different results. Its `readings` hold the options.
    """
    roles = _column_map(columns)
    if "history" in roles:
        if roles.pop("history"):
            raise ZooError("Earlier turns come from chat records, not a column. To leave them out, write history=.")
        whole = read(data, images=images, columns=roles, encoding=encoding, format=format, annotations=annotations)
        return whole.subset(map(without_history, whole))
    if isinstance(data, Dataset):
        return data
    table = images if images is not None and is_photo_table(images) else None
    if images is not None and not table and not os.path.isdir(as_path(images)):  # noqa: PTH112 (Path's raises on an overlong name)
        raise ZooError(f"There is no folder {images} to take photos from.")
    with collector_paused(), noted() as notes:
        content: Any = [data] if isinstance(data, str | os.PathLike) else _records(data)
        if _all_are(content, Example):
            return Dataset(content)
        if isinstance(content, list) and isinstance(content[0], Dataset):
            raise ZooError("This is a list of several sets. To make one of them, use zoo.mix(a, b).")
        entry, name = None, ""
        if _all_are(content, str | os.PathLike):
            if suite := entry_named("suite", content[0]):
                raise ZooError(f"{suite.name} is a suite. Name one of its benchmarks: {', '.join(suite.benchmarks)}.")
            entry, content = benchmark_in(content)
            if entry and not content:
                name, content = label(entry), [entry.data] if isinstance(entry.data, str) else entry.data
                images = images or entry.images
                table = images if images and is_photo_table(images) else None
            content = find_shards(content)
            if images is None and len({path.parent for path in content.paths}) > 1:
                raise ZooError(f"The files of {content.name} lie in several folders. Name the photos' with --images.")
        if format and claims("benchmark", format) and not claims("format", format):
            entry, format = find("benchmark", format), None
        if entry and entry.format and not format:
            format = as_meant("format", entry.format, entry.plugin)
        roles = _column_map(entry.columns if entry else None) | roles
        group, split = roles.pop("group", ""), roles.pop("split", None)
        source = Source(
            content, images=None if table else images, columns=roles, encoding=encoding, annotations=annotations
        )
        source.reserved = tuple(filter(None, (group, split)))
        layout: Format = find("format", format).load()() if format else _recognise(source)
        examples = _examples(layout, source)
        examples = with_photos_from(table, examples) if table else examples
    if annotations is not None and not any(example.answers for example in examples):
        raise ZooError(f"{annotations} has no answer for any question id of {source}.")
    name = name or (str(source) if source.path else "")
    if group:
        examples = _grouped(examples, group, source)
    dataset = Dataset(examples, source=name, result_keys=layout.result_keys, metric=layout.metric, notes=notes)
    dataset.prompt, dataset.max_tokens = layout.prompt, layout.max_tokens
    if entry:
        entry.applied_to(dataset)
        dataset.metric = as_meant("metric", dataset.metric, entry.plugin)
    used = photos_of(dataset.with_rotations())  # a format also looks up names that turn out to be no photo's
    tell_namesakes_apart(photo for key, photo in source._photos.items() if key in used)
    return divided(dataset, split, source._part)


def _grouped(examples: list[Example], column: str, source: Source) -> list[Example]:
    names = [str(name) for example in examples[:1000] for name in example.fields]
    column = column if column in names else next((name for name in names if name.lower() == column.lower()), column)
    groups = [source.as_text(source.cell(example.fields, column)) or None for example in examples]
    if not any(groups):
        raise ZooError(f"{source} has no column {column!r} to group by. {suggest(column, names)}")
    return [replace(each, group=group or each.group) for each, group in zip(examples, groups, strict=True)]


def _all_are(content: Any, kind: Any) -> bool:
    return isinstance(content, list) and all(isinstance(item, kind) for item in content)


def _examples(layout: Format, source: Source) -> list[Example]:
    try:
        examples = list(layout.read(source))
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        fault = f"a record has no field {error}" if isinstance(error, KeyError) else error
        raise ZooError(f"Cannot read {source} in the {type(layout).__name__} format: {fault}.") from error
    if not examples:
        raise ZooError(f"There are no questions in {source}.")
    return examples


def _records(data: Any) -> Any:
    if isinstance(data, Mapping):
        if any(hasattr(split, "features") for split in data.values()):
            raise ZooError(f"This holds several splits. Choose one, as data[{next(iter(data))!r}].")
        return data
    if hasattr(data, "features") and hasattr(data, "with_format"):
        from zoo.data.arrow import dataset_records

        return dataset_records(data)
    if hasattr(data, "columns") and hasattr(data, "notna"):
        return data.astype(object).where(data.notna(), None).to_dict("records")
    if isinstance(data, Iterable) and not isinstance(data, bytes):
        if records := list(data):
            return records
        raise ZooError("There are no questions in the data.")
    raise ZooError(f"Data is a path, a list of records or a Hugging Face dataset, not {type(data).__name__}.")


def _column_map(columns: str | Mapping[str, str | int] | None) -> dict[str, str]:
    if not isinstance(columns, str):
        return {role: str(name) for role, name in (columns or {}).items()}
    pairs = [pair.partition("=") for pair in columns.split(",") if pair.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise ZooError(f"Cannot read the columns {columns!r}. Write them as image=photo,question=q,answer=a.")
    roles = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if len(roles) < len(pairs):
        raise ZooError(f"The columns {columns!r} give one role twice. Join several columns with +, as in answer=a+b.")
    return roles


def _recognise(source: Source) -> Format:
    """Find the source's format. Plugins are asked before the built-ins, of which the last takes any table."""
    built_in = [entry for entry in entries("format") if plugin_of(entry).package == DISTRIBUTION]
    for entry in (entry for entry in entries("format") if entry not in built_in):
        try:
            layout: Format = entry.load()()
            if _claims(layout, source):
                return layout
        except Exception as error:
            warnings.warn(f"The format {entry.name!r} is passed over: {error}", ZooWarning, stacklevel=3)
    for entry in built_in:
        layout = entry.load()()
        if layout.recognises(source):
            return layout
    raise ZooError(f"No format recognises {source}. `zoo list format` shows those installed.")


def _claims(layout: Format, source: Source) -> bool:
    try:
        return layout.recognises(source)
    except ZooError:  # it could not decode or parse the file, which is therefore not its own
        return False
