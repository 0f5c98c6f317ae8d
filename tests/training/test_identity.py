"""The same `out` resumes a run only if nothing that its result depends on has changed."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from faults import write_task
from small_releases import examples, save_features

import zoo
from zoo.catalog import lookup

NAME = "none+gru(dim=8,embedding=8)+none+classifier(hidden=8)"


@pytest.fixture
def train(task, tmp_path):
    def call(model=NAME, data=task, **options):
        return zoo.train(model, data, **{"out": tmp_path / "run", "tiny": True, "epochs": 1, **options})

    return call


def test_a_mended_file_that_an_option_names_is_refused(train, tmp_path):
    folder = tmp_path / "features"
    folder.mkdir()
    save_features(folder / "a.tsv")
    name = f'features(path="{folder}")+gru(dim=8)+coattn(dim=8)+classifier'
    history = train(name, examples()).history
    (folder / "train.log").write_text("no input")
    save_features(folder / "test.tsv", {"z": 2})
    assert train(name, examples()).history == history
    save_features(folder / "a.tsv", {"a": 2, "b": 5, "c": 4})
    with pytest.raises(zoo.ZooError, match=r"the content of .*a\.tsv was \w+ and is now"):
        train(name, examples())


def test_an_upgraded_plugin_is_refused_and_an_upgraded_zoo_is_not(train, faulty, monkeypatch):
    def upgrade(name):
        plugins = [replace(each, version="99") if each.name == name else each for each in lookup.installed()]
        monkeypatch.setattr(lookup, "installed", lambda: plugins)

    name = "counted+gru(dim=8)+faulty+classifier"
    history = train(name).history
    with monkeypatch.context() as monkeypatch:
        upgrade("builtin")
        assert train(name).history == history
        upgrade("faults")
        with pytest.raises(zoo.ZooError, match=r"the plugin faults was .* and is now 99"):
            train(name)


def test_other_choices_are_other_data(train, task):
    rows = [replace(row, choices=(row.answer, "no")) for row in zoo.read(task)]
    train(data=rows)
    with pytest.raises(zoo.ZooError, match="training data was"):
        train(data=[replace(row, choices=(row.answer, "maybe")) for row in rows])


def test_another_model_in_memory_is_refused_and_the_same_script_is_not(train):
    model = zoo.build(NAME, tiny=True)
    history = train(model).history
    assert train(model).history == history, "a notebook's cell, run again"
    assert train(zoo.build(NAME, tiny=True)).history == history, "a new process draws other random weights"
    elsewhere, edited = train(out=None, seed=1).model, zoo.build(NAME, tiny=True)
    edited.load_state_dict(zoo.build(NAME, tiny=True).state_dict())
    with torch.no_grad():
        next(model.text.parameters()).add_(1)
    for other in (elsewhere, edited, model):
        with pytest.raises(zoo.ZooError, match="the model in memory was as built and is now"):
            train(other)


@pytest.mark.parametrize("text", ['{"loss": 0.1}', '{"format": 1, "identity": 3}', "[1]", "notes"])
def test_another_programs_run_json_is_refused_and_kept(train, task, tmp_path, text):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "run.json").write_text(text)
    for call in (train, lambda: zoo.fit(task, out=tmp_path / "run", tiny=True)):
        with pytest.raises(zoo.ZooError, match=r"run\.json"):
            call()
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == [text]


def test_copies_of_a_photo_stay_on_one_side(train, tmp_path):
    rows = []
    for row in zoo.read(write_task(tmp_path, photos=4, name="few.csv")):
        copy = shutil.copy(row.photo.source, tmp_path / f"question-{row.id}.png")
        rows.append(replace(row, photo=zoo.Photo(copy)))
    seen = train(data=rows).model.seen
    assert len(seen.photos.split()) == 3


def test_fine_tuning_warns_of_validation_photos_that_the_model_has_seen(train, task, tmp_path):
    other = write_task(tmp_path, name="other.csv", shade=5)
    with pytest.warns(zoo.ZooWarning, match="trained before on 11 of the validation photos"):
        train(train().folder, other, val=task, out=None)


def test_an_answer_too_long_for_the_model_is_listed_or_skipped_by_its_row(train, task):
    task.write_text(task.read_text() + "\ntask-1.png,Tell me all," + "word " * 1500)
    with pytest.raises(zoo.ZooError, match=r"(?s)row 2\d: The answer has [\d,]+ tokens.*--skip-bad"):
        train("none+gpt2+none+genhead")
    with pytest.warns(zoo.ZooWarning, match=r"row 2\d: The answer has"):
        assert train("none+gpt2+none+genhead", skip_bad=True).best_epoch == 1


def test_the_command_takes_a_prompt_annotations_and_the_home_folder(cli, task, tmp_path, monkeypatch):
    rows = list(zoo.read(task))
    questions = [{"question_id": row.id, "image": row.photo.source.name, "question": row.question} for row in rows]
    (tmp_path / "q.json").write_text(json.dumps(questions))
    (tmp_path / "a.json").write_text(json.dumps([{"question_id": row.id, "answer": row.answer} for row in rows]))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    data = "--train", tmp_path / "q.json", "--annotations", tmp_path / "a.json"
    status, _, error = cli(
        "train", NAME, *data, "--out=~/x", "--tiny", "--epochs", 1, "--prompt", "{question} Be brief"
    )
    assert not status, error
    model = zoo.load(tmp_path / "x")
    assert model.prompt == "{question} Be brief" and "red" in model.answers

    def fit(data, **_):
        raise zoo.ZooError(f"The first answer is {data[0].answer}.")

    monkeypatch.setattr(zoo, "fit", fit)
    assert "answer is red" in cli("fit", *data[1:], "--out", tmp_path / "fit")[2]


@pytest.mark.parametrize("line", ["epochs: 2024-13-45", "epochs: !!int many", "epochs: !!bool so", "a: !!timestamp b"])
def test_a_value_that_yaml_cannot_make_is_one_message(cli, task, tmp_path, line):
    (tmp_path / "c.yaml").write_text(line)
    status, _, error = cli("train", NAME, "--train", task, "--out", tmp_path / "run", "--config", tmp_path / "c.yaml")
    assert status == 2 and "is not valid YAML" in error
