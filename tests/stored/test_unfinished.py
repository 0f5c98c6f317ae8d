"""What a release left half done goes on to the result that the release itself would have reached."""

import json
import shutil
from pathlib import Path

import pytest
from stored import leave
from stored.surface import colours
from sweeps.conftest import inline  # noqa: F401

import zoo

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "release-2" / "expected.json").read_bytes())
pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")


@pytest.fixture
def left(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "release-2", tmp_path / "left"))


def losses(run):
    return pytest.approx([epoch["loss"] for epoch in run.history], rel=0.01)


def test_a_run_goes_on(left, capsys):
    assert losses(zoo.train(leave.SEEING, colours(), out="run", **leave.OPTIONS)) == EXPECTED["run"]
    assert "Resuming at step 7 of 12" in capsys.readouterr().err


def test_a_sweep_goes_on(left, inline, capsys):  # noqa: F811
    assert [trial["status"] for trial in zoo.Table.read("sweep").trials] == ["done", "waiting"]
    table = zoo.sweep(leave.PATTERN, leave.typed(), out="sweep", **leave.OPTIONS)
    assert {row["name"]: [row["mean"], row["by_type"]] for row in table.leaderboard} == EXPECTED["sweep"]
    assert capsys.readouterr().err.count("Starting") == 1


def test_a_fit_goes_on(left, capsys):
    assert losses(leave.fit("fit")) == EXPECTED["fit"]
    assert "Trying r0" not in capsys.readouterr().err


def test_a_folders_answers_go_on(left):
    with pytest.raises(zoo.ZooError, match="beams was 1"):
        zoo.ask_folder("run/best", "photos", leave.QUESTIONS, out="answers.csv", beams=2)
    outcome = zoo.ask_folder("run/best", "photos", leave.QUESTIONS, out="answers.csv")
    assert (outcome.reused, outcome.answers, len(zoo.read("answers.csv"))) == (2, 4, 4)


@pytest.mark.parametrize("folder", ["run/best", *leave.MODELS])
def test_a_model_answers_as_it_did(left, folder):
    answers = zoo.load(folder).ask("photos/red.png", leave.QUESTIONS, max_tokens=3)
    for answer, (text, confidence, calibrated) in zip(answers, EXPECTED[folder], strict=True):
        assert (answer.text, [answer.confidence, answer.calibrated or 0]) == (
            text,
            pytest.approx([confidence, calibrated or 0], rel=0.01),
        )


def test_a_language_models_own_projection_opens_as_a_connector(left):
    model = zoo.load("regions")
    assert zoo.load(model.save("again")).name == "vit+lm(markers=false)+linear(whole=true)+genhead(tied=true)"


def test_evaluations_keep_their_figures(left):
    found = zoo.compare(["pope-a", "pope-b"])
    assert [each["score"] for each in found["evaluations"]] == pytest.approx([EXPECTED["pope-a"], EXPECTED["pope-b"]])
    assert (found["metric"], found["notes"]) == ("pope-f1", [])


def test_what_began_under_rules_that_are_gone_opens_and_says_how_to_go_on(tmp_path):
    old = shutil.copytree(HERE / "release-1", tmp_path / "old")
    name, options = "vit+gru(dim=8,embedding=8)+coattn(dim=8)+genhead", {"tiny": True, "lr": 0.03, "batch_size": 8}
    for command, folder in ((zoo.train, old / "run"), (zoo.sweep, old / "sweep")):
        with pytest.raises(zoo.ZooError, match=r"zoo train .* --train FILE --out NEW_FOLDER"):
            command(name, colours(), out=folder, **options)
    assert [trial["status"] for trial in zoo.Table.read(old / "sweep").trials] == ["done", *["waiting"] * 3]
    assert zoo.train(old / "run", colours(), epochs=1).model.name == name
