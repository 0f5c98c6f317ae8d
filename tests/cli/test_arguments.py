"""What is typed is used as typed, or refused."""

import json

import pytest
from PIL import Image

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")


@pytest.mark.parametrize(
    "words",
    [
        "train none+embed+none+classifier --train a.csv --val a.csv --val b.csv --out run",
        "train none+embed+none+classifier --train a.csv --out run --epochs 1 --epochs=2",
        "train none+embed+none+classifier --train a.csv --out run --set lr=1 --set lr=2",
        "sweep none+embed+none+classifier --train a.csv --val a.csv --val b.csv --out run",
        "data a.csv --columns id= --columns hint=",
    ],
)
def test_a_second_value_for_a_single_option_is_refused(words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("image,question,answer\na,q,x\nb,q,y")
    status, _, error = cli(*words.split())
    assert status == 2 and ("2 times" in error or "twice" in error)


def test_a_question_may_start_with_a_minus_sign(cli, tmp_path):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "a.png")
    model = zoo.build("none+embed+none+classifier", tiny=True)
    model.prepare([{"image": "a", "question": "q", "answer": "x"}])
    _, out, _ = cli("ask", model.save(tmp_path / "model"), photo, "-5 or 5?", "--json")
    assert json.loads(out)[0]["question"] == "-5 or 5?"
    assert "no option --tpo" in cli("ask", tmp_path / "model", photo, "Why?", "--tpo")[2]
    with pytest.raises(zoo.ZooError, match="`ask` has no option 'warmth'"):
        model.ask(photo, "Why?", warmth=1)
    with pytest.raises(TypeError, match=r"^fit\(\).*'entrants'"):
        zoo.fit("a.csv", out=tmp_path, entrants=[])


def test_a_terminal_escape_in_a_photos_name_is_shown_as_text(cli, tmp_path):
    (file := tmp_path / "q.json").write_text(
        json.dumps([{"image": "\x1b[2J.jpg", "question": "q", "answer": "\x1b[H"}])
    )
    for words in (
        ["data", file],
        ["train", "vit+embed+product+classifier", "--tiny", "--train", file, "--out", tmp_path / "r"],
    ):
        _, out, error = cli(*words)
        assert "[2J" in out + error and "\x1b" not in out + error
