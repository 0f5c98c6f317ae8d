"""Every command that writes a folder, through every mishap. Nothing is lost, and a repeat ends as if unbroken."""

import csv
import errno
import itertools
import json
import os
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from faults import write_task
from stored import leave
from stored.surface import colours
from sweeps.conftest import inline  # noqa: F401

import zoo
from zoo.evaluation.calibrating import calibrate
from zoo.exporting import to_onnx

pytestmark = [pytest.mark.filterwarnings("ignore::zoo.ZooWarning"), pytest.mark.usefixtures("inline", "quick")]
OPTIONS = {"tiny": True, "epochs": 2, "batch_size": 16, "checkpoint_minutes": 0}
KINDS = ["run", "sweep", "fit", "evaluation", "scores", "answers", "calibration", "export", "report", "benchmark"]
_TIMES = {"seconds", "spent", "again", "needs", "minutes", "training"}


@dataclass
class Command:
    run: Any
    other: Any
    """The same kind of job, with other settings. None where a later one may replace it."""
    editable: str


@pytest.fixture
def quick(monkeypatch):
    """Plots and graphs take nearly all the time, and are written as any other file is."""

    def write(network, folder, checker, int8):
        for name in ("model.onnx", "example.py", "README.md"):
            (folder / name).write_text(name)
        return {}

    monkeypatch.setattr(to_onnx, "write", write)
    monkeypatch.setattr("zoo.training.loop.plot_progress", lambda log, metric, path: path.write_text("plot"))
    for module in ("evaluation", "sweeps"):
        monkeypatch.setattr(f"zoo.{module}.page.plot", lambda *_, **__: "")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "photos").mkdir()
    zoo.train(leave.SEEING, colours(4), out=folder / "first", **OPTIONS)
    zoo.train(leave.BLIND, colours(4), out=folder / "second", **OPTIONS)
    return folder, zoo.read(write_task(folder / "photos", photos=30))


@pytest.fixture
def commands(inputs):
    (folder, data), first, second = inputs, inputs[0] / "first", inputs[0] / "second"
    model, table = zoo.load(first), zoo.Table.read(Path(leave.__file__).with_name("format-1"))

    def ask(out, **options):
        return zoo.ask_folder(model, folder / "photos", leave.QUESTIONS, out=out / "answers.csv", **options)

    def kind(run, editable, **other):
        return Command(run, other and (lambda out: run(out, **other)), editable)

    return {
        "run": kind(lambda out, **o: zoo.train(leave.BLIND, data[:8], out=out, **OPTIONS | o), "best/README.md", lr=1),
        "sweep": kind(lambda out, n=8: zoo.sweep(leave.BLIND, data[:n], out=out, **OPTIONS), "leaderboard.tex", n=6),
        "fit": kind(lambda out, **o: leave.fit(out, **o), "fit.txt", seed=1),
        "evaluation": kind(
            lambda out, **o: zoo.evaluate(model, data[:20], batch_size=1, metrics=(), out=out, **o),
            "predictions.csv",
            limit=2,
        ),
        "scores": kind(lambda out, a="red": zoo.score([a] * 4, data[:4], metrics=(), out=out), "report.html", a="no"),
        "answers": kind(ask, "answers.csv", beams=2),
        "calibration": kind(lambda out, of=first: calibrate(of, data, out=out), "README.md", of=second),
        "export": kind(model.export, "example.py"),
        "report": kind(table.export, "leaderboard.md"),
        "benchmark": kind(lambda out: zoo.benchmark(model, data[:4], out=out), "leaderboard.tex"),
    }


def contents(folder):
    """Every file that people see, apart from the times that it records."""

    def timeless(value):
        if isinstance(value, dict):
            return {key: timeless(each) for key, each in value.items() if key not in _TIMES}
        return list(map(timeless, value)) if isinstance(value, list) else value

    found = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and not {".zoo", ".locks", "logs"} & set(path.relative_to(folder).parts):
            if path.suffix in (".json", ".jsonl"):
                lines = [path.read_text()] if path.suffix == ".json" else path.read_text().split("\n")
                found[name] = [timeless(json.loads(line)) for line in lines if line]
            elif path.name == "leaderboard.csv":
                found[name] = timeless(list(csv.DictReader(path.read_text("utf-8-sig").splitlines())))
            else:
                found[name] = path.name in ("fit.txt", "report.html") or path.stem == "leaderboard" or path.read_bytes()
    return found


def at_each_write(monkeypatch, act):
    """Call `act` before each change to a name, and each append. Files are written under a draft's name first."""
    for name in ("rename", "replace", "link"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a, real=real, **k: (act(a[1]), real(*a, **k))[1])
    opened = Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, mode="r", *a, **k: (mode == "a" and act(path), opened(path, mode, *a, **k))[1]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_survives_a_kill_or_a_failure_at_its_writes(kind, commands, tmp_path, monkeypatch):
    command, out, copies = commands[kind], tmp_path / "out", []

    def snapshot(target):  # all that a kill at this moment would leave
        if Path(target).is_relative_to(out) and out.exists():
            copies.append(shutil.copytree(out, tmp_path / f"killed-{len(copies)}"))

    with monkeypatch.context() as patch:
        at_each_write(patch, snapshot)
        command.run(out)
    unbroken, count = contents(out), len(copies)
    assert count >= 3
    # The larger jobs are made of runs and evaluations, whose every write is tried. ZOO_TEST_ALL tries theirs too.
    every = 1 if os.environ.get("ZOO_TEST_ALL") else {"sweep": 5, "fit": 19, "benchmark": 3}.get(kind, 1)
    for killed in copies[::every]:
        shutil.rmtree(out)
        command.run(killed.rename(out))
        assert contents(out) == unbroken, killed.name
    for failing in range(0, count, max(count // 4, 1)):
        shutil.rmtree(out)
        writes = itertools.count()

        def full(target, writes=writes, failing=failing):
            if Path(target).is_relative_to(out) and next(writes) >= failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, pytest.raises(zoo.ZooError, match="No space left"):
            at_each_write(patch, full)
            command.run(out)
        command.run(out)
        assert contents(out) == unbroken, failing


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_is_safe_from_a_second_process_other_commands_and_edits(kind, commands, tmp_path, monkeypatch):
    command, out, refusals, rivals = commands[kind], tmp_path / "out", [], []

    def rival():
        try:
            command.run(out)
        except zoo.ZooError as error:
            refusals.append(str(error))

    def meanwhile(target):  # a lock holds between threads as it does between processes
        if not rivals and Path(target).is_relative_to(out):
            rivals.append(threading.Thread(target=rival))
            rivals[0].start()
            rivals[0].join(0.5 if kind in ("sweep", "report") else 60)  # these two take turns instead

    with monkeypatch.context() as patch:
        at_each_write(patch, meanwhile)
        command.run(out)
        rivals[0].join()
    assert ["Another process" in each for each in refusals] == [True] * (kind not in ("sweep", "report"))

    before = contents(out)
    others = [] if kind == "answers" else [commands[each].run for each in KINDS if each not in (kind, "answers")]
    for other in filter(None, [command.other, *others]):
        with pytest.raises(zoo.ZooError, match="holds"):
            other(out)
    assert contents(out) == before

    (out / command.editable).write_text("mine")
    (out / "notes.txt").write_text("mine")
    if kind == "answers":
        with pytest.raises(zoo.ZooError, match="edited since"):
            command.run(out)
    else:
        command.run(out)
    assert (out / command.editable).read_text() == (out / "notes.txt").read_text() == "mine"


def test_a_changed_default_or_a_new_setting_never_mixes_unlike_work(tmp_path, monkeypatch):
    sweep, run = (lambda **o: zoo.sweep(leave.BLIND, colours(4), out=tmp_path / "s", **OPTIONS, **o)), tmp_path / "r"
    sweep()
    zoo.train(leave.BLIND, colours(4), out=run, **OPTIONS)
    settings = zoo.training.settings.Settings
    usual = settings.defaults()
    monkeypatch.setattr(settings, "defaults", lambda metric="accuracy": usual | {"lr": 0.5})
    records = [json.loads((tmp_path / "s" / each["run"] / "run.json").read_bytes()) for each in sweep(seeds=2).trials]
    assert [each["identity"]["settings"]["lr"] for each in records] == [usual["lr"]] * 2
    assert zoo.train(leave.BLIND, colours(4), out=run, **OPTIONS).best_epoch == 2
    record = json.loads((run / "run.json").read_bytes())
    del record["identity"]["settings"]["prompt"]  # as if it had been stored before there was such a setting
    (run / "run.json").write_text(json.dumps(record))
    with pytest.raises(zoo.ZooError, match="prompt was null"):
        zoo.train(leave.BLIND, colours(4), out=run, prompt="Say: {question}", **OPTIONS)
