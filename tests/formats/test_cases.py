"""Each folder of tests/cases holds a layout that people really have, with its commands and the right values."""

import json
import shlex
from pathlib import Path

import pytest

import zoo

CASES = Path(__file__).parents[1] / "cases"
COMMANDS = [
    pytest.param(file.parent, expected, number, id=f"{file.parent.name}-{number}")
    for file in sorted(CASES.glob("*/expected.json"))
    for expected in [json.loads(file.read_bytes())]
    for number in range(len(expected["commands"]))
]
pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")


def option(words, *flags):
    return next((words[words.index(flag) + 1] for flag in flags if flag in words), None)


@pytest.mark.parametrize(("folder", "expected", "number"), COMMANDS)
def test_a_case_gives_its_expected_values(folder, expected, number, cli, monkeypatch):
    monkeypatch.chdir(folder)
    words = shlex.split(expected["commands"][number])[1:]
    file = option(words, "--against", "--data", "--train") or words[1]
    data = zoo.read(file, images=option(words, "--images"), annotations=option(words, "--annotations"))
    first, wanted = data[0], expected["first"]
    assert (len(data), first.question) == (expected["questions"], wanted["question"])
    assert list(first.answers) == (wanted["answers"] if file != expected.get("without_answers") else [])
    assert list(first.choices) == wanted.get("choices", [])
    if number == 0:
        assert first.id == wanted.get("id", first.id)
    if words[0] == "data" and isinstance(first.photo.source, Path) and "photo" in wanted:
        assert first.photo.source.as_posix().endswith(wanted["photo"])
    if words[0] == "train":  # what training should say of these is tested with the tokenizers
        return

    status, out, err = cli(*words, "--json")
    assert status == 0, err
    found = json.loads(out)
    if words[0] == "data":
        assert found["problems"] == []
        if "shared_photos" in expected:
            assert found["overlap"]["images"] == found["overlap"]["questions"] == expected["shared_photos"][words[1]]
    else:
        [figure] = expected.keys() & {"accuracy", "anls"}
        assert found["metrics"][figure] == pytest.approx(expected[figure], abs=0.01)


def test_photos_of_one_name_have_ids_that_ignore_the_order_of_the_rows():
    forwards, backwards = (zoo.read(CASES / "same-file-name" / name) for name in ("train.json", "train_reversed.json"))
    assert [example.photo.id for example in forwards] == [f"scan{number}/a" for number in range(10)]
    assert [example.photo.id for example in backwards] == [example.photo.id for example in forwards][::-1]


@pytest.mark.parametrize(
    ("results", "data", "headline"),
    [
        ("aokvqa/results.json", "aokvqa/aokvqa_v1p0_val.json", "multiple-choice"),
        ("docvqa-variants/results.json", "docvqa-variants/val_v1.0.json", "anls"),
        ("chart-sign-dropped/results.json", "chart-sign-dropped/test_human.json", "relaxed"),
        ("choices-index/results.json", "choices-index/val.json", "accuracy"),
    ],
)
def test_a_known_benchmark_chooses_its_headline_and_reads_back_its_own_results(results, data, headline, tmp_path):
    report = zoo.score(CASES / results, CASES / data, metrics=(), out=tmp_path)
    assert report.headline == json.loads((tmp_path / "report.json").read_bytes())["headline"] == headline
    assert headline in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert zoo.score(tmp_path, CASES / data).metrics == report.metrics


def test_aokvqa_without_its_choices_is_the_direct_answer_task():
    data = zoo.read(CASES / "aokvqa/aokvqa_v1p0_val.json", columns="choices=")
    results = {id: {"multiple_choice": "3", "direct_answer": "red"} for id in ("qx", "qy", "qz")}
    report = zoo.score(results, data)
    assert (report.headline, report.scores["direct-answer"]) == ("direct-answer", [100, 0, 0])


def test_accuracy_says_so_when_it_takes_references_for_spellings():
    report = zoo.score(CASES / "docvqa-variants/results.json", CASES / "docvqa-variants/val_v1.0.json")
    assert any("accepted spellings" in note for note in report.notes)
