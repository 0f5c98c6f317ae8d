import pytest

import zoo


def found(folder, names, **options):
    (folder / "q.csv").write_text("image,question\n" + "".join(f"{n},q{i}\n" for i, n in enumerate(names)))
    return [example.photo for example in zoo.read(folder / "q.csv", **options)]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    "name",
    [
        "pets/cat.jpg",
        r"pets\cat.jpg",
        r".\PETS\Cat.JPG",
        "pets/cat",
    ],
)
def test_a_name_from_another_computer_finds_the_file(tmp_path, name):
    touch(tmp_path, "pets/cat.jpg")
    plain, other = found(tmp_path, ["pets/cat.jpg", name])
    assert other is plain
    assert (other.source, other.id) == (tmp_path / "pets/cat.jpg", "cat")


def test_photos_are_found_in_images_and_in_a_named_folder(tmp_path):
    touch(tmp_path, "images/a.jpg", "elsewhere/a.jpg")
    assert found(tmp_path, ["a.jpg"])[0].source == tmp_path / "images/a.jpg"
    assert found(tmp_path, ["old/a.jpg"], images=tmp_path / "elsewhere")[0].source == tmp_path / "elsewhere/a.jpg"


def test_a_missing_photo_is_not_replaced_by_a_namesake(tmp_path):
    touch(tmp_path, "1.jpg")
    assert not found(tmp_path, ["cats/1.jpg"])[0].source.exists()
    cat, dog = found(tmp_path, ["cats/1.jpg", "dogs/1.jpg"], images=tmp_path)
    assert cat.key != dog.key


def test_a_name_that_fits_two_files_finds_neither(tmp_path):
    touch(tmp_path, "a.jpg", "a.png")
    assert not found(tmp_path, ["a"])[0].source.exists()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(zoo.ZooError, match=r"no folder .*nowhere"):
        found(tmp_path, ["a.jpg"], images=tmp_path / "nowhere")


@pytest.mark.parametrize("name", [r"C:\Data\pets\1.jpg", "/mnt/unmounted/patient7/1.jpg", "https://a.test/1.jpg"])
def test_a_namesake_stands_for_a_lost_path_only_where_the_user_says_the_photos_went(tmp_path, name):
    touch(tmp_path, "1.jpg")
    (file := tmp_path / "q.csv").write_text(f"image,question\n{name},q")
    assert not zoo.read(file)[0].photo.exists()
    assert zoo.read(file, images=tmp_path)[0].photo.source == tmp_path / "1.jpg"
