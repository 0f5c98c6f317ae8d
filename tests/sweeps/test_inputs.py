"""A sweep never compares trials that read different versions of a file or a plugin."""

import base64
import json
from dataclasses import replace

import numpy as np
import pytest

import zoo

OPTIONS = {"tiny": True, "epochs": 1, "batch_size": 8}


def test_a_mended_file_is_refused_even_where_only_new_trials_would_read_it(inline, task, tmp_path):
    def write_features(value):
        blobs = "\t".join(base64.b64encode(np.float32(each)).decode() for each in ([0, 0, 8, 8], [value] * 4))
        (tmp_path / "f.tsv").write_text("".join(f"task-{n}\t16\t16\t1\t{blobs}\n" for n in range(12)))

    def sweep(text, **more):
        name = f"features(path={tmp_path / 'f.tsv'})+{text}+product+classifier"
        return zoo.sweep(name, task, out=tmp_path / "s", **OPTIONS, **more)

    write_features(0)
    assert sweep("gru").trials[0]["status"] == "done"
    write_features(1)
    with pytest.raises(zoo.ZooError, match=r"another sweep: the content of .*f\.tsv was"):
        sweep("embed")
    write_features(0)
    assert len(sweep("{gru,embed}", dry_run=True).trials) == 2


def test_an_upgraded_plugin_may_mend_a_failed_trial_and_not_join_finished_ones(
    inline, faulty, task, tmp_path, monkeypatch
):
    def upgrade(version):
        hook = (faulty.folder / "zoo_faults.py").read_text()
        faulty.uninstall("zoo-faults")
        faulty.plugin("faults", source=hook, version=version)

    def sweep(**more):
        name, options = "counted+gru+faulty(how=crash)+classifier", OPTIONS | {"checkpoint_minutes": 0}
        return zoo.sweep(name, task, out=tmp_path / "s", **options, **more).trials[0]["status"]

    assert sweep() == "failed" and list(tmp_path.glob("s/runs/*/checkpoint.pt"))
    upgrade("1.3")
    monkeypatch.setenv("MENDED", "1")
    assert sweep(retry=True) == "done"
    upgrade("2.0")
    with pytest.raises(zoo.ZooError, match=r"the plugin faults was 1\.3 and is now 2\.0"):
        sweep(seeds=2)


def test_an_answer_that_a_head_has_no_room_for_is_skipped_on_request(inline, task, tmp_path):
    rows = list(zoo.read(task))
    data = zoo.Dataset([*rows[:4], replace(rows[4], answers=("very " * 900,))])
    with pytest.warns(zoo.ZooWarning, match="has room for"):
        table = zoo.sweep(
            "none+gpt2+none+genhead", data, val=zoo.Dataset(rows[-2:]), out=tmp_path / "s", skip_bad=True, **OPTIONS
        )
    assert table.trials[0]["status"] == "done"


def test_copies_of_a_photo_stay_on_one_side_of_the_hold_out(inline, task, tmp_path):
    rows = []
    for number, example in enumerate(zoo.read(task)):
        (copy := tmp_path / f"copy-{number}.png").write_bytes(example.photo.source.read_bytes())
        rows.append({"image": copy, "question": example.question, "answer": example.answer})
    table = zoo.sweep("none+embed+none+classifier", rows, out=tmp_path / "s", holdout=0.3, **OPTIONS)
    record = json.loads((tmp_path / "s" / table.trials[0]["run"] / "evaluation" / "report.json").read_bytes())
    assert record["training"]["shared_photos"] == 0
