"""Attention pictures: which panels a model gives, and that they line up with the photo."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

import zoo

QUESTION = "Is it red?"
WORDS = ("Is", "it", "red?")
GREY = Image.new("RGB", (280, 140), (128, 128, 128))

pytestmark = pytest.mark.filterwarnings("ignore:.*is untrained")


def ask(name, photo=GREY, **options):
    torch.manual_seed(0)
    model = zoo.build(name, tiny=True)
    model.prepare([zoo.Example(id=0, photo=zoo.Photo(GREY), question=QUESTION, answers=("no way",))])
    return model.ask(photo, QUESTION, choices=["no way"], **options)


def looking_at(answer, region, **changes):
    """The answer, as if its one map gave everything to one region."""
    weights = np.eye(len(changes.get("boxes", answer.attention.boxes)))[[region]]
    attention = replace(answer.attention, labels=("it",), roles=("question",), weights=weights, **changes)
    return replace(answer, attention=attention)


def panel_of(answer):
    """The one map of an answer about `GREY`: whatever is drawn to the right of the plain photo."""
    picture = np.asarray(answer.draw()).astype(int)
    grey = (picture == 128).all(-1)
    rows, columns = np.flatnonzero(grey.sum(1) > 100), np.flatnonzero(grey.sum(0) > 100)
    band = picture[rows[0] : rows[-1] + 1]
    others = np.flatnonzero((band != 255).any((0, 2)))
    return band[:, others[others > columns[-1]]]


def brightest(panel):
    """The middle of the brightest pixels, in 0..1 of the panel."""
    light = panel.sum(-1)
    rows, columns = np.nonzero(light >= 0.97 * light.max())
    return (columns.mean() + 0.5) / panel.shape[1], (rows.mean() + 0.5) / panel.shape[0]


@pytest.mark.parametrize(
    ("name", "labels", "grid"),
    [
        ("vit+gpt2+coattn+genhead", (*WORDS, "no", "way"), True),
        ("vit+gru+stacked+classifier", ("glimpse 1", "glimpse 2"), True),
        ("detr+lxmert+none+gru", WORDS, False),
        ("detr+vlbert+none+classifier", WORDS, False),
        ("blip-vqa", WORDS, True),
    ],
)
def test_each_kind_of_model_draws_its_maps(name, labels, grid):
    answer = ask(name)
    assert answer.attention.labels == labels
    assert bool(answer.attention.grid) == grid
    np.testing.assert_allclose(answer.attention.weights.sum(1), 1, atol=1e-4)
    others = replace(answer.attention, weights=np.eye(len(answer.attention.boxes))[[-1] * len(labels)])
    assert answer.draw() != replace(answer, attention=others).draw()


def test_a_cell_is_drawn_where_it_lies_in_a_cropped_photo():
    answer = ask("blip(crop=1)+gru+coattn+classifier")
    rows, columns = answer.attention.grid
    panel = panel_of(looking_at(answer, 2 * columns - 1))
    # The crop is the middle half of the width. After the class token, the cell is in row two, one from the right.
    assert brightest(panel) == pytest.approx((0.25 + 0.5 * (columns - 1.5) / columns, 1.5 / rows), abs=0.02)


def test_a_class_token_does_not_shift_the_cells():
    answer = ask("blip-vqa")
    assert (answer.attention.grid, len(answer.attention.boxes)) == ((4, 4), 17)
    panel = panel_of(looking_at(answer, 1 + 2 * 4 + 1))
    assert brightest(panel) == pytest.approx((1.5 / 4, 2.5 / 4), abs=0.02)


def test_a_box_is_lit_on_the_upright_photo():
    stream, tags = io.BytesIO(), Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    GREY.transpose(Image.Transpose.ROTATE_90).save(stream, "PNG", exif=tags)
    boxes = np.array([[0, 0, 0.3, 0.3], [0.5, 0.5, 1, 1]])
    answer = looking_at(ask("vit+gru+coattn+classifier", stream.getvalue()), 1, boxes=boxes, grid=None)
    picture = np.asarray(answer.draw()).astype(int)
    shaded = (picture == int(128 * 0.3)).all(-1)
    top, left = np.flatnonzero(shaded.sum(1) > 50)[0], np.flatnonzero(shaded.sum(0) > 50)[0]
    panel = shaded[top : top + 140, left : left + 280]
    assert panel[:70].all() and panel[:, :140].all() and not panel[70:, 140:].any()


def test_any_photo_and_any_number_of_words_make_a_picture_of_bounded_size():
    model = zoo.build("blip+blip(limit=500)+none+blip", tiny=True)
    for size in [(1, 900), (900, 1)]:
        answer = model.ask(Image.new("RGB", size), "a\x00 " * 100 + "W" * 100, max_tokens=2)
        assert len(answer.attention.labels) > 100
        assert max(answer.draw().size) < 4000


@pytest.mark.parametrize(
    ("name", "options"), [("none+gru+none+classifier", {}), ("vit+gru+coattn+classifier", {"attention": False})]
)
def test_an_answer_without_attention_says_why_and_still_shows_itself(name, options):
    answer = ask(name, **options)
    with pytest.raises(zoo.ZooError, match="no attention to draw"):
        answer.draw()
    assert "no way" in answer._repr_html_() and "<img" not in answer._repr_html_()


def test_a_notebook_shows_the_picture_and_keeps_text_as_text(tmp_path):
    GREY.save(tmp_path / "photo.png")
    answer = ask("vit+gru+coattn+classifier", tmp_path / "photo.png")
    answer = replace(answer, question="<i>q", text="<i>a", alternatives=(("<i>b", 0.25),))
    page = replace(answer, attention=replace(answer.attention, note="<i>n"))._repr_html_()
    assert "<i>" not in page and page.count("&lt;i&gt;") == 4
    assert '<img src="data:image/jpeg;base64,' in page
    (tmp_path / "photo.png").unlink()
    assert "<img" not in answer._repr_html_()
