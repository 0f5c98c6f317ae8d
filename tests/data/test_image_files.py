"""Deep, unusual and damaged image files."""

import io
import random
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import zoo
from zoo.parts.image_files import is_image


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


RAMP = np.tile(np.arange(256), (40, 1))


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 0.001, "f4"),
        (0, 1e-20, "f4"),
        (0.5, 0.501, "f4"),
        (0, 1, "f4"),
        (0, 255, "f4"),
        (-80, -20, "f4"),
        (-1, 1, "f4"),
        (290, 310, "f4"),
        (0, 4080, "u2"),
        (30000, 31020, "u2"),
        (-1020, 1020, "i4"),
    ],
)
@pytest.mark.parametrize("strays", ["none", "1% no data", "mostly no data", "two markers", "hot", "NaN"])
def test_a_ramp_spans_black_to_white_whatever_its_range_and_its_stray_pixels(low, high, dtype, strays):
    values, expected = (low + RAMP / 255 * (high - low)).astype(dtype), RAMP.copy()
    is_float = dtype == "f4"
    top, bottom = (3.4e38, -3.4e38) if is_float else (np.iinfo(dtype).max, np.iinfo(dtype).min)
    for where, value, level in {
        "none": [],
        "1% no data": [(np.s_[0, :100], bottom, 0)],
        "mostly no data": [(np.s_[:30], -9999 if is_float else top, 0 if is_float else 255)],
        "two markers": [(np.s_[:5], bottom, 0), (np.s_[5:9], top, 255)],
        "hot": [(np.s_[0, :20], high + (high - low) * np.arange(8, 13, 0.25), 255)],
        "NaN": [(np.s_[0], np.nan, 0), (np.s_[1], np.inf, 255), (np.s_[2], -np.inf, 0)] * is_float,
    }[strays]:
        values[where], expected[where] = value, level
    for source in (values, saved(values, "TIFF")):
        assert np.abs(np.asarray(zoo.Photo(source).image())[..., 0] - expected).max() <= 1


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([0, 65535], [0, 255]),
        ([-3.4e38, 0, 1], [0, 0, 255]),
        ([-1.7e308, 0, 1e-9, 2e-9, 5e-9, 1.7e308], [0, 0, 51, 102, 255, 255]),
        ([1000, 2000, 5000], [51, 102, 255]),
        ([0.4, 0.4], [102, 102]),
        ([np.nan, np.nan], [0, 0]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_picture_of_few_values_keeps_them_apart(values, levels):
    assert np.asarray(zoo.Photo(np.array([values])).image())[0, :, 0].tolist() == levels


def test_a_small_bright_object_keeps_its_shading():
    values = np.random.default_rng(0).uniform(0, 20, (100, 100))
    values[:10, :10] = np.linspace(1000, 2550, 10)
    assert np.asarray(zoo.Photo(values).image())[0, [0, 9], 0].tolist() == [100, 255]


@pytest.mark.parametrize("pixels", [NOISE, NOISE // 40, NOISE // 40 + 200, np.where(NOISE > 254, NOISE, NOISE // 64)])
def test_an_ordinary_picture_is_not_stretched_however_dark_or_faint(pixels):
    for array in (pixels, pixels / 255, (pixels / 255).astype("f4"), pixels.astype("f4"), pixels.astype("u2")):
        assert np.array_equal(zoo.Photo(array).image(), pixels)


def test_sixteen_bits_with_white_as_zero_are_not_inverted():
    tags = {ExifTags.Base.PhotometricInterpretation: 0}
    assert seen(saved(np.array([[0, 13107, 65535]], dtype=np.uint16), "TIFF", tiffinfo=tags)) == [255, 204, 0]


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([0, 1000, 4095], [0, 62, 255]),
        ([0, 25700, 51400], [0, 100, 200]),
        ([*range(0, 4096, 16), 65535], [*range(256), 255]),
    ],
)
def test_a_sixteen_bit_colour_png_is_stretched_if_it_uses_few_of_them(values, levels):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    row = b"\0" + np.repeat(values, 3).astype(">u2").tobytes()
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", len(values), 1, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(row), b"IEND"]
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


def dicom(photometric="MONOCHROME2", values=(0, 1000, 1250, 3000), dtype="u2", **tags):
    import pydicom

    scan, file = pydicom.Dataset(), io.BytesIO()
    scan.set_pixel_data(np.array([values], dtype=dtype), photometric, 16)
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


def item(**tags):
    import pydicom

    (made := pydicom.Dataset()).update(tags)
    return [made]


def table(first, bits, entries):
    (made,) = item()
    made.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    made.add_new("LUTData", "OW", np.array(entries, "<u2").tobytes())
    return [made]


CT = {"RescaleIntercept": -1024, "RescaleSlope": 1}
LUNG = {"WindowCenter": -600, "WindowWidth": 1500}
AIR_TO_WATER = (24, 424, 1024)


@pytest.mark.parametrize(
    ("scan", "levels"),
    [
        ({"values": AIR_TO_WATER, **CT, **LUNG}, [60, 128, 230]),
        ({"values": AIR_TO_WATER, **CT, "WindowCenter": [-600, 40], "WindowWidth": [1500, 400]}, [60, 128, 230]),
        ({"values": AIR_TO_WATER, **CT, **LUNG, "photometric": "MONOCHROME1"}, [195, 127, 25]),
        ({"values": AIR_TO_WATER, **CT, **LUNG, "PresentationLUTShape": "INVERSE"}, [195, 127, 25]),
        ({"values": (1024, 1024), **CT, **LUNG}, [230, 230]),
        ({"values": (500, 300, 0), "RescaleSlope": -2, "RescaleIntercept": 0, **LUNG}, [60, 128, 230]),
        ({"values": (1, 4), "RescaleSlope": 0.1, "WindowCenter": 0.25, "WindowWidth": 0.5}, [51, 204]),
        ({"values": (0, 500), "WindowCenter": 0, "WindowWidth": 0}, [0, 255]),
        ({"values": (0, 500), "WindowCenter": None, "WindowWidth": None, "RescaleSlope": None}, [0, 255]),
        ({"values": (-2000, 0, 400, 1000), "dtype": "i2"}, [0, 170, 204, 255]),
        ({"values": (*range(0, 4096, 16), 65535)}, [*range(256), 255]),
    ],
)
def test_a_dicom_window_is_not_stretched_again(scan, levels):
    assert seen(dicom(**scan)) == levels


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_a_window_gives_what_pydicom_gives(function):
    import pydicom

    file = dicom(values=range(990, 1030), WindowCenter=1000, WindowWidth=40, VOILUTFunction=function)
    scan = pydicom.dcmread(io.BytesIO(file))
    assert seen(file) == pytest.approx(pydicom.pixels.apply_windowing(scan.pixel_array, scan)[0] / 257, abs=0.501)


def test_lookup_tables_keep_their_own_output_range():
    values = (0, 101, 400, 3000)
    assert seen(dicom(values=values, VOILUTSequence=table(100, 12, [819, 1638, 3276]), **LUNG)) == [51, 102, 204, 204]
    assert seen(dicom(values=values, VOILUTSequence=table(0, 8, np.arange(500) // 2))) == [0, 50, 200, 249]
    doubled = {"ModalityLUTSequence": table(0, 16, np.arange(500) * 2), "WindowCenter": 511, "WindowWidth": 1021}
    assert seen(dicom(values=(0, 101, 400), **doubled)) == [0, 50, 200]


def test_an_enhanced_scan_has_its_window_in_a_functional_group():
    group = item(PixelValueTransformationSequence=item(**CT), FrameVOILUTSequence=item(**LUNG))
    assert seen(dicom(values=AIR_TO_WATER, SharedFunctionalGroupsSequence=group)) == [60, 128, 230]


def test_padding_is_black_and_sets_no_range():
    scan = {"values": (-2000, 0, 400, 1000), "dtype": "i2", "PixelPaddingValue": -2000}
    assert seen(dicom(**scan)) == [0, 0, 102, 255]
    assert seen(dicom("MONOCHROME1", **scan)) == [0, 255, 153, 0]
    assert seen(dicom(**scan, PixelPaddingRangeLimit=0)) == [0, 0, 0, 255]


def example(name):
    """One of the files that pydicom installs."""
    from pydicom.data import get_testdata_file

    return get_testdata_file(name, download=False)


@pytest.mark.parametrize(
    ("compressed", "plain"),
    [("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm"), ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm")],
)
def test_lossless_jpeg_scans_are_decoded(compressed, plain):
    assert np.array_equal(zoo.Photo(example(compressed)).image(), zoo.Photo(example(plain)).image())


def test_without_a_decoder_for_jpeg_lossless_the_message_names_it():
    program = "import sys, zoo; sys.modules.update(pylibjpeg=None, gdcm=None); zoo.Photo(sys.argv[1]).check()"
    done = subprocess.run([sys.executable, "-c", program, example("SC_rgb_jpeg_gdcm.dcm")], capture_output=True)
    assert b"`dicom` extra: pip install pylibjpeg pylibjpeg-libjpeg" in done.stderr.splitlines()[-1]


def test_a_dicom_report_is_said_to_hold_no_image():
    with pytest.raises(zoo.ZooError, match="holds no image"):
        zoo.Photo(example("test-SR.dcm")).check()


def test_a_scan_that_is_marked_as_showing_its_patient_is_identifying(tmp_path):
    (tmp_path / "IM0001").write_bytes(dicom(BurnedInAnnotation="YES"))
    marked = [tmp_path / "IM0001", dicom(RecognizableVisualFeatures="YES")]
    others = [dicom(BurnedInAnnotation="NO"), dicom(), saved(NOISE, "PNG"), NOISE, tmp_path / "absent.dcm", None]
    assert [zoo.Photo(source).is_identifying() for source in marked + others] == [True] * 2 + [False] * 6


def test_an_image_is_known_by_its_content_or_its_suffix(tmp_path):
    formats = ["JPEG", "PNG", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000", "BMP", "PPM"]
    images = {format: saved(NOISE, format) for format in formats}
    images |= {"IM0001": dicom(), "1.2.840.113619.2.55": dicom(), "phone": heic(), "cut.JPG": b"", "cut.dcm": b"x"}
    others = {
        "weights.csv": b"BMI,height,weight\n22,180,71\n",
        "notes": b"P5 was absent on the day",
        "clip.mp4": b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom",
        "paper.pdf": saved(NOISE, "PDF"),
        "empty": b"",
        "DICOMDIR": Path(example("DICOMDIR")).read_bytes(),
    }
    for name, content in (images | others).items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "folder.jpg").mkdir()
    assert {path.name for path in [*tmp_path.iterdir(), tmp_path / "absent"] if is_image(path)} == set(images)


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
