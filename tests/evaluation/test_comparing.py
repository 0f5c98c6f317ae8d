import json

import numpy as np
import pytest

import zoo
from zoo.evaluation.intervals import paired_interval


@pytest.mark.parametrize(("photos", "questions"), [(30, 1), (30, 3), (30, 10), (100, 3)])
@pytest.mark.parametrize(("wins", "losses"), [(0.02, 0), (0.015, 0.005), (0.1, 0), (0.3, 0.1)])
@pytest.mark.parametrize("together", [False, True], ids=["by question", "by photo"])
def test_a_paired_interval_covers_the_truth_even_where_few_answers_differ(photos, questions, wins, losses, together):
    chance, clusters = np.random.default_rng(0), np.arange(photos).repeat(questions)
    draws = chance.choice([100.0, -100.0, 0.0], p=[wins, losses, 1 - wins - losses], size=(600, len(clusters)))
    ends = np.array([paired_interval(each[clusters] if together else each, clusters, largest=100) for each in draws])
    truth = 100 * (wins - losses)
    assert np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) >= 0.93


def test_an_evaluation_under_the_older_rule_is_rescored_and_equal_answers_leave_doubt(tmp_path, cli):
    data = [{"image": f"{n}.jpg", "question": "q", "answer": "-5"} for n in range(30)]
    for name in "ab":
        zoo.score(["5"] * 30, data, metrics=(), out=tmp_path / name)
    record = json.loads((tmp_path / "a/report.json").read_bytes())
    record["metrics"]["accuracy"] = 100
    (tmp_path / "a/report.json").write_text(json.dumps(record))
    lines = tmp_path / "a/predictions.jsonl"
    lines.write_text(lines.read_text().replace('"accuracy": 0.0', '"accuracy": 100.0'))

    found = json.loads(cli("compare", tmp_path / "a", tmp_path / "b", "--json")[1])
    assert [each["score"] for each in found["evaluations"]] == [0, 0]
    assert "which was 100.00" in found["notes"][0]
    low, high = found["differences"][0]["interval"]
    assert -low == high > 5


def test_two_pope_evaluations_are_compared_by_f1_with_an_interval_like_a_bootstraps(tmp_path, cli):
    chance = np.random.default_rng(0)
    truth = chance.random(600) < 0.5
    said = {name: truth ^ (chance.random(600) < wrong) for name, wrong in (("a", 0.3), ("b", 0.2))}
    data = [
        {"question_id": n, "image": f"{n // 3}", "text": "q", "label": ["no", "yes"][int(t)]}
        for n, t in enumerate(truth)
    ]
    for name, yes in said.items():
        zoo.score(["yes" if each else "no" for each in yes], data, metrics=(), out=tmp_path / name)
    found = json.loads(cli("compare", tmp_path / "a", tmp_path / "b", "--json")[1])

    def gap(rows):
        a, b = (200 * (yes & truth)[rows].sum() / (yes[rows].sum() + truth[rows].sum()) for yes in said.values())
        return b - a

    resampled = [gap((3 * chance.integers(200, size=(200, 1)) + np.arange(3)).ravel()) for _ in range(2000)]
    [difference] = found["differences"]
    assert (found["metric"], difference["difference"]) == ("pope-f1", pytest.approx(gap(slice(None))))
    assert difference["interval"] == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=1.2)


def test_a_difference_on_four_photos_stays_within_100_points(tmp_path):
    data = [{"image": f"{n}.jpg", "question": "q", "answer": "yes"} for n in range(4)]
    for name, answers in (("a", ["yes", "no"] * 2), ("b", ["no", "yes"] * 2)):
        zoo.score(answers, data, metrics=(), out=tmp_path / name)
    assert zoo.compare([tmp_path / "a", tmp_path / "b"])["differences"][0]["interval"] == [-100, 100]
