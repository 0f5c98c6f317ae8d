import hashlib
import io
import os

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import zoo


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def noise():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8))


@pytest.mark.parametrize(
    ("mode", "format", "seen"),
    [
        ("L", "JPEG", (76, 76, 76)),
        ("CMYK", "JPEG", (255, 0, 0)),
        ("P", "PNG", (255, 0, 0)),
        ("RGB", "WEBP", (255, 0, 0)),
        ("RGB", "TIFF", (255, 0, 0)),
    ],
)
def test_every_mode_gives_the_colour_that_a_person_sees(mode, format, seen):
    photo = zoo.Photo(saved(Image.new("RGB", (8, 8), "red").convert(mode), format))
    photo.check()
    assert photo.image().getpixel((4, 4)) == pytest.approx(seen, abs=4)


def test_transparency_lies_over_white():
    photo = zoo.Photo(saved(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG"))
    assert photo.image().getpixel((0, 0)) == (255, 255, 255)


def test_a_sixteen_bit_scan_is_not_clipped_to_white():
    scan = Image.fromarray(np.array([[0, 1000, 4000]], dtype=np.uint16))
    assert np.asarray(zoo.Photo(saved(scan, "PNG")).image())[0, :, 0].tolist() == [0, 64, 255]


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_rotation_tag_is_obeyed_once(format, orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    file = saved(noise().crop((0, 0, 32, 16)), format, exif=tags)
    upright = zoo.Photo(file).image()
    assert upright.size == ((16, 32) if orientation > 4 else (32, 16))
    assert np.array_equal(upright, ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert np.array_equal(zoo.Photo(upright).image(), upright)


def test_a_faulty_tag_beside_the_rotation_does_no_harm():
    tags = Image.Exif()
    tags.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "maker"})
    file = saved(Image.new("RGB", (32, 16)), "JPEG", exif=tags)
    text_for_a_number = file.replace(b"\x01\x0f\x00\x02", b"\x01\x00\x00\x02")
    assert text_for_a_number != file
    assert zoo.Photo(text_for_a_number).image().size == (16, 32)


def test_arrays_in_either_layout_and_range_are_one_photo():
    pixels = np.asarray(noise())
    for array in (pixels, pixels / 255, pixels.transpose(2, 0, 1)):
        assert np.array_equal(zoo.Photo(array).image(), pixels)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP"])
def test_a_file_cut_short_is_found_by_the_check(format):
    whole = saved(noise(), format)
    with pytest.raises(zoo.ZooError, match="Cannot read the photo"):
        zoo.Photo(whole[: len(whole) // 2]).check()


def test_a_file_is_hashed_once_while_it_is_unchanged(tmp_path, monkeypatch):
    path, reads, file_digest = tmp_path / "a.bmp", [], hashlib.file_digest
    monkeypatch.setattr("hashlib.file_digest", lambda *given: reads.append(1) or file_digest(*given))
    for content in (b"one", b"two", b"six"):  # of one size, and faster than the file system's clock
        path.write_bytes(content)
        assert zoo.Photo(path).digest() == hashlib.sha256(content).hexdigest()
    os.utime(path, (0, 0))
    reads.clear()
    assert {zoo.Photo(path).digest() for _ in range(3)} == {hashlib.sha256(b"six").hexdigest()}
    assert len(reads) == 1
    path.write_bytes(b"ten")
    assert zoo.Photo(path).digest() == hashlib.sha256(b"ten").hexdigest()


def test_bytes_after_the_end_of_a_jpeg_do_no_harm():
    photo = zoo.Photo(saved(noise(), "JPEG") + b"a phone's trailer")
    photo.check()
    assert photo.image().size == (64, 64)


def test_too_many_pixels_are_refused_from_the_header():
    header = saved(Image.new("1", (9000, 9000)), "PNG")[:100]
    with pytest.raises(zoo.ZooError, match="limit of 80,000,000 pixels"):
        zoo.Photo(header).check()


@pytest.mark.parametrize("source", [b"", b"not a photo", "no/such/photo.jpg", np.zeros((2, 2, 7)), 3])
def test_what_is_no_photo_is_a_clear_error(source):
    with pytest.raises(zoo.ZooError, match="photo"):
        zoo.Photo(source).check()
