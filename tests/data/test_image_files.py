"""Deep, unusual and damaged image files."""

import io
import random
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

import zoo


def saved(pixels, format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def seen(file):
    photo = zoo.Photo(file)
    photo.check()
    return np.asarray(photo.image())[0, :, 0].tolist()


NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("values", "levels"),
    [([0, 0.408, 1.02], [0, 102, 255]), ([0, 0.4, np.inf, np.nan], [0, 102, 255, 0]), ([0, 90, 200], [0, 90, 200])],
)
def test_a_float_tiff_is_not_black(values, levels):
    assert seen(saved(np.array([values], dtype=np.float32), "TIFF")) == levels


def test_sixteen_bits_with_white_as_zero_are_not_inverted():
    tags = {ExifTags.Base.PhotometricInterpretation: 0}
    assert seen(saved(np.array([[0, 13107, 65535]], dtype=np.uint16), "TIFF", tiffinfo=tags)) == [255, 204, 0]


@pytest.mark.parametrize(("values", "levels"), [([0, 1000, 4095], [0, 62, 255]), ([0, 25700, 51400], [0, 100, 200])])
def test_a_sixteen_bit_colour_png_is_stretched_if_it_uses_few_of_them(values, levels):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    row = b"\0" + np.repeat(values, 3).astype(">u2").tobytes()
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 3, 1, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(row), b"IEND"]
    assert seen(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))) == levels


@pytest.mark.parametrize("format", ["PNG", "JPEG", "AVIF", "WEBP"])
def test_a_damaged_file_that_passes_the_check_can_be_decoded(format):
    chance, whole, refused = random.Random(0), saved(NOISE, format), 0
    for _ in range(40):
        start = chance.randrange(len(whole) // chance.choice([1, 30]))
        photo = zoo.Photo(whole[:start] + chance.randbytes(200) + whole[start + 200 :])
        try:
            photo.check()
        except zoo.ZooError:
            refused += 1
        else:
            assert photo.image().mode == "RGB"
    assert refused


def test_a_png_damaged_in_the_middle_is_listed_with_its_row(tmp_path, cli):
    whole = saved(NOISE, "PNG")
    (tmp_path / "a.png").write_bytes(whole[:5000] + bytes(100) + whole[5100:])
    (tmp_path / "q.csv").write_text("image,question\na.png,q\n")
    assert "row 2: Cannot read the photo" in cli("data", tmp_path / "q.csv")[1]


def heic():
    import pillow_heif

    file = io.BytesIO()
    pillow_heif.from_pillow(Image.new("RGB", (16, 16), (200, 0, 0))).save(file)
    return file.getvalue()


def dicom(photometric="MONOCHROME2", **tags):
    import pydicom

    scan, file = pydicom.Dataset(), io.BytesIO()
    scan.set_pixel_data(np.array([[0, 1000, 1250, 3000]], dtype=np.uint16), photometric, 12)
    scan.update({"SOPClassUID": pydicom.uid.CTImageStorage, **tags})
    scan.save_as(file, enforce_file_format=True)
    return file.getvalue()


def test_a_phones_heic_photo_is_read():
    assert seen(heic()) == pytest.approx([200] * 16, abs=4)


def test_a_dicom_scan_is_seen_through_its_window():
    window = {"RescaleIntercept": -1000, "RescaleSlope": 1, "WindowCenter": 0, "WindowWidth": 1000}
    assert seen(dicom()) == [0, 85, 106, 255]
    assert seen(dicom("MONOCHROME1")) == [255, 170, 149, 0]
    assert seen(dicom(**window)) == [0, 128, 191, 255]


@pytest.mark.parametrize(("make", "module"), [(heic, "pillow_heif"), (dicom, "pydicom")])
def test_without_its_extra_the_message_names_it(make, module, monkeypatch):
    photo = zoo.Photo(make())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(zoo.ZooError, match=f"`{make.__name__}` extra"):
        photo.check()


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.png").write_bytes(saved(NOISE, "PNG"))
    assert np.array_equal(zoo.Photo("~draft.png").image(), NOISE)
