"""Anything with a `name` and `ask_many` can be evaluated, compared and asked about a folder."""

import pytest
from faults import COLOURS, write_task
from PIL import ImageColor

import zoo

NAMES = {ImageColor.getrgb(colour): colour for colour in COLOURS}


class Namer:
    def __init__(self, name, knows=COLOURS, stop_after=None):
        self.name, self.knows, self.stop_after, self.asked = name, knows, stop_after, []

    def ask_many(self, examples):
        if len(self.asked) == self.stop_after:
            raise KeyboardInterrupt
        self.asked += [example.question for example in examples]
        colours = (NAMES[example.photo.image().getpixel((5, 5))] for example in examples)
        return [colour if colour in self.knows else "<b>" for colour in colours]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "photos").mkdir()
    return zoo.read(write_task(tmp_path / "photos", photos=24))[::2]


def test_a_plain_class_is_evaluated_compared_and_asked_about_a_folder(data, tmp_path):
    for predictor in (Namer("half", COLOURS[:2]), Namer("all")):
        report = zoo.evaluate(predictor, data, prompt="Say: {question}", metrics=(), out=tmp_path / predictor.name)
    assert (report.metrics["accuracy"], report.calibration, predictor.asked[0]) == (100, {}, "Say: What colour?")
    assert zoo.compare([tmp_path / "half", tmp_path / "all"], "anls")["differences"][0]["difference"] == 50
    zoo.ask_folder(predictor, tmp_path / "photos", "What colour?", out=tmp_path / "answers.csv")
    assert {(e.photo.id, e.answer) for e in zoo.read(tmp_path / "answers.csv")} == {
        (e.photo.id, e.answer) for e in data
    }
    with pytest.raises(zoo.ZooError, match="no option 'beams'"):
        zoo.evaluate(predictor, data, beams=2)
    with pytest.raises(zoo.ZooError, match="has a `name`"):
        zoo.evaluate(object(), data)


def test_a_killed_evaluation_asks_nothing_twice(data, tmp_path):
    options = {"batch_size": 1, "metrics": (), "out": tmp_path / "out"}
    with pytest.raises(KeyboardInterrupt):
        zoo.evaluate(Namer("a", stop_after=16), data, **options)
    assert zoo.evaluate(again := Namer("a"), data, **options).metrics["accuracy"] == 100 and len(again.asked) == 8


def test_a_folders_answers_refuse_another_folder(data, tmp_path):
    zoo.ask_folder(Namer("a"), tmp_path / "photos", "What?", out=tmp_path / "answers.csv")
    with pytest.raises(zoo.ZooError, match="the photos' folder was photos"):
        zoo.ask_folder(Namer("a"), tmp_path, "What?", out=tmp_path / "answers.csv")


def test_results_show_themselves_in_a_notebook_and_as_data_frames(data):
    report = zoo.evaluate(Namer("<b>", COLOURS[:2]), data)
    run = zoo.train("none+embed+none+classifier", data, tiny=True, epochs=2)
    table = zoo.Table.read(__file__.replace("evaluation/test_predictors.py", "stored/format-1"))
    assert all("<table" in each._repr_html_() for each in (report, run, table, data))
    assert "<b>" not in report._repr_html_()
    assert report.to_pandas()["accuracy"].mean() == 50 and list(run.to_pandas()["epoch"]) == [1, 2]
    assert list(table.to_pandas()["accuracy"]) == [100, 0]
    assert [each.answers for each in zoo.read(data.to_pandas())] == [each.answers for each in data]


def test_answers_are_reused_only_under_the_same_name_and_identity(data, tmp_path):
    def evaluated(name, identity):
        (predictor := Namer(name)).identity = lambda: identity
        return zoo.evaluate(predictor, data[:2], metrics=(), out=tmp_path / "out")

    evaluated("a", {"prompt": tmp_path})
    for other in (("a", {"prompt": 2}), ("b", {"prompt": tmp_path})):
        with pytest.raises(zoo.ZooError, match="holds another evaluation"):
            evaluated(*other)
    for name in ("report.json", "journal.jsonl"):
        (tmp_path / "out" / name).unlink()
    with pytest.raises(zoo.ZooError, match=r"has lost its report\.json"):
        evaluated("b", {})


@pytest.mark.parametrize(
    "reply", [None, "ab", {"a": 1, "b": 2}, [3, 4], [("a", 0.9)] * 2, [zoo.Answer(text="a", confidence=90)] * 2]
)
def test_what_is_no_list_of_answers_is_refused(data, reply):
    (predictor := Namer("odd")).ask_many = lambda examples: reply
    with pytest.raises(zoo.ZooError, match="odd"):
        zoo.evaluate(predictor, data[:2], batch_size=2)
