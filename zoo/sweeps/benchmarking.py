"""`zoo.benchmark`: many models on many benchmarks, as one table."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from zoo.catalog import lookup
from zoo.catalog.grammar import parse
from zoo.data.examples import Dataset
from zoo.data.reading import read
from zoo.data.suites import benchmarks_of
from zoo.errors import ZooError
from zoo.files import PathLike, as_path
from zoo.inference.predictor import as_predictor
from zoo.inputs.prompts import check_prompt
from zoo.network.devices import pick_device
from zoo.progress import say
from zoo.storage.job import Job
from zoo.sweeps.benchmark_table import BenchmarkTable, find_model
from zoo.sweeps.cells import Column
from zoo.sweeps.engines import Machines
from zoo.sweeps.filling import Filling, column_of
from zoo.sweeps.tasks import cause_of

_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
"""In a URL. A model's name is stored and printed without it."""


def benchmark(
    models: Any,
    files: Any = (),
    *,
    out: PathLike,
    suite: PathLike | None = None,
    limit: int | None = None,
    max_tokens: int | None = None,
    prompt: str | None = None,
    blind: bool = False,
    baseline: str | None = None,
    batch_size: int = 32,
    skip_bad: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "auto",
    **reading: Any,
) -> BenchmarkTable:
    """Score every model on every benchmark, and return the table. Repeating the call does only what is new in `out`.

    A cell that fails stops no other and raises nothing: see the table's `failed`.

    Each model is loaded once, and not at all if its cells are done and its files, plugins and hub commit are the same.
    A PEFT adapter is loaded every time. Any other predictor is known by its `name` and `identity()` alone. Old cells
    stay, and are used again if you change back. Tracebacks are in `logs/`.

    Args:
        models: Predictors, or whatever `zoo.load` takes. A dict, or (label, model) pairs, labels the rows.
        files: Benchmarks' names, or whatever `zoo.read` takes, one for each column. A dict gives each its label.
        out: The table's folder, with each cell's evaluation under `cells/`.
        suite: A registered suite, or a YAML list of more benchmarks. An item is a benchmark's name, or has any of
            `name`, `data`, `format`, `columns`, `images`, `prompt`, `max_tokens`, `metric` and `limit`. Without
            `data`, its `name` is a benchmark's. A `prompt` is refused for data with no open question.
        limit: Ask only the first questions of each benchmark.
        max_tokens: Where a written answer is cut off, in place of each benchmark's own limit.
        prompt: A template with `{question}`, in place of each benchmark's own.
        blind: Add each model's score without the photos. One of the zoo's that reads pixels and is no chat model gets
            one grey photo instead, as does a predictor that refuses a question without one.
        baseline: The model that the others are compared with.
        skip_bad: Leave out faulty rows. Differences then cover the questions that both models were asked.
        workers: Models at once. By default one for each GPU, or with no GPU one for each machine.
            A model that is given as an object runs in this process.
        ray: The address of a Ray cluster to run on.
        reading: Options of `zoo.read`, for every file.
    """
    machines, job = Machines(device, workers, ray), Job("benchmark", as_path(out).absolute())
    for name, count in {"limit": limit, "max_tokens": max_tokens, "batch_size": batch_size}.items():
        if count is not None and count < 1:
            raise ZooError(f"{name} must be at least 1, not {count}.")
    if prompt is not None:
        check_prompt(prompt)
    if ray is None:
        pick_device(device)
    job.check()
    named, labels = _named(models)
    baseline = find_model(labels, baseline) if baseline else None
    if not (readers := readers_of(files, suite, **reading)):
        raise ZooError("There is no benchmark to score on. Name one with --data, or several with --suite.")
    options: dict[str, Any] = {"limit": limit, "max_tokens": max_tokens, "prompt": prompt}
    options |= {"batch_size": batch_size, "skip_bad": skip_bad}
    columns = _columns(readers, options)
    filling = Filling(path=job.folder, models=named, columns=columns, readers=readers, options=options, blind=blind)
    registered = any(each.plugin == lookup.LOCAL.name for each in lookup.entries())
    if registered:
        say("Workers cannot see what @zoo.register has added, so the models run in this process, one at a time.")
    with job.claim({}):
        filling.reopen()
        job.update(models=labels, columns=[each.model_dump() for each in columns], blind=blind, baseline=baseline)
        filling.run(machines, here=registered)
        table = BenchmarkTable.read(job.folder)
        table.export(job.folder)
    return table


def readers_of(files: Any, suite: PathLike | None = None, **reading: Any) -> dict[str, Callable[[], Dataset]]:
    """Return a reader for each benchmark by its label, from a dict of them, a list of them, or one."""
    if are_several(files) and isinstance(files, Mapping):
        found = {str(label): list(readers_of([item], **reading).values()) for label, item in files.items()}
        listed = readers_of((), suite, **reading)
        if wrong := [label for label, readers in found.items() if readers[1:] or label in listed]:
            raise ZooError(f"The label {wrong[0]!r} would stand for several benchmarks. Give each its own.")
        return {label: readers[0] for label, readers in found.items()} | listed
    items = list(files) if are_several(files) else [files]
    # Records in memory are read at once, since an iterator can be read only once.
    items = [each if isinstance(each, str | os.PathLike | Dataset) else read(each, **reading) for each in items]
    return benchmarks_of(items, suite, **reading) if items or suite else {}


def are_several(files: Any) -> bool:
    """Say whether this is a list or a dict of sets of questions, rather than one set's records."""
    if not isinstance(files, list | tuple | Mapping):
        return False
    items, nested = (files.values(), Dataset) if isinstance(files, Mapping) else (files, Dataset | list)
    return all(isinstance(each, str | os.PathLike | nested) or hasattr(each, "shape") for each in items)


def _columns(readers: Mapping[str, Callable[[], Dataset]], options: Mapping[str, Any]) -> list[Column]:
    """Read each benchmark in turn. One that cannot be read fails only its own cells, unless none can be."""
    columns, errors = [], []
    for label, reader in readers.items():
        try:
            columns.append(column_of(label, reader(), options))
        except Exception as error:
            errors.append(error)
            columns.append(Column(label=label, reason=cause_of(error)))
            if len(errors) == len(readers):
                raise errors[0] from None
            say(f"{label} cannot be read. {columns[-1].reason}")
    return columns


def _named(models: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """Return each model and its label, by the name that its outcomes are stored under."""
    models = list(models.items()) if isinstance(models, Mapping) else models
    listed = models if isinstance(models, list | tuple) else [models]
    given = [each if isinstance(each, tuple) and len(each) == 2 else (None, each) for each in listed]
    if not given:
        raise ZooError("There is no model to score. Name at least one.")
    named, labels = {}, {}
    for label, model in given:
        model = os.fspath(model) if isinstance(model, os.PathLike) else model
        name = _PASSWORD.sub("", model) if isinstance(model, str) else str(label or as_predictor(model).name)
        if name in named:
            hint = "Keep one." if isinstance(model, str) else 'Tell them apart with a dict, as {"old": a, "new": b}.'
            raise ZooError(f"Two of the models are {name!r}. {hint}")
        if not isinstance(model, str):
            as_predictor(model)
        named[name], labels[name] = model, str(label or (_short(name) if isinstance(model, str) else name))
    uses = Counter(labels.values())
    return named, {name: label if uses[label] == 1 else name for name, label in labels.items()}


def _short(source: str) -> str:
    """Return the last part of a path or a hub id, or of a name's option `model`."""
    with suppress(ZooError):
        term, *others = parse(source)
        if others or (term.options and "model" not in term.options):
            return source
        source = term.options.get("model", source)
    path = PurePath(source)
    return "/".join(path.parts[-2:]) if re.fullmatch("best|last", path.name) else path.name or source
