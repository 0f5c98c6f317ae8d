"""`zoo.sweep`: checking everything that can be checked, and then running the trials that are still to run."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import PurePath
from typing import Any

from filelock import FileLock

from zoo.catalog import lookup
from zoo.data.checks import usable
from zoo.data.examples import Dataset
from zoo.data.identity import describe_data, file_digests, json_digest
from zoo.data.reading import read
from zoo.data.splits import hold_out, one_split, training_splits
from zoo.errors import ZooError
from zoo.evaluation.ranking import CIRCULAR, Ranking, own_metric
from zoo.evaluation.spelling import counted
from zoo.files import PathLike, as_path
from zoo.model.building import outline
from zoo.model.description import sizes
from zoo.network.blueprint import Blueprint
from zoo.parts.photo import Photo
from zoo.progress import Pace, say
from zoo.sweeps.benchmarking import are_several, readers_of
from zoo.sweeps.engines import Engine, Machines
from zoo.sweeps.factors import find_baseline, name_defaults
from zoo.sweeps.filling import Filling, column_of
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.grid import plan
from zoo.sweeps.inputs import with_inputs
from zoo.sweeps.leaderboard import label, varied_settings
from zoo.sweeps.patterns import require_few
from zoo.sweeps.table import Table
from zoo.sweeps.tasks import Task
from zoo.sweeps.trial import Trial
from zoo.sweeps.work import Work
from zoo.training.settings import INCIDENTAL, LOSS, Settings
from zoo.training.train import warn_of_overlap


def sweep(
    patterns: str | Sequence[str],
    data: Any,
    *,
    out: PathLike,
    val: Any = None,
    test: Any = None,
    seeds: int | Sequence[int] = 1,
    grid: Mapping[str, Sequence[Any]] | None = None,
    exclude: str | Sequence[str] = (),
    blind: bool = False,
    baseline: str | None = None,
    dry_run: bool = False,
    retry: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    tiny: bool = False,
    pretrained: bool = True,
    device: str = "auto",
    **settings: Any,
) -> Table:
    """Train every model that the patterns name, and compare them. Repeating the call carries on in `out`.

    A trial is its resolved name, its settings and its seed. Several calls may share `out`, and never run the same
    trial. A call is refused if the data, a file that an option names, a plugin's version or a model in `start_from` has
    changed under trials that have begun. Failed trials do not count, so mend the cause and `retry` them. A failed write
    stops the sweep, and fails no trial. A sweep keeps the default settings that it began under.

    On Ray, a trial takes a GPU, or a node where there are none, and is restarted up to three times if its node dies.
    Features go to `cache/` in `out` unless ZOO_CACHE is set, so that the nodes share them.

    Args:
        patterns: Names, recipes or transformers ids, with `{a,b}` alternatives anywhere and `*` for a whole slot.
        data: The training split, or anything that `zoo.read` takes. For several sets, give `zoo.mix(a, b)`.
        out: The sweep's folder, with each trial's run in `runs/ID/`, and the tables.
        val: Chooses each trial's best epoch. Without it, a tenth of the photos is held out.
        test: Ranks the trials. Without it, the validation split does that too. Of a list or a dict of test
            sets the first ranks, and every finished trial is scored on them all. Only the first is fixed once set.
        seeds: How many, counted from 0; or the seeds themselves.
        grid: For some training settings, the values to try, as `{"lr": [1e-3, 3e-4]}` or `{"prompt": [...]}`.
        exclude: Patterns of the models to leave out. A part matches whatever further options it has.
        blind: Add each model's twin that sees no photo.
        baseline: The model that the others are compared with, by its label or by the parts that tell it apart.
        dry_run: List the trials with their sizes. It fetches no weights and writes nothing.
        retry: Run the failed trials again.
        workers: Trials at once. By default one for each GPU, or with no GPU one for each machine.
            With a part from `@zoo.register`, trials run in this process, one at a time.
        ray: The address of a Ray cluster to run on.
        tiny, pretrained, device: As in `zoo.build`.
        settings: Training settings for every trial, as `zoo.train` takes them. `metric` ranks the trials too,
            unless it is "loss", which does not compare between models.
    """
    machines, folder = Machines(device, workers, ray), SweepFolder(as_path(out).absolute())
    folder.job.check()
    data, val = read(data), None if val is None else read(val)
    defaults = folder.job.defaults(Settings.defaults())
    shared = Settings.of(defaults, settings)
    planned: dict[str, Any] = {"grid": grid or {}, "blind": blind, "defaults": defaults}
    trials = plan(_texts(patterns), settings=settings, seeds=_seeds(seeds), exclude=_texts(exclude), **planned)
    blueprints = [Blueprint.of(name) for name in {trial.qualified for trial in trials if trial.status == "waiting"}]
    _require_runnable(trials, blueprints, dry_run)
    check = Photo.check if any(each.image.traits.needs_pixels for each in blueprints) else None
    tests = {} if test is None else readers_of(test if are_several(test) else [read(test)])
    first, *others = list(tests) or [""]
    splits = checked_splits(
        {"training": data, "validation": val, "test": tests[first]() if tests else None}, shared, check
    )
    further = {name: _checked_test(tests[name](), name, splits["training"], shared, check) for name in others}
    ranked = splits.get("test") or splits["validation"]
    named = shared.metric if "metric" in settings and shared.metric != LOSS else None
    ranking = Ranking(named or own_metric(ranked))
    work = Work(
        folder=folder,
        train=splits["training"],
        val=splits["validation"],
        test=splits.get("test"),
        tiny=tiny,
        pretrained=pretrained and not tiny,
        settings=defaults | shared.model_dump(include=INCIDENTAL),
        skip_bad=shared.skip_bad,
        metrics=() if ranking.name == CIRCULAR else (ranking.name,),
    )
    trials, figure, (identity, fields) = with_inputs(trials), ranking.figure(ranked), described(work, ranking, defaults)
    folder.check(identity, fields["test data"], trials)
    columns = [column_of(name, each, {}) for name, each in further.items()]
    fields["further tests"] = [each.model_dump() | {"metric": named or each.metric} for each in columns]
    known = [*trials, *(folder.trials() if baseline and folder.job.read() else ())]
    fields |= {"test label": first, "baseline": baseline and find_baseline(known, baseline).id}
    metrics = {ranking.name, *(each.metric for each in columns), *(trial.settings.get("metric") for trial in trials)}
    registered = _registered(blueprints, metrics)
    if registered and ray is not None:
        raise ZooError(
            f"{registered} was added with @zoo.register, so a Ray cluster cannot see it. Leave out `ray`, or move it "
            "into a package that `zoo new-plugin` writes, and install that on every node."
        )
    if dry_run:
        return Table(_foresee(trials, folder, splits["training"], tiny))
    if registered:
        say(f"{registered} was added with @zoo.register, so the trials run in this process, one at a time.")
    with closing(machines.start(work, here=bool(registered))) as engine:
        retried = folder.enrol(identity, trials, retry=retry, **fields)
        _run(engine, folder, {trial.id for trial in trials}, retried, figure)
    if further:
        with FileLock(folder.path / ".locks" / "further tests"):  # commands on one sweep take turns at this
            runs = {trial.id: str(folder.run(trial.id)) for trial in folder.trials() if trial.status == "done"}
            readers, options = (
                {name: partial(read, each) for name, each in further.items()},
                {"batch_size": shared.batch_size},
            )
            filling = Filling(path=folder.path, models=runs, columns=columns, readers=readers, options=options)
            filling.reopen()
            filling.run(machines, here=bool(registered))
    table = Table.read(folder.path)
    table.export(folder.path)
    return table


def described(work: Work, ranking: Ranking, defaults: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a sweep's identity, and the other fields of its record. Neither depends on the models asked for."""
    train, val, test = (
        split and describe_data(split, file_digests(split)) for split in (work.train, work.val, work.test)
    )
    labels = json_digest([e.answer_type, e.group, e.official, dict(e.fields)] for e in work.test or work.val)
    splits = {"training": work.train, "validation": work.val, "test": work.test}
    sources = {name: _source(split) for name, split in splits.items() if split}
    return (
        {"tiny": work.tiny, "pretrained": work.pretrained, "training data": train, "validation data": val},
        {"test data": test, "labels": labels, "metric": ranking.name, "defaults": defaults, "sources": sources},
    )


def _source(split: Dataset) -> str:
    """Describe a split by its size and its files' names, without their paths."""
    files = [PurePath(each).name for each in dict.fromkeys(e.source or split.source for e in split) if each]
    return counted(len(split), "question") + f" from {', '.join(files)}" * bool(files)


def _run(engine: Engine, folder: SweepFolder, planned: set[str], retried: set[str], figure: str) -> None:
    def waiting() -> list[Trial]:
        return [trial for trial in folder.trials() if trial.id in planned and trial.status == "waiting"]

    # A retry goes without: it is the way on for a model that fails only in its tiny form.
    unproven: dict[str, list[str]] = defaultdict(list)
    for trial in waiting():
        if trial.id not in retried and not folder.run(trial.id).exists():
            unproven[trial.qualified].append(trial.id)
    if unproven:
        say(f"Trying {len(unproven):,} combination{'s' * (len(unproven) > 1)} in tiny form.")
    for task in engine.map([Task(ids=tuple(ids), rehearsal=True) for ids in unproven.values()]):
        if (trial := folder.trial(task.ids[0])).status == "failed":
            say(f"{trial.name} failed. {trial.reason}")
    varied = varied_settings(trials := name_defaults(folder.trials()))
    labels = {trial.id: label(trial, varied) for trial in trials}
    # What another command holds is passed by at first, and waited for at the end: that command may be killed.
    for wait in (False, True):
        tasks = [Task(ids=(trial.id,), wait=wait) for trial in waiting()]
        pace = Pace(len(tasks))
        for count, task in enumerate(engine.map(tasks), 1):
            trial = folder.trial(task.ids[0])
            outcome = {
                "done": f"{figure} {trial.metrics[figure]:.4g}" if figure in trial.metrics else "done",
                "failed": f"failed. {trial.reason}",
            }.get(trial.status, "another command is running it")
            say(f"[{count:,} of {len(tasks):,}{pace.left(count)}] {labels[trial.id]}, seed {trial.seed}: {outcome}")


def _texts(patterns: str | Sequence[str]) -> list[str]:
    texts = list(patterns) if isinstance(patterns, list | tuple) else [patterns]
    if wrong := [text for text in texts if not isinstance(text, str)]:
        raise ZooError(f"A pattern is text, not {wrong[0]!r}. In YAML, quote one that starts with a brace or a star.")
    return list(map(str, texts))


def _seeds(seeds: int | Sequence[int]) -> Sequence[int]:
    if isinstance(seeds, int):
        require_few(seeds)
        seeds = range(seeds)
    if not isinstance(seeds, list | tuple | range) or not seeds:
        raise ZooError("seeds is a count of at least 1, or a list of seeds.")
    return seeds


def _require_runnable(trials: Sequence[Trial], blueprints: Sequence[Blueprint], dry_run: bool) -> None:
    if not trials:
        raise ZooError("The sweep has no trials: give a pattern that the exclusions do not wholly cover.")
    if not blueprints and not dry_run:
        raise ZooError(f"None of the combinations can work. {trials[0].name}: {trials[0].reason}")


def _registered(blueprints: Sequence[Blueprint], metrics: Collection[str | None]) -> str | None:
    """Name a part or a metric of the sweep that only this process can see, if there is one."""
    used = [choice.entry for blueprint in blueprints for choice in blueprint.members]
    used += [each for each in lookup.entries("metric") if each.name in metrics or lookup.label(each) in metrics]
    return next((f"The {each.kind} {each.name!r}" for each in used if each.plugin == lookup.LOCAL.name), None)


def checked_splits(given: Mapping[str, Any], settings: Settings, check: Any) -> dict[str, Dataset]:
    """Checked and divided once, so that all trials learn from the same rows and are scored on the same."""
    training, marked = training_splits(read(given["training"]))
    given = {
        **given,
        "training": training,
        "validation": marked if given["validation"] is None else given["validation"],
    }
    splits = {
        name: usable(one_split(read(data)), check_photo=check, need_answers=True, skip_bad=settings.skip_bad)
        for name, data in given.items()
        if data is not None or name == "training"
    }
    if "validation" not in splits:
        splits["training"], splits["validation"] = hold_out(splits["training"], settings.holdout)
    else:
        warn_of_overlap(splits["training"], splits["validation"], "validation")
    if "test" in splits:
        warn_of_overlap(splits["training"], splits["test"], "test")
    return splits


def _checked_test(data: Dataset, name: str, training: Dataset, settings: Settings, check: Any) -> Dataset:
    data = usable(one_split(data), check_photo=check, need_answers=True, skip_bad=settings.skip_bad)
    warn_of_overlap(training, data, name)
    return data


def _foresee(trials: Sequence[Trial], folder: SweepFolder, data: Dataset, tiny: bool) -> list[Trial]:
    """The trials as they stand, with the sizes that the waiting ones will have."""
    known = {trial.id: trial for trial in folder.trials()} if folder.job.read() else {}
    found: dict[str, dict[str, Any]] = {}
    for name in dict.fromkeys(trial.qualified for trial in trials if trial.status == "waiting"):
        try:
            model = outline(name, tiny=tiny)
            model.grow(data)
            found[name] = dict(sizes(model))
        except ZooError as error:
            found[name] = {"reason": f"Its size is unknown. {error}"}
    return [known.get(trial.id, trial).model_copy(update=found.get(trial.qualified, {})) for trial in trials]
