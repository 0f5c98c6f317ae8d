"""Copies of a photo share a group, and pictures that only look alike do not."""

import io
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ExifTags, Image, ImageDraw

import zoo
from zoo import Photo
from zoo.data import likeness
from zoo.data.copies import copy_groups, fingerprint, fingerprints, matching
from zoo.data.shapes import shapes

SAMPLES = sorted((Path(zoo.__file__).parent / "web" / "samples").glob("*.jpg"))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return Photo(file.getvalue())


def copy_of(image, chance):
    scale = chance.choice([1, 0.4, 2, chance.uniform(0.4, 2)])
    filter = chance.choice([Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS])
    resized = image.resize((round(image.width * scale), round(image.height * scale)), filter)
    return saved(resized, chance.choice(["PNG", "JPEG", "WEBP"]), quality=chance.choice([50, 75, 95]))


def chart(heights):
    draw = ImageDraw.Draw(image := Image.new("RGB", (200, 150), "white"))
    draw.line([(10, 5), (10, 140), (195, 140)], "black")
    for place, height in enumerate(heights):
        draw.rectangle((20 + 45 * place, 140 - height, 50 + 45 * place, 139), "steelblue")
    return image


def page(chance, total=""):
    draw = ImageDraw.Draw(image := Image.new("RGB", (280, 360), "white"))
    for top in range(20, 310, 16):
        draw.text((20, top), "".join(chance.choices("abcdefghiklmnoprstuw    ", k=42)), "black", font_size=12)
    draw.text((20, 330), f"Total: {total}", "black", font_size=14)
    return image


def forms(count):
    return [page(random.Random(0), 1000 + 137 * number) for number in range(count)]


def pictures(chance):
    photos = [Photo(path).image().resize((240, 180)) for path in SAMPLES]
    centred = Image.new("RGB", (120, 120), "white")
    ImageDraw.Draw(centred).rectangle((30, 30, 89, 89), "red")
    return [
        *photos,
        photos[0].convert("L").convert("RGB"),
        photos[0].transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        centred,
        *(photo.image() for photo in shapes(20, chance.randrange(1000)).photos()),
        *(chart([60, 90, 30, height]) for height in chance.sample(range(10, 130, 10), 5)),
        *(page(chance) for _ in range(2)),
        *(Image.frombytes("RGB", (64, 64), chance.randbytes(64 * 64 * 3)) for _ in range(3)),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_copies_share_a_group_and_distinct_pictures_do_not(seed):
    chance = random.Random(seed)
    originals = pictures(chance)
    photos = [(number, Photo(image)) for number, image in enumerate(originals)]
    photos += [(number, copy_of(image, chance)) for number, image in enumerate(originals) for _ in range(2)]
    chance.shuffle(photos)
    first_seen = list(dict.fromkeys(number for number, _ in photos))
    assert copy_groups([photo for _, photo in photos]) == [first_seen.index(number) for number, _ in photos]


@pytest.mark.parametrize("seed", range(2))
def test_fingerprints_know_copies_of_their_photos_and_no_others(seed):
    chance = random.Random(seed)
    originals = pictures(chance)
    stored = fingerprints([Photo(image) for image in originals[::2]])
    assert all(len(text) < 100 and " " not in text for text in stored)
    found = matching([copy_of(image, chance) for image in originals], [*stored, "0123456789ab", "", "é"])
    assert found == [number % 2 == 0 for number in range(len(originals))]


def test_a_fingerprint_that_a_model_has_stored_still_matches():
    stored = "zUEhX>z*=NFm(U`0NR(peXMXFhp}m4ot0@1gv5ASj@l4=g3xhpnx0^Py8HkC*ZRi)sj{c}skykhx`2R+hmVntl#hUbc6o7ca%^z"
    photos = [saved(chart([60, 90, 30, last]), "JPEG") for last in (120, 100)]
    assert matching(photos, [stored]) == [True, False]


def test_many_copies_of_one_photo_are_one_group():
    chance, image = random.Random(0), Photo(SAMPLES[0]).image().resize((160, 120))
    assert set(copy_groups([copy_of(image, chance) for _ in range(40)])) == {0}


def test_a_large_jpeg_that_is_turned_by_a_tag_is_its_upright_copy():
    image, tags = Photo(SAMPLES[0]).image().resize((1203, 901)), Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    turned = saved(image.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=tags)
    assert copy_groups([turned, Photo(image), saved(image.resize((500, 375)), "JPEG")]) == [0, 0, 0]


def test_plain_pictures_are_together_only_if_their_pixels_are_the_same():
    plain = [Image.new("RGB", (32, 32), (200, 30, shade)) for shade in (0, 1, 2, 2, 2)]
    plain[3].putpixel((5, 5), (0, 0, 0))
    plain[4].putpixel((5, 5), (0, 0, 1))
    large = saved(Image.new("RGB", (600, 600), "teal"), "JPEG")
    photos = [*map(saved, plain), saved(plain[1], "BMP"), large, saved(large.image())]
    assert copy_groups(photos) == [0, 1, 2, 3, 4, 1, 5, 5]
    assert matching(photos[:6], [fingerprint(photos[1])]) == [False, True, False, False, False, True]


def test_one_form_filled_in_many_ways_is_neither_chained_nor_compared_pair_by_pair(monkeypatch):
    compared, compare = [], likeness.look_the_same
    monkeypatch.setattr(likeness, "look_the_same", lambda *pair: compared.append(pair) or compare(*pair))
    photos = [saved(form, "JPEG") for form in forms(20)]
    assert copy_groups(photos) == list(range(20))
    assert 0 < len(compared) <= 20
    assert copy_groups([*photos, *(saved(photo.image()) for photo in photos)]) == list(range(20)) * 2
    assert matching(photos[8:], fingerprints(photos[:10])) == [True] * 2 + [False] * 10


def test_the_order_of_the_photos_does_not_change_which_are_together():
    chance = random.Random(0)
    photos = [copy_of(form, chance) for form in forms(6) for _ in range(3)]
    forwards, backwards = copy_groups(photos), copy_groups(photos[::-1])[::-1]
    assert len(set(forwards)) == len(set(backwards)) == len(set(zip(forwards, backwards, strict=True)))


def test_a_photo_that_cannot_be_read_is_known_by_its_key(tmp_path, cache):
    absent = [Photo(tmp_path / "a.jpg"), Photo(tmp_path / "b" / "a.jpg"), Photo(id="a"), Photo(id="b"), Photo("\0")]
    assert copy_groups([*absent, Photo(tmp_path / "a.jpg"), Photo(id="a")]) == [0, 1, 2, 3, 4, 0, 2]
    assert copy_groups([]) == []
    assert not cache.exists()
    for name in "cd":
        (tmp_path / name).write_text("no photo")
    photos = [Photo(tmp_path / "c"), Photo(tmp_path / "d"), Photo(tmp_path), absent[0], Photo(SAMPLES[0])]
    assert copy_groups(photos) == [0, 1, 2, 3, 4]
    assert fingerprints(photos)[:4] == [None] * 4
    assert matching(photos, [fingerprint(photos[4])]) == [False] * 4 + [True]
    assert matching(photos, []) == matching(absent, [fingerprint(photos[4])]) == [False] * 5


@pytest.fixture
def files(tmp_path):
    """Two copies of one chart, and another chart."""
    paths = [tmp_path / name for name in ("a.bmp", "a.jpg", "b.bmp")]
    for path, last in zip(paths, (120, 120, 40), strict=True):
        chart([60, 90, 30, last]).save(path)
    return paths


def test_another_process_decodes_nothing_again_and_imports_no_torch(files):
    assert copy_groups([*map(Photo, files)]) == [0, 0, 1]
    program = (
        "import sys, PIL.Image, zoo; from zoo.data.copies import copy_groups; del PIL.Image.open;"
        "print(copy_groups([*map(zoo.Photo, sys.argv[1:])]), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, *files], text=True) == "[0, 0, 1] False\n"


def test_a_changed_file_is_noticed(files):
    photos = [*map(Photo, files)]
    assert copy_groups(photos) == [0, 0, 1]
    shutil.copyfile(files[2], files[0])
    assert copy_groups(photos) == [0, 1, 0]


def test_a_damaged_cleared_or_unwritable_cache_stops_nothing(files, cache):
    photos = [*map(Photo, files)]
    copy_groups(photos)
    (database,) = cache.iterdir()
    database.write_bytes(b"damaged" * 1000)
    assert copy_groups(photos) == [0, 0, 1]
    assert database.read_bytes().startswith(b"SQLite")
    shutil.rmtree(cache)
    cache.write_text("a file, which stops even root")
    assert copy_groups(photos) == [0, 0, 1]


def test_clearing_the_cache_forgets_the_photos(files, cache, cli):
    copy_groups([*map(Photo, files)])
    assert any(cache.iterdir())
    assert cli("cache", "--clear")[0] == 0
    assert not any(cache.iterdir())


def test_scans_of_one_kind_are_not_chained(shared):
    scans = [Photo(path) for path in sorted((shared / "vqa-rad" / "images").iterdir())]
    assert len(set(copy_groups(scans))) == len({scan.digest() for scan in scans})
