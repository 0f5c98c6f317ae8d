"""One table follows one rule and one metric, whenever its trials ran."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import zoo

RELEASED = Path(__file__).parents[1] / "stored" / "format-1"
OPTIONS = {"tiny": True, "epochs": 1, "batch_size": 8, "lr": 0.03}
MISSES = """
import math
import zoo

class Misses(zoo.Metric):
    lower_is_better = True

    def score_examples(self, predictions, examples):
        pairs = zip(predictions, examples)
        return {"misses": [float(text != each.answer) if each.fields["counts"] else math.nan for text, each in pairs]}
"""


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


def test_scores_from_before_signs_were_kept_are_rescored(released):
    (predictions,) = released.glob("runs/vit-*/evaluation/predictions.jsonl")
    rows = [json.loads(line) for line in predictions.read_text().splitlines()]
    rows[0] |= {"prediction": "5", "references": ["-5"]}  # which was stored as right
    predictions.write_text("".join(json.dumps(row) + "\n" for row in rows))
    table = zoo.Table.read(released)
    assert [row["mean"] for row in table.leaderboard] == [50, 0] and table.effects[0]["points"] == 50
    assert "1 of 2 trials have new scores" in str(table)
    predictions.unlink()
    assert "of 1 trial are missing, so stored scores are shown: vit-" in str(zoo.Table.read(released))
    with pytest.raises(zoo.ZooError, match="Delete trials/vit-"):
        zoo.Table.read(released, metric="anls")


def test_a_released_sweep_is_ranked_by_a_metric_that_it_never_computed(released, cli):
    table = json.loads(cli("report", released, "--metric", "token-f1", "--json")[1])
    assert (table["metric"], table["leaderboard"][0]["mean"]) == ("token-f1", 100)
    table = json.loads(cli("report", released, "--metric", "bleu", "--json")[1])
    assert (table["metric"], table["leaderboard"][0]["mean"]) == ("bleu-1", 1)


def test_answer_types_that_are_added_later_reach_every_trial(inline, task, tmp_path):
    data, out = zoo.read(task), tmp_path / "s"
    zoo.sweep("none+gru+none+classifier", data, out=out, **OPTIONS)
    typed = data.subset(replace(each, answer_type="long" if " " in each.answer else "short") for each in data)
    table = zoo.sweep("none+{gru,embed}+none+classifier", typed, out=out, **OPTIONS)
    assert [sorted(row["by_type"]) for row in table.leaderboard] == [["long", "short"]] * 2


def test_a_plugins_metric_ranks_by_its_own_direction_and_sees_whole_examples(inline, faulty, task, tmp_path):
    (faulty.folder / "misses.py").write_text(MISSES)
    faulty.plugin("counting", "registry.add('metric', 'misses', 'misses:Misses')")
    rows = zoo.read(task)
    data = zoo.Dataset(replace(each, fields={"counts": " " not in each.answer}) for each in rows)
    options = OPTIONS | {"epochs": 3, "batch_size": 4, "metric": "misses", "prompt": "Say: {question}"}
    with pytest.warns(zoo.ZooWarning, match="photos"):
        table = zoo.sweep("counted+gru+faulty+classifier", data, val=data, out=tmp_path / "s", blind=True, **options)
    runs = [tmp_path / "s" / trial["run"] for trial in table.trials]
    seeing, blind = (zoo.evaluate(run, data, metrics="misses").metrics["misses"] for run in runs)
    assert seeing < blind and [row["mean"] for row in table.leaderboard] == [seeing, blind]
    assert table.effects[0]["points"] == pytest.approx(seeing - blind) and "12 of 24 questions" in str(table)
    assert zoo.Table.read(tmp_path / "s").to_dict() == table.to_dict() and table.metric == "misses"
    assert zoo.load(runs[0]).prompt == "Say: {question}"
