import json

import pytest
from PIL import Image

import zoo

COLOURS = {"red": (255, 0, 0), "lime": (0, 255, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}


class ColourNamer:
    """Stands for a model that always names its photo's colour, so that every figure is known beforehand."""

    name = "namer"

    def ask_many(self, examples, *, prompt=None):
        assert not any(example.answers for example in examples)
        names = {pixel: name for name, pixel in COLOURS.items()}
        return [self.answer(each, names[each.photo.image().getpixel((0, 0))], prompt) for each in examples]

    def answer(self, example, colour, prompt):
        return zoo.Answer(question=example.question, text=colour, confidence=0.9)


class Chatty(ColourNamer):
    chat = True

    def answer(self, example, colour, prompt):
        assert not (example.choices and prompt)
        brief = example.choices or "brief" in (prompt or "")
        return super().answer(example, colour if brief else f"It seems to me to be {colour}.", prompt)


class FondOfA(ColourNamer):
    """Knows red, and otherwise takes the first choice."""

    def answer(self, example, colour, prompt):
        return super().answer(example, colour if colour == "red" or not example.choices else example.choices[0], prompt)


@pytest.fixture
def records(tmp_path):
    for name in COLOURS:
        Image.new("RGB", (32, 32), name).save(tmp_path / f"{name}.png")
    return [
        {"image": str(tmp_path / f"{name}.png"), "question": f"What colour {n}?", "answer": name}
        for n in range(5)
        for name in COLOURS
    ]


def test_each_question_is_answered_once_and_shuffled_photos_are_all_wrong_ones(records):
    report = zoo.evaluate(ColourNamer(), records, batch_size=1, shuffled=True)
    assert [prediction.id for prediction in report.predictions] == list(range(1, 21))
    assert (report.metrics["accuracy"], report.baselines["shuffled"]["accuracy"]) == (100, 0)


def test_answers_outside_a_classifiers_list_stay_in_the_count_and_lower_the_ceiling(records):
    model = ColourNamer()
    model.answers = list(COLOURS)
    for record in records[:4]:
        record["answer"] = "mauve"
    report = zoo.evaluate(model, records, limit=10)
    assert (report.count, report.metrics["accuracy"], report.baselines["ceiling"]["accuracy"]) == (10, 60, 60)


def test_a_missing_photo_stops_the_evaluation_unless_it_is_skipped(records):
    records[2]["image"] = "gone.png"
    with pytest.raises(zoo.ZooError, match=r"row 3: .*gone\.png"):
        zoo.evaluate(ColourNamer(), records)
    with pytest.warns(zoo.ZooWarning, match="Skipping 1"):
        assert zoo.evaluate(ColourNamer(), records, skip_bad=True).count == 19


def test_a_test_split_gets_predictions_and_no_scores(records, tmp_path):
    report = zoo.evaluate(ColourNamer(), zoo.read(records[:2], columns="answer="), out=tmp_path / "out")
    assert report.metrics == {}
    assert json.loads((tmp_path / "out/results.json").read_text()) == [
        {"question_id": 1, "answer": "red"},
        {"question_id": 2, "answer": "lime"},
    ]


def test_the_gallery_shows_the_mistakes_with_their_photos(records, tmp_path):
    records[0] |= {"question": "Which shade?", "answer": "crimson"}
    zoo.evaluate(ColourNamer(), records, metrics=(), out=tmp_path / "out")
    gallery = (tmp_path / "out/report.html").read_text(encoding="utf-8").partition("Confident mistakes")[2]
    assert gallery.count("data:image/jpeg") == 1
    assert all(words in gallery for words in ("Which shade?", "crimson", "90% sure"))


def test_a_chat_model_is_asked_for_brief_open_answers_and_the_report_says_so(records):
    records[0]["choices"] = ["red", "blue"]
    report = zoo.evaluate(Chatty(), records)
    assert (report.metrics["accuracy"], report.prompt) == (100, "{question} Give a very brief answer.")
    assert any(report.prompt in note for note in report.notes)


def test_long_answers_get_a_warning_and_two_prompts_can_be_compared(records, tmp_path, cli):
    model = Chatty()
    model.prompt = "{question}"
    with pytest.warns(zoo.ZooWarning, match="7.0 words on average and the references 1.0"):
        assert any("7.0 words" in note for note in zoo.evaluate(model, records, metrics=(), out=tmp_path / "a").notes)
    zoo.evaluate(model, records, prompt="Be brief. {question}", metrics=(), out=tmp_path / "b")
    found = json.loads(cli("compare", tmp_path / "a", tmp_path / "b", "--json")[1])
    assert [each["prompt"] for each in found["evaluations"]] == ["{question}", "Be brief. {question}"]
    assert found["differences"][0]["difference"] == 100


def test_rotating_the_choices_takes_away_what_their_order_gave(records):
    with pytest.raises(zoo.ZooError, match="needs multiple-choice"):
        zoo.evaluate(FondOfA(), records, rotate=True)
    for record in records[:16]:
        record["choices"] = ["lime", "red", "blue", "white"]
    report = zoo.evaluate(FondOfA(), records, rotate=True)
    assert (report.headline, report.metrics["circular"], report.metrics["accuracy"]) == ("circular", 25, 60)


def test_calibration_error_and_coverage_are_those_worked_out_by_hand(records, tmp_path):
    class Unsure(ColourNamer):
        def answer(self, example, colour, prompt):
            sure = colour != "white"
            return zoo.Answer(question="", text=colour if sure else "no", confidence=0.5, calibrated=0.2 + 0.6 * sure)

    found = zoo.evaluate(Unsure(), records, metrics=(), out=tmp_path / "out").calibration
    assert (found["error"], found["raw_error"]) == pytest.approx((0.75 * 0.2 + 0.25 * 0.2, 0.25))
    assert [(each["answered"], each["accuracy"]) for each in found["coverage"]] == [(100, 75), (75, 100)]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("is 0.200 with", 'alt="Reliability"', 'alt="Accuracy against the share'))


@pytest.fixture
def saved(records, tmp_path):
    model = zoo.build("resnet18+gru(limit=3)+stacked+classifier", tiny=True, device="cpu")
    model.prepare(records)
    model.trained = True
    return model.save(tmp_path / "model")


def test_a_saved_model_is_evaluated_from_the_command_line(records, saved, tmp_path, cli):
    data, out = tmp_path / "q.json", tmp_path / "out"
    data.write_text(json.dumps(records))
    status, text, _ = cli("eval", saved, "--data", data, "--shuffled", "--metrics", "length", "--out", out)
    assert status == 0
    assert all(words in text for words in ("question prior", "shuffled photos", "4 of the 4 photos", str(saved)))
    rescored = json.loads(cli("score", out / "results.json", "--data", data, "--json")[1])
    assert rescored["metrics"] == zoo.evaluate(saved, data).metrics


def test_a_model_picks_among_each_questions_own_choices(records, saved):
    for record, other in zip(records, records[1:] + records[:1], strict=True):
        record["choices"] = [record["answer"], other["answer"]]
    report = zoo.evaluate(saved, records, rotate=True)
    assert all(each.text in each.example.choices for each in report.predictions)
    assert report.metrics["circular"] == report.metrics["accuracy"] and report.baselines["chance"]["accuracy"] == 50


def test_cut_questions_are_counted_once_however_many_steps_it_takes(records, saved):
    for record in records[1:]:
        record["question"] += " Be sure."
    with pytest.warns(zoo.ZooWarning) as caught:
        report = zoo.evaluate(saved, records, batch_size=1)
    assert [str(each.message) for each in caught] == [note for note in report.notes if "were cut" in note]
    assert len(caught) == 1 and str(caught[0].message).startswith("19 of 20 questions")


def test_calibrating_stores_how_often_the_model_is_right(saved, tmp_path, cli):
    rows, data = [], tmp_path / "q.json"
    for shade in range(10):
        Image.new("RGB", (32, 32), (shade, 1, 0)).save(photo := tmp_path / f"{shade}.png")
        rows += [{"id": f"{shade}-{n}", "image": str(photo), "question": "What colour?"} for n in range(10)]
    before = zoo.load(saved).ask_many([(row["image"], row["question"]) for row in rows])
    data.write_text(
        json.dumps(
            [{**row, "answer": a.text if n % 5 else "no"} for n, (row, a) in enumerate(zip(rows, before, strict=True))]
        )
    )

    found = json.loads(cli("calibrate", saved, "--data", data, "--out", tmp_path / "copy", "--json")[1])
    assert found["error"] < 0.05 < found["raw_error"] and not zoo.load(saved).calibrations
    assert cli("calibrate", saved, "--data", data)[0] == 0
    for folder in (saved, tmp_path / "copy"):
        assert zoo.load(folder).ask(photo, "What colour?").calibrated == pytest.approx(0.8, abs=0.03)
    (other := tmp_path / "other.json").write_text(data.read_text().replace("What colour?", "What hue?"))
    same, new = (cli("eval", saved, "--data", each)[1] for each in (data, other))
    assert "fitted on these same questions" in same and "fitted on these same" not in new and "too low if any" in new
    for words, cause in (
        (["blip-vqa"], "Add --out"),
        ([saved, "--out", tmp_path], "holds other files"),
        ([saved, "--limit", 3], "needs 50 questions"),
    ):
        status, _, error = cli("calibrate", *words, "--data", data)
        assert status == 2 and cause in error


def test_a_photo_that_shows_its_patient_is_left_out_of_the_report(records, tmp_path, monkeypatch):
    monkeypatch.setattr(zoo.Photo, "is_identifying", lambda photo: photo.id == "red")
    for record in records[:2]:
        record["answer"] = "mauve"
    zoo.evaluate(ColourNamer(), records, metrics=(), out=tmp_path / "out")
    assert (tmp_path / "out/report.html").read_text(encoding="utf-8").count("data:image/jpeg") == 1
