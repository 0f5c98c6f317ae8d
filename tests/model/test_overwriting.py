"""Saving where a model, a user's files or another process already is."""

import errno
import itertools
import json
import multiprocessing
import os
import shutil
import stat
from pathlib import Path

import pytest
import torch
import transformers

import zoo

RELEASED = Path(__file__).parents[1] / "stored" / "release-1" / "run" / "best"


@pytest.fixture(scope="module")
def models():
    """Their files and their weights' shapes differ, so that a mixture of two saves cannot load."""
    names = "none+gru(dim=8)+none+genhead", "none+lstm(dim=6)+none+classifier"
    return [zoo.build(name, tiny=True, device="cpu") for name in names]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def save_and_load(model, folders, barrier):
    for folder in folders:
        barrier.wait(60)
        zoo.load(model.save(folder), device="cpu")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="four new interpreters would take a minute")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_four_processes_saving_one_folder_leave_one_whole_model(models, tmp_path):
    context, folders = multiprocessing.get_context("fork"), [tmp_path / name for name in "aabbcc"]
    barrier = context.Barrier(4)
    workers = [context.Process(target=save_and_load, args=(model, folders, barrier)) for model in models * 2]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert {zoo.load(folder).name for folder in folders} <= {model.name for model in models}


@pytest.mark.parametrize("first", [True, False], ids=["first save", "second save"])
def test_a_save_stopped_at_any_change_to_the_disk_leaves_a_whole_model(models, tmp_path, monkeypatch, first):
    old, new = models
    found = []
    for stop in itertools.count():
        folder, changes = tmp_path / str(stop), itertools.count()
        if not first:
            old.save(folder)

        def stopping(real, changes=changes, stop=stop):
            def change(*arguments, **options):
                if next(changes) >= stop:  # and every later one, as after a kill nothing is tidied
                    raise KeyboardInterrupt
                return real(*arguments, **options)

            return change

        try:
            with monkeypatch.context() as patch:
                for name in ("rename", "replace", "unlink", "link", "rmdir"):
                    patch.setattr(os, name, stopping(getattr(os, name)))
                new.save(folder)
            break
        except KeyboardInterrupt:
            pass
        try:
            found.append(zoo.load(folder).name)
        except zoo.ZooError:
            found.append(None)
        assert zoo.load(old.save(folder)).name == old.name
        assert not (folder / "head" / "answers.json").exists()
    assert [name for name, _ in itertools.groupby(found)] == [None if first else old.name, new.name]


@pytest.mark.parametrize("released", [False, True])
def test_saving_again_keeps_an_edited_card_and_added_files(models, tmp_path, released):
    folder = shutil.copytree(RELEASED, tmp_path / "m") if released else models[0].save(tmp_path / "m")
    mine = {"README.md": (folder / "README.md").read_text() + "\nMy results.\n", "a.txt": "a", "text/notes/b.txt": "b"}
    (folder / "text" / "notes").mkdir()
    for name, text in mine.items():
        (folder / name).write_text(text)
    for model in models[::-1]:
        assert zoo.load(model.save(folder)).name == model.name
        assert {name: (folder / name).read_text() for name in mine} == mine
    assert not (folder / "head" / "answers.json").exists() and not (folder / "seen.json").exists()


def test_a_card_that_was_not_edited_follows_the_model(models, tmp_path):
    assert models[1].name in (models[1].save(models[0].save(tmp_path)) / "README.md").read_text()


def test_a_users_file_in_the_way_is_refused_and_nothing_changes(models, tmp_path):
    (models[0].save(tmp_path) / "head" / "answers.json").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(zoo.ZooError, match=r"answers\.json was not written by vqa-zoo"):
        models[1].save(tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_is_refused_untouched(models, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(zoo.ZooError, match="holds other files"):
        models[0].save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]


def test_the_working_folder_or_a_mount_point_stays_the_same_folder(models, tmp_path, monkeypatch):
    (tmp_path / "lost+found").mkdir()
    monkeypatch.chdir(tmp_path)
    inode = tmp_path.stat().st_ino
    for model in models:
        model.save(".")
        assert zoo.load(".").name == model.name and tmp_path.stat().st_ino == inode


def test_a_file_system_without_hard_links_will_do(models, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    torch.testing.assert_close(zoo.load(models[0].save(tmp_path)).state_dict(), models[0].state_dict())


def test_a_downloaded_ledger_cannot_have_a_file_outside_deleted(models, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    ledger = models[0].save(tmp_path / "m") / ".zoo" / "files.json"
    record = json.loads(ledger.read_text())
    record["files"] |= {"../mine.txt": None, str(tmp_path / "mine.txt"): None}
    ledger.write_text(json.dumps(record))
    models[0].save(tmp_path / "m")
    assert (tmp_path / "mine.txt").read_text() == "mine"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
def test_every_file_gets_the_umasks_mode(models, tmp_path):
    before = os.umask(0o027)
    try:
        models[0].save(tmp_path)
    finally:
        os.umask(before)
    assert {stat.S_IMODE(path.stat().st_mode) for path in contents(tmp_path) if path.name != "lock"} == {0o640}


def test_a_full_disk_while_a_tokenizer_is_saved_is_one_message_and_loses_nothing(models, tmp_path, monkeypatch):
    def full(*_, **__):
        raise Exception("No space left on device (os error 28)")  # as tokenizers raises it

    model, before = zoo.build("none+gpt2+none+genhead", tiny=True), contents(models[0].save(tmp_path))
    monkeypatch.setattr(transformers.PreTrainedTokenizerBase, "save_pretrained", full)
    with pytest.raises(zoo.ZooError, match="No space left"):
        model.save(tmp_path)
    assert contents(tmp_path) == before


def test_a_name_that_starts_with_a_tilde_is_a_name(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models[0].save("~draft")
    assert zoo.load("~draft").name == zoo.load(tmp_path / "~draft").name == models[0].name
