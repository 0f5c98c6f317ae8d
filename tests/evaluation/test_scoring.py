import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import zoo
from zoo.catalog.lookup import LOCAL

DATA = [
    {"qid": 10, "image": "a.jpg", "question": "Is it red?", "answer": "yes", "answer_type": "CLOSED"},
    {"qid": 20, "image": "a.jpg", "question": "Is it big?", "answer": "no", "answer_type": "closed "},
    {"qid": 30, "image": "b.jpg", "question": "How many?", "answer": "2", "answer_type": "OPEN"},
    {"qid": 40, "image": "c.jpg", "question": "What is it?", "answer": "big red bus", "answer_type": "OPEN"},
]
ANSWERS = {40: "big red bus", 30: 2, 20: "yes", 10: "Yes"}
RESULTS = [{"question_id": id, "answer": answer} for id, answer in ANSWERS.items()]


def report_on(right, questions_a_photo):
    data = [{"image": f"{n // questions_a_photo}.jpg", "question": f"q{n}", "answer": "yes"} for n in range(len(right))]
    return zoo.score(["yes" if each else "no" for each in right], data)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.json", json.dumps(RESULTS)),
        ("by-id.json", json.dumps(ANSWERS)),
        (
            "llava.jsonl",
            "\n".join(json.dumps({"question_id": str(i), "text": a}) for i, a in ANSWERS.items()),
        ),
        ("sheet.csv", "\ufeffQuestion ID;Prediction\n" + "".join(f"{i};{a}\n" for i, a in ANSWERS.items())),
    ],
)
def test_results_are_matched_by_id_in_any_layout(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    report = zoo.score(tmp_path / name, DATA)
    assert (report.count, report.scores["accuracy"]) == (4, [100, 0, 100, 100])


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        (RESULTS[1:], r"1 missing \(40\)"),
        ([*RESULTS, {"question_id": 5, "answer": "x"}], r"1 not in the data \(5\)"),
        ([*RESULTS, RESULTS[0]], "1 answered more than once"),
        ([*RESULTS[1:], {"question_id": 40, "answer": None}], "question 40 has no 'answer'"),
        ([*RESULTS[1:], {"question_id": 40, "answer": {"a": 1}}], "'answer' or 'answer.a'"),
        (["yes"], "1 answers .* 4 questions"),
        ([{"what": 1}], "no column of question ids .* 'what'"),
    ],
)
def test_results_must_cover_exactly_the_questions(results, cause):
    with pytest.raises(zoo.ZooError, match=cause):
        zoo.score(results, DATA)


def test_types_come_from_the_data_or_else_from_the_answers_and_questions():
    report = zoo.score(RESULTS, DATA)
    assert {label: group["accuracy"] for label, group in report.by_type.items()} == {
        "CLOSED": 50,
        "OPEN": 100,
    }
    assert report.by_question_type["is it"]["count"] == 2
    untyped = zoo.score(RESULTS, zoo.read(DATA, columns="answer_type="))
    assert {label: group["count"] for label, group in untyped.by_type.items()} == {
        "yes/no": 2,
        "number": 1,
        "other": 1,
    }


def test_the_training_split_gives_the_prior_the_overlap_and_the_unseen_answers():
    report = zoo.score(RESULTS, DATA, train=DATA[:1])
    assert report.baselines["prior"]["accuracy"] == 25
    assert report.training == {"shared_photos": 1, "unseen_predictions": 50, "unseen_references": 75}
    assert "1 of the 3 photos" in report.notes[0]


def test_the_longest_answers_can_be_scored_alone():
    report = zoo.score(RESULTS, DATA, longest=1)
    assert [prediction.id for prediction in report.predictions] == [40]
    assert "1 of the split's 4" in report.notes[0]


def test_independent_questions_get_wilsons_interval():
    wilson = stats.binomtest(300, 1000).proportion_ci(method="wilson")
    ends = report_on(np.arange(1000) < 300, 1).intervals["accuracy"]
    assert ends == pytest.approx((100 * wilson.low, 100 * wilson.high), abs=0.01)


def test_repeating_each_photos_result_adds_no_certainty():
    right = np.arange(50) < 20
    assert report_on(right.repeat(10), 10).intervals["accuracy"] == pytest.approx(
        report_on(right, 1).intervals["accuracy"]
    )


def test_intervals_cover_the_truth_nineteen_times_in_twenty():
    chance = np.random.default_rng(0)
    covered = 0
    for _ in range(200):
        ease = chance.beta(1.2, 0.8, size=30).repeat(4)  # its mean is 0.6
        low, high = report_on(chance.random(120) < ease, 4).intervals["accuracy"]
        covered += low < 60 < high
    assert 182 <= covered <= 197


def test_a_perfect_score_on_few_photos_is_uncertain_and_one_photo_has_no_interval():
    low, high = report_on([True] * 10, 1).intervals["accuracy"]
    assert low < 75
    assert high == 100
    assert report_on([True, False], 2).intervals == {}


def test_a_plugins_metric_is_averaged_by_type_with_an_interval(monkeypatch):
    monkeypatch.setattr(LOCAL, "entries", {})

    @zoo.register
    class Letters(zoo.Metric):
        def score(self, predictions, references):
            return {"letters": [len(text) for text in predictions], "longest": max(map(len, predictions))}

    report = zoo.score(RESULTS, DATA, metrics="letters")
    assert (report.metrics["letters"], report.metrics["longest"]) == (4.5, 11)
    assert (report.by_type["CLOSED"]["letters"], report.by_type["CLOSED"]["longest"]) == (3, 3)
    assert "letters" in report.intervals


def test_the_score_command_writes_only_json_and_never_imports_torch(tmp_path):
    (tmp_path / "q.json").write_text(json.dumps(DATA))
    (tmp_path / "r.json").write_text(json.dumps(RESULTS))
    (tmp_path / "v.txt").write_text("yes 1 0\nno 0 1\n")
    command = [sys.executable, "-X", "importtime", "-c", "from zoo.cli.main import main; main()"]
    arguments = ["score", "r.json", "--data", "q.json", "--metrics", "wmd(vectors=v.txt)", "--json"]
    done = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b" torch\n" not in done.stderr
    found = json.loads(done.stdout)
    assert (found["count"], found["metrics"]["accuracy"], found["by_type"]["OPEN"]["exact"]) == (4, 75, 100)
