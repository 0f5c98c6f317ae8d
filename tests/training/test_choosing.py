"""What chooses a run's best epoch, when it validates, and how it is continued."""

import json
import shlex
from dataclasses import replace

import pytest
import torch

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
PICKER, WRITER = "none+embed+none+classifier", "none+gru+none+genhead"
HARMFUL = {"lr": 0.05, "epochs": 3, "batch_size": 4, "metric": "loss"}


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch, request):
    if "long_answers" not in request.node.name:  # drawing takes longer than training
        monkeypatch.setattr("zoo.training.loop.plot_progress", lambda *_: None)


def rows(answer, photos=range(8)):
    return [{"image": f"p{n}", "question": "What is it?", "answer": answer} for n in photos]


def assert_same_weights(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


def stopped_at(line, monkeypatch, train):
    def stop(message):
        if message.startswith(line):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("zoo.training.loop.say", stop)
        train()


def test_long_answers_are_chosen_by_loss_and_never_written(task, tmp_path, monkeypatch, capsys):
    data = [replace(row, answers=(f"it is a picture of {row.answer}",)) for row in zoo.read(task)]
    with monkeypatch.context() as patch:
        patch.delattr("zoo.training.validation.answer")
        run = zoo.train(WRITER, data[:16], val=data[16:], tiny=True, epochs=2, batch_size=3, out=tmp_path / "run")
    whole = run.model(run.model.collate(data[16:])).loss.item()
    assert run.history[-1]["validation_loss"] == run.metrics["loss"] == pytest.approx(whole, rel=1e-5)
    said = capsys.readouterr().err
    assert f"validation loss {run.metrics['loss']:.3f}" in said and "since the answers are long" in said
    assert run.chosen_by == "loss" and "validation_loss" in run._repr_html_()
    assert zoo.train(WRITER, data, tiny=True, epochs=1, metric="accuracy").chosen_by == "accuracy"


@pytest.mark.parametrize(("metric", "chosen_by", "best"), [(None, "loss", 1), ("accuracy", "accuracy", 3)])
def test_loss_stands_in_for_an_accuracy_of_zero_unless_that_was_named(metric, chosen_by, best):
    data, val = rows("cat") + rows("dog", [8]), rows("dog", [20, 21])
    run = zoo.train(PICKER, data, val=val, tiny=True, epochs=3, lr=0.003, batch_size=3, metric=metric)
    assert [line["metrics"]["accuracy"] for line in run.history] == [0, 0, 0]
    assert (run.chosen_by, run.best_epoch) == (chosen_by, best)


def test_a_sweep_chooses_epochs_by_loss_and_ranks_by_the_datas_metric(task, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.sweeps.sweeping._registered", lambda *_: "A part")  # spares the start of a worker
    table = zoo.sweep(PICKER, task, out=tmp_path / "s", tiny=True, epochs=1, metric="loss")
    (record,) = (tmp_path / "s").glob("runs/*/run.json")
    assert (table.metric, json.loads(record.read_text())["result"]["chosen_by"]) == ("accuracy", "loss")


@pytest.fixture
def start(tmp_path):
    """A saved model that says "cat", and knows "dog"."""
    data = rows("cat") + rows("dog", [8])
    return zoo.train(PICKER, data, val=rows("cat", [30]), tiny=True, epochs=5, lr=0.02).model.save(tmp_path / "start")


@pytest.mark.parametrize("refit", [False, True])
def test_a_start_that_training_harms_is_kept(start, tmp_path, capsys, refit):
    run = zoo.train(start, rows("dog"), val=rows("cat", [20, 21]), out=tmp_path / "run", refit=refit, **HARMFUL)
    assert (run.best_epoch, run.history[0]["epoch"], run.history[0]["loss"]) == (0, 0, None)
    assert "clearly worse" in capsys.readouterr().err and run._repr_html_()
    for model in (run.model, zoo.load(run.folder)):
        assert_same_weights(model, zoo.load(start))


def test_a_run_that_scored_its_start_resumes_between_validations_to_the_same_weights(start, tmp_path, monkeypatch):
    def train(out):
        settings = HARMFUL | {"validate_every": 3, "max_steps": 7, "epochs": None, "checkpoint_minutes": 0}
        return zoo.train(start, rows("dog"), val=rows("cat", [20, 21]), out=tmp_path / out, **settings)

    stopped_at("Epoch 3", monkeypatch, lambda: train("stopped"))
    resumed, calm = train("stopped"), train("calm")
    assert [(line["epoch"], line["step"]) for line in resumed.history] == [(0, 0), (2, 3), (3, 6), (4, 7)]
    assert [line["loss"] for line in resumed.history] == [line["loss"] for line in calm.history]
    assert_same_weights(zoo.load(resumed.folder / "last"), zoo.load(calm.folder / "last"))
    assert_same_weights(resumed.model, zoo.load(start))


def test_validating_more_often_changes_no_weight_and_max_steps_ends_the_schedule(task, tmp_path):
    options = {"tiny": True, "batch_size": 8, "max_steps": 5, "warmup": 0, "lr": 0.01}
    runs = [zoo.train(WRITER, task, out=tmp_path / str(n), validate_every=n, **options) for n in (None, 2)]
    assert [[line["step"] for line in run.history] for run in runs] == [[3, 5], [2, 4, 5]]
    assert_same_weights(*(zoo.load(run.folder / "last") for run in runs))
    lines = map(json.loads, (runs[0].folder / "metrics.jsonl").read_text().splitlines())
    assert [line["lr"] for line in lines if "lr" in line] == pytest.approx([0.01, 0.008, 0.006, 0.004, 0.002])


@pytest.mark.parametrize("length", ["--epochs={}", "--set max_steps={}"])
def test_the_refusal_of_a_longer_run_prints_a_command_that_continues_it(task, tmp_path, cli, length):
    def train(count, *more):
        return cli(
            "train",
            "--tiny",
            PICKER,
            "--train",
            task,
            "--out",
            tmp_path / "a run",
            *length.format(count).split(),
            *more,
        )

    first = json.loads(train(1, "--json")[1])
    assert "zoo train" not in train(3, "--seed", 1)[2]
    status, _, error = train(3, "--json")
    assert status == 2
    more = json.loads(cli(*shlex.split(error.splitlines()[-1])[1:])[1])
    assert [line["step"] for line in more["history"]] == [0, 1, 2] and more["folder"] == str(tmp_path / "a run-more")
    assert more["history"][0]["validation_loss"] == pytest.approx(first["history"][-1]["validation_loss"])
