"""Two processes under torchrun, against one. They start once, since that takes longer than all that they do."""

import json
import os
import subprocess
import sys

import pytest
import torch
from faults import write_task

import zoo

NAME, LXMERT = "counted+gpt2+coattn+genhead", "counted+lxmert+none+classifier"
SETTINGS = {"epochs": 4, "batch_size": 5, "optimizer": "sgd", "lr": 0.05}
COMMANDS = """
import json, os, sys
from zoo.cli.main import app

os.mkdir(notes := f"notes{os.environ['RANK']}")
os.environ["NOTES"] = notes
for arguments in json.loads(sys.argv[1]):
    app([*arguments, "--json"], standalone_mode=False)
"""


def test_two_processes_encode_train_and_evaluate_in_halves_with_the_results_of_one(faulty, task, tmp_path):
    val, test = (
        write_task(tmp_path, photos=6, name=f"{name}.csv", shade=n) for n, name in enumerate(["val", "test"], 1)
    )
    val.write_text(val.read_text().rpartition("\n")[0])  # 11 questions, which two processes cannot halve
    flags = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]
    common = "--train", str(task), "--val", str(val), "--tiny", *flags
    commands = [
        ["train", NAME, *common, "--out", "two"],
        ["eval", "two", "--data", str(test), "--out", "report", "--metrics", "exact"],
        ["train", LXMERT, *common, "--out", "lxmert"],
    ]
    rendezvous = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *rendezvous, "--no-python"
    path = os.pathsep.join(filter(None, [str(faulty.folder), os.environ.get("PYTHONPATH")]))
    scratch = {"PYTHONPATH": path, "ZOO_CACHE": str(tmp_path / "cache"), "GLOO_SOCKET_IFNAME": "lo"}
    command = [*launcher, sys.executable, "-c", COMMANDS, json.dumps(commands)]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | scratch, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr

    photos = sum(len(zoo.read(split).photos()) for split in (task, val, test))
    assert [len((tmp_path / f"notes{rank}" / "photos").read_text()) for rank in range(2)] == [photos / 2] * 2
    for name, folder in ((NAME, "two"), (LXMERT, "lxmert")):
        one = zoo.train(name, task, val=val, tiny=True, **SETTINGS)
        two = json.loads((tmp_path / folder / "run.json").read_bytes())["result"]["history"]
        assert [each["metrics"] for each in two] == [each["metrics"] for each in one.history]
        for loss in ("loss", "validation_loss"):
            assert [each[loss] for each in two] == pytest.approx([each[loss] for each in one.history], rel=1e-4)
        torch.testing.assert_close(
            zoo.load(tmp_path / folder).state_dict(), one.model.state_dict(), atol=1e-4, rtol=1e-3
        )
    shared = [json.loads(line) for line in (tmp_path / "report" / "predictions.jsonl").read_text().splitlines()]
    alone = zoo.evaluate(tmp_path / "two", test).predictions
    assert [each["prediction"] for each in shared] == [each.text for each in alone]
    assert [each["confidence"] for each in shared] == pytest.approx([each.confidence for each in alone], abs=1e-4)
