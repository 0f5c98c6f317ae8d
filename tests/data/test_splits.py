import pytest
from PIL import Image

import zoo
from zoo.data.groups import shared_photos
from zoo.data.splits import hold_out
from zoo.data.summary import TrainingSummary


def split(*rows):
    return zoo.read([dict(zip(("image", "question", "answer"), row, strict=True)) for row in rows])


def five_a_photo(folder, photos):
    return split(*((f"{folder}/{photo}.jpg", f"q{n}", "a") for photo in photos for n in range(5)))


def test_a_tenth_is_held_out_by_photo():
    train, val = hold_out(five_a_photo("here", range(50)))
    assert (len(train), len(val), shared_photos(train, val)) == (225, 25, 0)


def test_the_choice_ignores_the_folder_and_the_order_of_the_rows():
    splits = five_a_photo("here", range(50)), five_a_photo("/there", reversed(range(50)))
    here, there = ({photo.id for photo in hold_out(data)[1].photos()} for data in splits)
    assert here == there


def test_copies_of_a_photo_stay_on_one_side(tmp_path):
    for photo in range(10):
        for copy in range(4):
            Image.new("RGB", (4, 4), (photo, 0, 0)).save(tmp_path / f"{photo}-{copy}.png")
    data = split(*((path, "q", "a") for path in sorted(tmp_path.iterdir())))
    train, val = hold_out(data, 0.2)
    assert (len(train), len(val), shared_photos(train, val)) == (32, 8, 0)


def test_namesakes_are_held_out_whatever_the_order_of_the_rows(tmp_path):
    for scan in range(10):
        (tmp_path / str(scan)).mkdir()
        Image.new("RGB", (4, 4), (scan, 0, 0)).save(tmp_path / f"{scan}/a.png")
    rows = [(path, "q", "a") for path in tmp_path.glob("*/a.png")]
    assert hold_out(split(*rows))[1][0].photo.key == hold_out(split(*reversed(rows)))[1][0].photo.key


def test_two_photos_can_be_split_and_one_cannot():
    assert [len(part) for part in hold_out(five_a_photo("here", range(2)))] == [5, 5]
    with pytest.raises(zoo.ZooError, match="one photo"):
        hold_out(five_a_photo("here", [1]))


def test_overlap_goes_by_content_where_there_are_files(tmp_path):
    for name, colour in {"a/1.png": "red", "b/1.png": "blue", "b/copy.png": "red"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (4, 4), colour).save(tmp_path / name)
    first, namesake, copy = (split((tmp_path / n, "q", "a")) for n in ("a/1.png", "b/1.png", "b/copy.png"))
    assert (shared_photos(first, namesake), shared_photos(first, copy)) == (0, 1)


def test_a_summary_survives_json_and_holds_no_path():
    data = split(
        ("/private/1.jpg", "How many dogs?", "Two"),
        ("/private/1.jpg", "how many cats?", "2"),
        ("/private/2.jpg", "How many hats?", "3"),
        ("/private/2.jpg", "Is it red?", "no"),
    )
    stored = TrainingSummary.of(data).model_dump_json()
    summary = TrainingSummary.model_validate_json(stored)
    assert "private" not in stored
    assert [summary.guess(q) for q in ("How many cars?", "Is it big?", "Why?")] == ["two", "no", "two"]
    assert summary.shared_photos(split(("2.jpg", "q", "a"), ("3.jpg", "q", "a"))) == 1


def test_fine_tuning_remembers_both_data_sets():
    first, second = split(("1.jpg", "Is it red?", "no")), split(("2.jpg", "How many?", "2"))
    both = TrainingSummary.of(first).merged(TrainingSummary.of(second))
    assert (both.answers, both.guess("Is it?"), both.guess("How many?")) == (("2", "no"), "no", "2")
    assert both.shared_photos(first) == both.shared_photos(second) == 1
