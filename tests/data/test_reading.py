import io

import pytest
from PIL import Image

import zoo
from zoo.catalog.lookup import LOCAL


@pytest.fixture(autouse=True)
def _forget_registered_formats(monkeypatch):
    monkeypatch.setattr(LOCAL, "entries", {})


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(file, "PNG")
    return file.getvalue()


def test_a_dataset_passes_through_and_examples_are_wrapped():
    data = zoo.read([{"image": "a.jpg", "question": "q"}])
    assert zoo.read(data) is data
    assert list(zoo.read(iter(data))) == list(data)


def test_records_may_hold_pixels():
    images = [Image.new("RGB", (4, 4), "red"), Image.new("RGB", (4, 4), "red"), png("blue")]
    data = zoo.read({"image": image, "question": f"q{n}", "answer": n} for n, image in enumerate(images))
    assert [photo.image().getpixel((0, 0)) for photo in data.photos()] == [(255, 0, 0), (0, 0, 255)]
    assert [example.answer for example in data] == ["0", "1", "2"]


def test_a_data_frame_keeps_its_integers_and_its_gaps():
    import pandas as pd

    frame = pd.DataFrame({"image": ["a.jpg"] * 2, "question": ["p", "q"], "answer": [2, None]})
    assert [example.answers for example in zoo.read(frame)] == [("2",), ()]


def test_a_hugging_face_dataset_and_its_parquet_file_read_alike(tmp_path):
    import datasets

    rows = {
        "image": [{"bytes": png(colour), "path": f"{colour}.png"} for colour in ("red", "red", "blue")],
        "question": ["Red?", "Blue?", "Blue?"],
        "label": [1, 0, 1],
    }
    kinds = {
        "image": datasets.Image(),
        "question": datasets.Value("string"),
        "label": datasets.ClassLabel(names=["no", "yes"]),
    }
    dataset = datasets.Dataset.from_dict(rows, features=datasets.Features(kinds))
    dataset.to_parquet(tmp_path / "train.parquet")
    for data in (zoo.read(dataset), zoo.read(tmp_path / "train.parquet")):
        assert [(e.photo.id, e.answer) for e in data] == [("red", "yes"), ("red", "no"), ("blue", "yes")]
        assert [photo.image().getpixel((0, 0)) for photo in data.photos()] == [(255, 0, 0), (0, 0, 255)]
    assert [example.photo.id for example in zoo.read(dataset.select([2, 0]))] == ["blue", "red"]
    with pytest.raises(zoo.ZooError, match="Choose one"):
        zoo.read(datasets.DatasetDict(train=dataset))


def test_a_plugins_format_wins_over_the_table_unless_one_is_named(tmp_path):
    @zoo.register
    class Shouted(zoo.Format):
        def recognises(self, source):
            return source.text.startswith("image,question")

        def read(self, source):
            for row, record in source.rows(lambda names: "image" in names):
                yield zoo.Example(id=row, photo=source.photo(record["image"]), question=record["question"].upper())

    (tmp_path / "q.csv").write_text("image,question\na.jpg,why?\n")
    assert zoo.read(tmp_path / "q.csv")[0].question == "WHY?"
    assert zoo.read(tmp_path / "q.csv", format="table")[0].question == "why?"


def test_a_broken_format_disables_only_itself():
    @zoo.register
    class Broken(zoo.Format):
        def recognises(self, source):
            raise RuntimeError("out of order")

        def read(self, source):
            return []

    with pytest.warns(zoo.ZooWarning, match="'broken'.*out of order"):
        assert len(zoo.read([{"image": "a.jpg", "question": "q"}])) == 1


@pytest.mark.parametrize(("data", "words"), [([], "no questions"), (7, "not int"), (".", "is a folder")])
def test_what_is_no_data_is_a_clear_error(data, words):
    with pytest.raises(zoo.ZooError, match=words):
        zoo.read(data)
