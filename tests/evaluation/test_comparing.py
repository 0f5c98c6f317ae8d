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
    del record["headline"]
    record["metrics"]["accuracy"] = 100
    (tmp_path / "a/report.json").write_text(json.dumps(record))
    lines = tmp_path / "a/predictions.jsonl"
    lines.write_text(lines.read_text().replace('"accuracy": 0.0', '"accuracy": 100.0'))

    found = json.loads(cli("compare", tmp_path / "a", tmp_path / "b", "--json")[1])
    assert [each["score"] for each in found["evaluations"]] == [0, 0]
    assert "changed 30 questions" in found["notes"][0]
    low, high = found["differences"][0]["interval"]
    assert -low == high > 5
