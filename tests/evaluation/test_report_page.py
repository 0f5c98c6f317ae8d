"""What an evaluation's report says of a model whose every answer is scripted."""

import csv
import html
import re

import numpy as np
import pytest
from scipy import stats

import zoo
from zoo.data.summary import TrainingSummary


class Scripted:
    name = "scripted"

    def __init__(self, reply, **members):
        self.reply = reply
        vars(self).update(members)

    def check_photo(self, photo):
        """The photos are only names."""

    def ask_many(self, examples):
        return list(map(self.reply, examples))


def questions(*rows):
    """Each row is an answer and then any choices. Its question and its photo are its number."""
    return zoo.Dataset(
        zoo.Example(id=n, photo=zoo.Photo(id=str(n)), question=f"{n}", answers=(answer,), choices=tuple(choices))
        for n, (answer, *choices) in enumerate(rows)
    )


@pytest.fixture
def page(tmp_path, monkeypatch):
    """Evaluates a model, and returns its report with the page's text."""
    monkeypatch.setattr("zoo.evaluation.page.plot", lambda *_, **__: "")

    def evaluated(model, data, **options):
        report = zoo.evaluate(model, data, metrics=(), out=tmp_path, **options)
        text = re.sub("<[^>]*>", " ", (tmp_path / "report.html").read_text("utf-8").partition("<main>")[2])
        return report, " ".join(html.unescape(text).split())

    return evaluated


def test_the_gallery_shows_the_rotation_that_failed_and_open_mistakes_too(page):
    def reply(example):
        return zoo.Answer(text=(example.choices or ["cat"])[0], confidence=0.9 if example.choices else 0.1)

    _, text = page(Scripted(reply), questions(*[("red", "red", "lime", "blue")] * 30, ("dog",)), rotate=True)
    assert "Showing 24 of 31" in text and "Answered cat Expected dog" in text
    assert text.count("wrong in this rotation: A. lime ✗ answered B. blue C. red ✓ expected") == 23


def test_long_choices_are_lettered_whole_and_marked(page):
    first, second = ("a long description " * 20 + end for end in ("one", "two"))
    _, text = page(Scripted(lambda example: "A"), questions((second, first, second)))
    assert f"A. {first} ✗ answered B. {second} ✓ expected" in text


def test_a_ceiling_allows_any_choice_and_chance_on_a_mixed_file_is_explained():
    model = Scripted(lambda example: (example.choices or ["yes"])[0], answers=["yes"])
    data = questions(("a", "a", "b"), ("a", "a", "b"), ("b", "a", "b"), ("b", "a", "b"), ("yes",), ("mauve",))
    report = zoo.evaluate(model, data)
    found = {name: each["accuracy"] for name, each in report.baselines.items()}
    assert found == pytest.approx({"chance": 100 / 3, "ceiling": 500 / 6})
    notes = " ".join(report.notes)
    assert "multiple-choice questions alone, chance is 50.0 and the model scores 50.0" in notes
    assert "The multiple-choice accuracy, 50.0, is no higher than the chance baseline, 50.0" in notes
    assert "ceiling" not in zoo.evaluate(model, data[:4]).baselines


@pytest.mark.parametrize("calibrated", [0, 30, 60])
def test_filtering_the_csv_by_a_printed_threshold_gives_that_rows_questions(page, tmp_path, calibrated):
    sure = (1 - np.random.default_rng(0).random(60) ** 8).tolist()  # many differ only after six digits

    def reply(example):
        n = int(example.question)
        return zoo.Answer(
            text="yes" if n % 3 else "no", confidence=sure[n], calibrated=sure[n] ** 3 if n < calibrated else None
        )

    _, text = page(Scripted(reply), questions(*[("yes",)] * 60))
    table, column = re.search(r"% answered (.*) Each row covers the questions whose .*? '(\w+)'", text).groups()
    rows = list(csv.DictReader((tmp_path / "predictions.csv").read_text("utf-8-sig").splitlines()))
    printed = re.findall(r"(\S+) (\S+) \S+ to \S+ (\d+) \S+", table)
    assert len(printed) > 15
    for threshold, accuracy, count in printed:
        kept = [float(row["accuracy"]) for row in rows if float(row[column]) >= float(threshold)]
        assert (len(kept), f"{np.mean(kept):.1f}") == (int(count), accuracy)


def test_a_threshold_that_rests_on_16_questions_has_its_interval(page):
    def reply(example):
        n = int(example.question)
        return zoo.Answer(text="yes" if n < 12 else "no", confidence=0.9 if n < 16 else 0.2)

    report, text = page(Scripted(reply), questions(*[("yes",)] * 40))
    low, high = report.calibration["coverage"][-1]["interval"]
    wilson = stats.binomtest(12, 16).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx((100 * wilson.low, 100 * wilson.high), abs=3.5)  # with t in place of z
    assert f"0.9 75.0 {low:.1f} to {high:.1f} 16 40.0" in text


def test_each_remark_follows_from_its_own_baseline():
    data = questions(*[("yes",)] * 8, ("no",), ("no",))

    def remarks(reply):
        report = zoo.evaluate(Scripted(reply, seen=TrainingSummary.of(data)), data, shuffled=True)
        return [note for note in report.notes if "no higher" in note]

    [below_prior] = remarks(lambda example: "yes" if example.photo.id == example.question < "6" else "?")
    assert "60.0, is no higher than the question prior, 100.0" in below_prior and "photo" not in below_prior
    _, blind = remarks(lambda example: "yes" if example.question < "8" else "no")
    assert blind.endswith("shuffled photos, 100.0: nothing here shows that the model uses the photo.")


def test_scores_break_down_by_the_columns_that_every_file_has():
    rows = [("a", "Hue?", "red"), ("a", "Size?", "big"), ("b", "Hue?", "blue")]
    data = [{"image": f"{image}.jpg", "question": question, "answer": answer} for image, question, answer in rows]
    report = zoo.score(["red", "big", "red"], data, by=["question", "answer", "image"])
    assert [{label: of["accuracy"] for label, of in groups.items()} for groups in report.by_column.values()] == [
        {"Hue?": 50, "Size?": 100},
        {"red": 100, "big": 100, "blue": 0},
        {"a": 100, "b": 0},
    ]
    for wrong, message in (("questoin", "Did you mean 'question'"), ("group", "no column 'group'")):
        with pytest.raises(zoo.ZooError, match=message):
            zoo.score(["red"] * 3, data, by=wrong)
