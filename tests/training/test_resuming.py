import errno
import signal
from pathlib import Path

import pytest
import torch
from faults import start, write_task

import zoo

NAME = "counted+gru+faulty+genhead"
SETTINGS = {"epochs": 3, "batch_size": 4, "checkpoint_minutes": 0, "lr": 0.02}
FLAGS = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]


def assert_same_run(run, other):
    for name in ("best", "last"):
        ours, theirs = (zoo.load(each.folder / name).state_dict() for each in (run, other))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert [(e["loss"], e["metrics"]) for e in run.history] == [(e["loss"], e["metrics"]) for e in other.history]


@pytest.fixture
def train(faulty, task, tmp_path):
    return lambda out, **more: zoo.train(NAME, task, out=tmp_path / out, tiny=True, device="cpu", **SETTINGS | more)


def test_a_run_killed_in_its_second_epoch_resumes_to_the_same_weights(train, faulty, task, tmp_path, capsys):
    arguments = "train", NAME, "--train", task, "--out", tmp_path / "killed", "--tiny", "--device", "cpu", *FLAGS
    assert start(faulty, *arguments, FAULT="kill at step 9").wait() == -signal.SIGKILL
    resumed = train("killed")
    assert "Resuming at step 8 of 18" in capsys.readouterr().err
    assert_same_run(resumed, train("calm"))


@pytest.mark.parametrize(("method", "call"), [("rename", 3), ("replace", 22)])
def test_a_run_stopped_during_a_save_resumes_to_the_same_weights(train, monkeypatch, method, call):
    calm, real, calls = train("calm"), getattr(Path, method), []

    def stopping(path, target):
        calls.append(path)
        if len(calls) == call:
            raise KeyboardInterrupt
        return real(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, method, stopping)
        train("stopped")
    assert_same_run(train("stopped"), calm)


def test_a_full_disk_is_one_message_and_loses_nothing(train, monkeypatch):
    real, calls = torch.save, []

    def filling(state, file):
        calls.append(file)
        if len(calls) < 9:
            return real(state, file)
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(zoo.ZooError, match="No space left"):
        patch.setattr(torch, "save", filling)
        train("full")
    assert_same_run(train("full"), train("calm"))


def test_other_settings_or_data_in_the_same_folder_are_refused(train, tmp_path):
    folder = train("run").folder
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(zoo.ZooError, match=r"lr was 0.02 and is now 0.5"):
        train("run", lr=0.5)
    write_task(tmp_path, shade=9)
    with pytest.raises(zoo.ZooError, match="training data was"):
        train("run")
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_folder_with_other_files_is_refused(train, tmp_path):
    with pytest.raises(zoo.ZooError, match="holds other files"):
        train(".")
