import json
from types import SimpleNamespace

import pytest
from PIL import Image

import zoo

COLOURS = {"red": (255, 0, 0), "lime": (0, 255, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}


class ColourNamer:
    """Stands for a model that always names its photo's colour, so that every figure is known beforehand."""

    name, seen, answers = "namer", None, None
    check_photo = staticmethod(zoo.Photo.check)

    def cache_photos(self, photos):
        pass

    def ask_many(self, pairs, *, batch_size, beams):
        names = {pixel: name for name, pixel in COLOURS.items()}
        return [SimpleNamespace(text=names[photo.image().getpixel((0, 0))], confidence=0.9) for photo, _ in pairs]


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


def test_a_saved_model_is_evaluated_from_the_command_line(records, tmp_path, cli):
    data, saved, out = tmp_path / "q.json", tmp_path / "model", tmp_path / "out"
    data.write_text(json.dumps(records))
    model = zoo.build("resnet18+gru+stacked+classifier", tiny=True, device="cpu")
    model.prepare(zoo.read(data))
    model.save(saved)
    status, text, _ = cli("eval", saved, "--data", data, "--shuffled", "--metrics", "length", "--out", out)
    assert status == 0
    assert all(words in text for words in ("question prior", "shuffled photos", "4 of the 4 photos"))
    rescored = json.loads(cli("score", out / "results.json", "--data", data, "--json")[1])
    assert rescored["metrics"] == zoo.evaluate(model, data).metrics
