"""`zoo shapes`."""

import numpy as np

import zoo


def test_it_writes_tables_whose_answers_are_true_of_the_drawings(cli, tmp_path):
    assert cli("shapes", tmp_path / "a", "--photos", 24)[0] == 0
    train, test, captions = (zoo.read(tmp_path / "a" / f"{name}.csv") for name in ("train", "test", "captions"))
    assert (len(train), len(test), len(captions)) == (96, 24, 24)
    assert not {each.digest() for each in train.photos()} & {each.digest() for each in test.photos()}
    primaries = [each for each in train if each.answer in ("red", "green", "blue")]
    assert len(primaries) > 10
    for example in primaries:
        pixels = np.asarray(example.photo.image()).reshape(-1, 3)
        assert ("red", "green", "blue")[pixels[np.ptp(pixels, axis=1).argmax()].argmax()] == example.answer


def test_it_leaves_a_folder_of_the_users_alone(cli, tmp_path):
    (tmp_path / "train.csv").write_text("mine")
    status, _, error = cli("shapes", tmp_path)
    assert status == 2 and "is not empty" in error
    assert [each.name for each in tmp_path.iterdir()] == ["train.csv"]
