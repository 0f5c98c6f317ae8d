"""Precomputed features: both layouts, no photos, and faulty files."""

import json
import tracemalloc

import numpy as np
import pytest
import torch
from small_releases import WIDTH, assert_close, encoded, read_real_features, save_features

import zoo


def build(path):
    return zoo.build(f"features(path={path})+embed+coattn+classifier", tiny=True)


def regions_of(encoder, *photos):
    return encoder([encoder.preprocess(zoo.Photo(id=each) if isinstance(each, str) else each) for each in photos])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "regions.tsv"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("columns", [6, 10])
def test_both_layouts_give_features_and_relative_boxes(file, columns, ending):
    written = save_features(file, {"7": 2, "8": 700, "9": 1}, columns=columns, ending=ending)
    regions = regions_of(build(file).image, "9", "7", "8")
    assert regions.mask.sum(1).tolist() == [1, 2, 700]
    for row, id in enumerate("978"):
        assert regions.features[row, regions.mask[row]].equal(written[id][0])
        assert_close(regions.boxes[row, regions.mask[row]], written[id][1])


def test_the_real_file(shared):
    file = shared / "formats" / "train2014_obj36.tsv"
    expected = read_real_features(file)
    regions = regions_of(build(file).image, *expected)
    assert regions.features.shape == (10, 36, 2048)
    assert regions.features.equal(torch.stack([features for features, _ in expected.values()]))
    assert_close(regions.boxes, torch.stack([boxes for _, boxes in expected.values()]))


@pytest.mark.parametrize("stored", ["42", "COCO_val2014_000000000042"])
def test_a_coco_photo_is_found_by_number_or_by_name(file, stored):
    written = save_features(file, {"420": 1, stored: 2})
    regions = regions_of(build(file).image, "42", zoo.Photo("nowhere/COCO_val2014_000000000042.jpg"))
    assert regions.features.equal(written[stored][0].expand(2, -1, -1))


def test_a_folder_holds_several_splits(tmp_path):
    save_features(tmp_path / "train.tsv.0", {"a": 2}, columns=6)
    save_features(tmp_path / "val.tsv", {"b": 3})
    assert regions_of(build(tmp_path).image, "b", "a").mask.sum(1).tolist() == [3, 2]


def test_a_photo_with_no_regions_gets_one_that_covers_it(file):
    save_features(file, {"empty": 0, "full": 2})
    regions = regions_of(build(file).image, "empty")
    assert regions.boxes.tolist() == [[[0, 0, 1, 1]]] and regions.features.tolist() == [[[0] * WIDTH]]


def test_a_file_is_indexed_and_not_loaded(file):
    written = save_features(file, dict.fromkeys(map(str, range(60)), 10), width=2048)
    build(file)  # so that no import is counted
    tracemalloc.start()
    try:
        regions = regions_of(build(file).image, "59")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert regions.features[0].equal(written["59"][0])
    assert peak < file.stat().st_size / 5


def test_training_evaluating_asking_and_loading_need_no_photos(file, tmp_path, cli):
    colours = {"a": "red", "b": "green", "c": "blue"}
    save_features(file)
    data = tmp_path / "data.csv"
    rows = "".join(f"{id}.jpg,Colour {n}?,{colour}\n" for id, colour in colours.items() for n in range(60))
    data.write_text("image,question,answer\n" + rows)
    name = f"features(path={file})+embed+stacked+classifier"
    with pytest.warns(zoo.ZooWarning, match="in the training data too"):
        run = zoo.train(name, data, val=data, tiny=True, epochs=1, lr=0.01, batch_size=6)
    folder = run.model.save(tmp_path / "saved")

    model = zoo.load(folder)
    assert zoo.evaluate(model, data, metrics=["accuracy"]).metrics["accuracy"] == 100
    assert model.ask(zoo.Photo(id="b"), "Colour?").text == "green"
    assert json.loads(cli("ask", folder, "c.jpg", "Colour?", "--json")[1])[0]["text"] == "blue"

    moved = file.rename(tmp_path / "moved.tsv")
    with pytest.raises(zoo.ZooError, match=r"Cannot open the features.*zoo\.json"):
        zoo.load(folder).ask("a.jpg", "Colour?")
    (folder / "zoo.json").write_text((folder / "zoo.json").read_text().replace(file.name, moved.name))
    assert zoo.load(folder).ask("a.jpg", "Colour?").text == "red"


def test_photos_without_features_are_listed_before_training(file, tmp_path):
    save_features(file)
    (tmp_path / "data.csv").write_text("image,question,answer\na.jpg,Why?,no\nx.jpg,Why?,no\ny.jpg,Why?,no\n")
    with pytest.raises(zoo.ZooError, match=r"(?s)no features for the photo x.*no features for the photo y"):
        zoo.train(build(file), tmp_path / "data.csv")


def test_a_photo_in_memory_needs_an_id(file):
    save_features(file)
    with pytest.raises(zoo.ZooError, match=r"found by id.*id=ID"):
        regions_of(build(file).image, zoo.Photo(np.zeros((4, 4))))


def test_the_path_is_required_and_must_hold_features(tmp_path):
    with pytest.raises(zoo.ZooError, match=r"features\(path=FILE.tsv\)"):
        zoo.build("features+embed+coattn+classifier")
    with pytest.raises(zoo.ZooError, match=r"no \.tsv file in"):
        build(tmp_path)
    with pytest.raises(zoo.ZooError, match=r"Cannot open the features .*absent\.tsv: No such file"):
        build(tmp_path / "absent.tsv")


def line(id="b", size="10", count=1, features=None):
    features = encoded(np.ones(WIDTH, "<f4")) if features is None else features
    return f"{id}\t{size}\t10\t{count}\t{encoded(np.ones(4, '<f4'))}\t{features}\n"


FAULTS = {
    "holds no regions": "",
    "1 tab-separated columns, not 6 or 10": "image,question,answer\n",
    "have no header": "image_id\timage_w\timage_h\tnum_boxes\tboxes\tfeatures\n" + line(),
    "the line of b is cut short": line("a") + line()[:-9],
    "does not hold 2 regions of width 12": line("a") + line(count=2) + line("c"),
    "does not hold 1 regions of width 12": line("a") + line(features=encoded(np.ones(30, "<f4"))),
    "the line of b .*base64": line("a") + line(features="?" * 64),
    "the line of b .*not finite": line(features=encoded(np.full(WIDTH, np.nan, "<f4"))),
    "the line of b .*not positive": line(size="0"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_named_with_its_fault(file, message):
    file.write_text(FAULTS[message])
    with pytest.raises(zoo.ZooError, match=message) as refusal:
        regions_of(build(file).image, "b")
    assert str(file) in str(refusal.value)


def test_a_file_that_changes_never_gives_another_photos_regions(file):
    file.write_text(line("a") + line("b"))
    encoder = build(file).image
    regions_of(encoder, "a")
    file.write_text(line("b") + line("a"))
    with pytest.raises(zoo.ZooError, match="changed since it was indexed"):
        regions_of(encoder, "a")
