"""What a release left half done goes on to the result that the release itself would have reached."""

import json
import shutil
from pathlib import Path

import pytest
from stored.surface import colours

import zoo

RELEASE = Path(__file__).with_name("release-1")
UNINTERRUPTED = json.loads((RELEASE / "uninterrupted.json").read_bytes())
# The epochs and the rule that stops them are left to the defaults, which a later release may change.
OPTIONS = {"tiny": True, "device": "cpu", "lr": 0.03, "batch_size": 8}


def assert_ends_as(folder, expected):
    result = json.loads((folder / "run.json").read_bytes())["result"]
    assert [epoch["loss"] for epoch in result["history"]] == pytest.approx(expected["losses"], rel=0.02)
    assert result["best_epoch"] == expected["best_epoch"]


def test_an_interrupted_run_resumes(tmp_path, capsys):
    out = shutil.copytree(RELEASE / "run", tmp_path / "run")
    zoo.train("vit+gru(dim=8,embedding=8)+coattn(dim=8)+genhead", colours(), out=out, **OPTIONS)
    assert "Resuming at step 8 of 90" in capsys.readouterr().err
    assert_ends_as(out, UNINTERRUPTED["run"])


def test_an_unfinished_sweep_resumes(tmp_path):
    out = shutil.copytree(RELEASE / "sweep", tmp_path / "sweep")
    before = zoo.Table.read(out).trials
    assert [trial["status"] for trial in before] == ["done", "waiting", "waiting", "waiting"]
    pattern = "vit+gru(dim=8,embedding=8)+coattn(dim=8)+{classifier(hidden=8),genhead}"
    trials = zoo.sweep(pattern, colours(), out=out, seeds=2, **OPTIONS).trials
    assert trials[0] == before[0]
    assert [(trial["id"], trial["status"]) for trial in trials] == [(id, "done") for id in UNINTERRUPTED["sweep"]]
    for trial in trials:
        assert_ends_as(out / trial["run"], UNINTERRUPTED["sweep"][trial["id"]])
