import json
import os
import signal

import pytest
from faults import finish, start, wait_for, write_task
from safetensors.torch import load_file

import zoo

PATTERN = "counted+{gru,lstm}+faulty+classifier"
FLAGS = "--tiny", "--device", "cpu", "--seeds", 2, "--epochs", 2, "--set", "batch_size=4", "--set", "lr=0.02"
OPTIONS = {"tiny": True, "device": "cpu", "epochs": 2, "batch_size": 4, "lr": 0.02}
# A launcher under which the command starts no worker, for a kill that would end that too.
ALONE = (
    "-c",
    """
import sys, zoo.cli.main, zoo.sweeps.engines as engines
engines.LocalEngine = lambda work, device, workers: engines.InlineEngine(work, device)
del sys.argv[1:3]
zoo.cli.main.main()
""",
)
pytestmark = pytest.mark.usefixtures("no_plots")


def findings(table, folder):
    """All but the times, and with the final weights."""
    weights = [(folder / trial["run"] / "last" / "model.safetensors").read_bytes() for trial in table["trials"]]
    timeless = {key: [each | {"seconds": 0} for each in table[key]] for key in ("trials", "leaderboard")}
    return table | timeless, list(map(hash, weights))


def test_a_sweep_killed_at_three_moments_gives_the_table_of_an_undisturbed_one(inline, faulty, task, tmp_path):
    out = tmp_path / "killed"
    command = "sweep", PATTERN, "--train", task, "--out", out, *FLAGS, "--set", "checkpoint_minutes=0"

    def statuses():
        return sorted(trial["status"] for trial in zoo.Table.read(out).trials)

    # In the second epoch of the first trial.
    assert start(faulty, *command, launcher=ALONE, FAULT="kill at step 9").wait() == -signal.SIGKILL
    assert statuses() == ["waiting"] * 4 and list(out.glob("runs/*/checkpoint.pt"))
    # While the second is being scored; and then the command alone, whose worker must follow it.
    process = start(faulty, *command, launcher=ALONE)
    wait_for(lambda: len(list(out.glob("runs/*/evaluation"))) == 2, process)
    os.killpg(process.pid, signal.SIGKILL)
    assert "Resuming at step 8" in process.communicate()[1] and statuses()[::3] == ["done", "waiting"]
    process = start(faulty, *command, FAULT="hang at step 3", NOTES=tmp_path)
    wait_for((tmp_path / "hanging").exists, process)
    process.kill()
    process.communicate(timeout=60)  # the worker holds these pipes too

    calm = zoo.sweep(PATTERN, task, out=tmp_path / "calm", seeds=2, **OPTIONS).to_dict()
    resumed = zoo.sweep(PATTERN, task, out=out, seeds=2, **OPTIONS).to_dict()
    assert findings(resumed, out) == findings(calm, tmp_path / "calm") and statuses() == ["done"] * 4


def test_two_commands_share_the_trials_and_the_photos(faulty, task, tmp_path):
    command = "sweep", PATTERN, "--train", task, "--out", tmp_path / "s", *FLAGS
    environment = {"NOTES": tmp_path, "ZOO_CACHE": tmp_path / "cache"}
    processes = [start(faulty, *command, *more, **environment) for more in ([], ["--workers", 2])]
    first, second = map(finish, processes)
    assert first == second and [trial["status"] for trial in first["trials"]] == ["done"] * 4
    assert [len((tmp_path / name).read_text()) for name in ("trials", "photos")] == [4, 12]


def test_a_failed_trial_keeps_its_cause_stops_no_other_and_can_be_retried(faulty, task, tmp_path, monkeypatch, request):
    # Only a trial that ends its process needs real workers, each of which takes seconds to start.
    zoo.sweep("counted+gru+faulty(how={abort,never})+classifier", task, out=tmp_path / "s", **OPTIONS)
    request.getfixturevalue("inline")
    pattern = "counted+gru+faulty(how={abort,crash,nan,memory,unbuildable,never})+classifier"
    table = zoo.sweep(pattern, task, out=tmp_path / "s", **OPTIONS)
    causes = ["by SIGKILL", "", "RuntimeError: a deliberate crash", "diverged", "batch_size=2", "tiny form: KeyError"]
    assert [trial["status"] for trial in table.trials] == ["failed", "done", *["failed"] * 4]
    assert all(cause in (trial["reason"] or "") for cause, trial in zip(causes, table.trials, strict=True))
    assert [row["name"] for row in table.leaderboard] == ["counted+gru+faulty+classifier"]
    assert "Traceback" in (tmp_path / "s" / "logs" / f"{table.trials[2]['id']}.log").read_text()

    monkeypatch.setenv("MENDED", "1")
    assert zoo.sweep(pattern, task, out=tmp_path / "s", **OPTIONS).trials == table.trials
    again = zoo.sweep(pattern.replace("unbuildable,", ""), task, out=tmp_path / "s", retry=True, **OPTIONS)
    assert [trial["status"] for trial in again.trials] == ["done"] * 5 + ["failed"]


def test_widening_and_adding_a_test_split_train_only_what_is_new(inline, faulty, task, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("NOTES", str(tmp_path))
    out, test = tmp_path / "s", write_task(tmp_path, photos=7, name="test.csv", shade=1)
    zoo.sweep("counted+gru+faulty+classifier", task, out=out, **OPTIONS)
    table = zoo.sweep(PATTERN, task, test=test, out=out, **OPTIONS)
    assert len((tmp_path / "trials").read_text()) == 2 and "14 test questions" in str(table)
    for trial in table.trials:
        assert trial["metrics"] == zoo.evaluate(out / trial["run"], test).metrics
    assert json.loads(cli("report", out, "--json")[1]) == json.loads(json.dumps(table.to_dict()))
    assert cli("compare", *(out / trial["run"] / "evaluation" for trial in table.trials))[0] == 0
    with pytest.raises(zoo.ZooError, match="another sweep: training data was"):
        zoo.sweep(PATTERN, test, test=test, out=out, **OPTIONS)

    other = write_task(tmp_path, photos=5, name="other.csv", shade=2)
    command = "sweep", PATTERN, "--train", task, "--out", out, *FLAGS[:3], *FLAGS[5:], "--test", test, "--test", other
    with monkeypatch.context() as patch:
        patch.setattr("zoo.sweeps.filling.evaluate", lambda *_, **__: 1 / 0)
        status, said, _ = cli(*command)
    assert status == 1 and "ZeroDivisionError" in said and "2 of 2 trials failed on other" in said
    status, said, _ = cli(*command, "--baseline", "gru", "--json")
    both, runs = json.loads(said), {row["label"]: out / row["runs"][0] for row in table.leaderboard}
    assert status == 0 and len((tmp_path / "trials").read_text()) == 2 and len(both["results"]) == 4
    for cell in both["results"]:
        report = zoo.evaluate(runs[cell["model"]], tmp_path / f"{cell['benchmark']}.csv")
        assert cell["score"] == report.metrics["accuracy"] and (cell["difference"] is None) == ("gru" in cell["model"])
    assert [(each["benchmark"], each["p"]) for each in both["effects"]] == [("test", None), ("other", None)]


def test_frozen_released_weights_are_not_copied_into_a_trial(online, inline, task, tmp_path):
    table = zoo.sweep("resnet18(size=32)+gru(dim=8)+coattn(dim=8)+classifier", task, out=tmp_path / "s", epochs=1)
    run = tmp_path / "s" / table.trials[0]["run"]
    assert {name.partition(".")[0] for name in load_file(run / "best" / "model.safetensors")} == {
        "text",
        "fusion",
        "head",
    }
    kept = zoo.load(run).save(tmp_path / "kept")
    assert zoo.evaluate(kept, task).scores == zoo.evaluate(run, task).scores
    assert any(name.startswith("image.") for name in load_file(kept / "model.safetensors"))
