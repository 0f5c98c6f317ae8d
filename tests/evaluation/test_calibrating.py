"""A calibration is kept only where it helps on photos that neither it nor the model has seen."""

import json
from dataclasses import replace

import numpy as np
import pytest
from faults import write_task

import zoo
from zoo.evaluation.calibrating import calibrate
from zoo.evaluation.reliability import helpful_calibration
from zoo.inference.calibration import Calibration


def test_honest_confidence_is_seldom_calibrated_and_overconfidence_always():
    def kept(seed, count, truth):
        chance = np.random.default_rng(seed)
        sure = chance.uniform(0.3, 1, count)
        return helpful_calibration(sure, 1.0 * (chance.random(count) < truth(sure)), np.arange(count))[0] is not None

    assert sum(kept(seed, 60, lambda sure: sure) for seed in range(20)) <= 1
    assert all(kept(seed, 400, lambda sure: sure / 2) for seed in range(5))
    assert not kept(0, 15, lambda sure: sure / 2)


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
def test_each_kind_of_question_keeps_its_calibration_which_serves_no_other_prompt(tmp_path, monkeypatch):
    data, fitted = zoo.read(write_task(tmp_path, photos=30)), Calibration(a=0.5, b=0.3, offset=-1.0)
    monkeypatch.setattr("zoo.evaluation.calibrating.helpful_calibration", lambda *_: (fitted, 0.0))
    model, row = zoo.build("resnet18+embed+product+classifier", tiny=True), data[0]
    model.prepare(data)
    model.trained, model.seen, choices = True, None, tuple(model.answers)

    def ask(**options):
        return zoo.load(tmp_path / "model").ask(row.photo, row.question, **options)

    calibrate(model.save(tmp_path / "model"), data)
    assert ask().calibrated is not None and ask(choices=choices).calibrated is None
    calibrate(tmp_path / "model", zoo.Dataset([replace(each, choices=choices) for each in data]))
    for answer in (ask(), ask(choices=choices)):
        assert answer.calibrated == pytest.approx(fitted(answer.confidence))
    assert ask(prompt="Say: {question}").calibrated is None
    assert ask().text == model.ask(row.photo, row.question).text


def test_the_training_file_cannot_calibrate(tmp_path, cli):
    task = write_task(tmp_path, photos=32)
    zoo.train("none+embed+none+classifier", task, val=task, out=tmp_path / "run", tiny=True, epochs=1)
    status, _, error = cli("calibrate", tmp_path / "run", "--data", task)
    assert status == 2 and "not trained on" in error
    assert not json.loads((tmp_path / "run/best/zoo.json").read_bytes())["calibrations"]


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
def test_a_report_knows_the_validation_questions_that_training_calibrated_on(tmp_path, monkeypatch):
    always = Calibration(a=1, b=1, offset=1), 0.0
    monkeypatch.setattr("zoo.training.validation.helpful_calibration", lambda *_: always)
    data = zoo.read(write_task(tmp_path, photos=6))
    model = zoo.train("none+embed+none+classifier", data[:4], val=data[4:8], tiny=True, epochs=1).model
    assert [zoo.evaluate(model, each).calibration["fitted_here"] for each in (data[7:3:-1], data[8:])] == [True, False]
