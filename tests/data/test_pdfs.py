"""A PDF is its pages."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import zoo

pytest.importorskip("pypdfium2")
COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


def write(name, colours=COLOURS, **options):
    first, *others = (Image.new("RGB", (40, 20), colour) for colour in colours)
    first.save(name, save_all=True, append_images=others, **options)


def colour(photo):
    return tuple(255 * (value > 127) for value in photo.image().getpixel((5, 5)))


def problem(cell, cli):
    Path("q.json").write_text(json.dumps([{"image": cell, "question": "q"}]))
    [found] = json.loads(cli("data", "q.json", "--json")[1])["problems"]
    return found["message"]


@pytest.fixture(autouse=True)
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("report.pdf")


def test_a_pdf_is_its_pages_wherever_a_photo_goes():
    for given in ("report.pdf", zoo.Photo("report.pdf"), Path("report.pdf").read_bytes()):
        for example in (zoo.Example(id=1, photo=given, question="q"), *zoo.read([{"image": given, "question": "q"}])):
            assert list(map(colour, example.photos)) == COLOURS and example.photo is example.photos[0]
            assert len({photo.key for photo in example.photos}) == len({p.digest() for p in example.photos}) == 3


def test_a_named_page_is_that_page_of_the_whole_and_follows_the_file():
    whole, one = zoo.read([{"image": name, "question": "q"} for name in ("report", "REPORT.pdf#page=3")])
    assert one.photos == whole.photos[2:] and one.photo.id == "report#page=3"
    page = zoo.Photo("report.pdf#page=3")
    assert (page.key, before := page.digest()) == (one.photo.key, one.photo.digest())
    write("report.pdf", COLOURS[::-1])
    assert page.digest() != before and colour(page) == COLOURS[0]


def test_a_marker_for_a_pdf_stands_for_all_its_pages():
    [example] = zoo.read([{"images": ["report.pdf", "a.png"], "question": "Is <image> about <image>?"}])
    assert example.question == "Is <image 1><image 2><image 3> about <image 4>?"


def test_pages_are_drawn_at_144_dpi_within_a_bound():
    write("poster.pdf", resolution=0.25)  # 160 inches wide
    assert [zoo.Photo(f"{name}.pdf#page=1").image().size for name in ("report", "poster")] == [(80, 40), (2048, 1024)]


def test_pages_can_be_drawn_from_many_threads():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(colour, zoo.Photo("report.pdf").pages() * 100)) == COLOURS * 100


def test_each_fault_has_one_message_and_draws_nothing(cli, monkeypatch):
    monkeypatch.delattr("pypdfium2.PdfPage.render")
    write("long.pdf", COLOURS * 22)
    content = Path("report.pdf").read_bytes()
    Path("cut.pdf").write_bytes(content[:200])
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >>" % (b"o" * 32, b"u" * 32)
    Path("locked.pdf").write_bytes(content.replace(b"trailer\n<<", b"trailer\n<<" + lock))
    for cell, message in {
        "long.pdf": "66 pages, and the limit for a question is 64",
        "cut.pdf": "damaged PDF",
        "locked.pdf": "is encrypted",
        "locked.pdf#page=1": "is encrypted",
        "report.pdf#page=0": "pages are 1 to 3",
        "report.pdf#page=4": "pages are 1 to 3",
        "gone.pdf#page=2": "Cannot open the photo gone.pdf#page=2",
    }.items():
        assert message in problem(cell, cli)
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    assert "`pdf` extra" in problem("report.pdf", cli)


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
def test_the_command_asks_about_a_pdf_and_a_folders_table_reads_back(cli):
    model = zoo.build("vit+embed+product+classifier", tiny=True)
    model.prepare([{"image": "report.pdf#page=1", "question": "q", "answer": answer} for answer in "xy"])
    saved, pages = model.save(".model"), [f"report.pdf#page={number}" for number in (1, 2, 3)]
    whole, named = (cli("ask", saved, *photos, "q", "--json") for photos in (["report.pdf"], pages))
    assert whole[0] == 0 and whole[1] == named[1]
    Path("cut.pdf").write_bytes(b"%PDF-1.4")
    for folder, passed_over in ((".", 1), ("report.pdf", 0)):
        outcome = json.loads(cli("ask", saved, folder, "q", "--out", f"{passed_over}.csv", "--json")[1])
        assert (outcome["photos"], len(outcome["unreadable"])) == (3, passed_over)
        assert [list(map(colour, each.photos)) for each in zoo.read(f"{passed_over}.csv")] == [[c] for c in COLOURS]
