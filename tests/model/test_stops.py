"""What once ended in a traceback, or stopped a run."""

import os
import time

import pytest
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from faults import write_task

import zoo

NAME = "resnet18+gru+stacked+classifier"


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    return zoo.read(write_task(tmp_path))


def test_a_part_too_large_for_memory_or_a_device_with_no_values_is_refused():
    with pytest.raises(zoo.ZooError, match="too large for this machine's memory"):
        zoo.build("none+gru(dim=1000000)+none+classifier")
    with pytest.raises(zoo.ZooError, match="Cannot use the device 'meta'"):
        zoo.build(NAME, tiny=True, device="meta")


def test_training_goes_on_beside_a_users_own_accelerator(task):
    AcceleratorState._reset_state(True)
    try:
        Accelerator(mixed_precision="bf16", cpu=True)
        assert zoo.train(NAME, task, tiny=True, epochs=1).best_epoch == 1
    finally:
        AcceleratorState._reset_state(True)


def test_a_run_that_diverges_at_once_claims_no_checkpoint(task):
    with pytest.raises(zoo.ZooError, match="diverged") as caught:
        zoo.train(NAME, task, tiny=True, epochs=1, lr=1e30, clip=None, optimizer="sgd", batch_size=2, warmup=0)
    assert "checkpoint" not in str(caught.value)


def test_a_cache_that_cannot_be_written_is_done_without(task, tmp_path, monkeypatch):
    model = zoo.train(NAME, task, tiny=True, epochs=1).model
    wanted, saved = model.ask_many(task), model.save(tmp_path / "model")
    monkeypatch.setenv("ZOO_CACHE", str(saved / "zoo.json"))  # a file, which stops even root
    with pytest.warns(zoo.ZooWarning, match="kept in memory"):
        assert zoo.load(saved).ask_many(task) == wanted


def test_a_run_goes_on_while_its_cache_is_cleared(task, cli, monkeypatch):
    name, options = "resnet18+gpt2(frozen=true)+coattn+classifier", {"tiny": True, "epochs": 2}
    calm = zoo.train(name, task, **options)
    cli("cache", "--clear")
    write, statuses = os.replace, []

    def clear_then_write(*paths):
        if "features" in str(paths[1]) and len(statuses) < 6:
            statuses.append(cli("cache", "--clear")[0])
        write(*paths)

    monkeypatch.setattr(os, "replace", clear_then_write)
    cleared = zoo.train(name, task, **options)
    assert statuses == [0] * 6 and cleared.history[-1]["loss"] == pytest.approx(calm.history[-1]["loss"], rel=1e-3)
    cli("cache", "--clear")
    assert cli("cache")[1].startswith("0 bytes")


def test_the_encoder_that_was_unused_longest_is_evicted_at_the_limit(task, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.inputs.feature_cache.WORTH_ANNOUNCING", 2)

    def fill(name, days_ago):
        before = set((tmp_path / "cache").glob("features/*"))
        zoo.build(f"{name}+gru+stacked+classifier", tiny=True).cache_photos(task.photos())
        (folder,) = set((tmp_path / "cache").glob("features/*")) - before
        os.utime(folder / "encoder.json", (time.time() - 86400 * days_ago,) * 2)
        return folder

    old, older, fresh = fill("vit(crop=0.5)", 2), fill("vit(crop=0.6)", 3), fill("vit(crop=0.7)", 0)
    each = sum(file.stat().st_size for file in old.glob("*/*"))
    monkeypatch.setenv("ZOO_CACHE_GB", str(3.5 * each / 1e9))
    new = fill("vit(crop=0.8)", 0)
    assert [folder.exists() for folder in (older, old, fresh, new)] == [False, True, True, True]
