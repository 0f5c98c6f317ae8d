"""Training on several sets at once."""

import json
from collections import Counter

import pytest

import zoo
from zoo.data.splits import hold_out
from zoo.inputs.collator import Collator

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
NAME = "none+embed+none+classifier"


def rows(answer, count=10, **more):
    return [{"image": f"p{n}", "question": f"Is it {answer}?", "answer": answer, **more} for n in range(count)]


def test_weights_repeat_training_rows_and_no_held_out_one(monkeypatch):
    shown, collate = {True: [], False: []}, Collator.__call__
    model = zoo.build(NAME, tiny=True)

    def watch(collator, examples, **options):
        if examples[0].answers and options.get("targets", True):
            shown[any(each.photo.id not in held for each in examples)].extend(examples)
        return collate(collator, examples, **options)

    data = zoo.mix(rows("a"), rows("b"), rows("c"), weights=[1, 3, 0.5])
    held = {each.photo.id for each in hold_out(data, 0.2)[1]}
    monkeypatch.setattr(Collator, "__call__", watch)
    monkeypatch.setattr("zoo.training.session.require_room", lambda *_: None)  # it collates rows of its own
    zoo.train(model, data, epochs=1, holdout=0.2, batch_size=100)
    assert len({each.id for each in data}) == 30
    assert Counter(each.answer for each in shown[True]) == {"a": 8, "b": 24, "c": 4}
    assert Counter(each.answer for each in shown[False]) == {"a": 2, "b": 2, "c": 2}
    assert not held & {each.photo.id for each in shown[True]}


def test_each_sets_split_column_is_obeyed():
    marked = [row | {"split": split} for row, split in zip(rows("a"), ["train", "val", "test"], strict=False)]
    run = zoo.train(NAME, zoo.mix(marked, rows("b", 2)), tiny=True, epochs=1)
    assert run.model.seen.questions == 3


def test_commands_mix_formats_and_know_a_run_by_its_weights(task, tmp_path, cli):
    (other := tmp_path / "b.json").write_text(json.dumps(rows("b")))
    sets = "--train", task, "--train", other, "--tiny", "--epochs", 1, "--set", "batch_size=1", "--val", task
    _, out, _ = cli("train", NAME, *sets, "--weights", "1,2", "--out", tmp_path / "run", "--json")
    assert json.loads(out)["history"][0]["step"] == 24 + 2 * 10
    assert "training data was" in cli("train", NAME, *sets, "--out", tmp_path / "run")[2]
    assert cli("sweep", NAME, *sets, "--weights", "1,2", "--out", tmp_path / "s", "--dry-run")[0] == 0
    for weights, message in [("1", "one weight for each"), ("1,0", "above 0"), ("1,x", "takes a number")]:
        assert message in cli("sweep", NAME, *sets, "--weights", weights, "--out", tmp_path / "s")[2]


def test_mistakes_name_their_set(task):
    with pytest.raises(zoo.ZooError, match="row 11 of set 2: The answer is blank"):
        zoo.train(NAME, zoo.mix(task, rows("b") + rows("", 1)), tiny=True)
    with pytest.raises(zoo.ZooError, match="in the mixture twice"):
        zoo.mix(task, task)
    with pytest.raises(zoo.ZooError, match=r"zoo\.mix"):
        zoo.train(NAME, [zoo.read(task), zoo.read(rows("b"))], tiny=True)
