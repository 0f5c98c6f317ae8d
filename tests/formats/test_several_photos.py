"""Rows with several photos or none, and conversations."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import zoo


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, colour in {"a": "red", "b": "blue", "c": "green", "a.png, c": "black"}.items():
        Image.new("RGB", (8, 8), colour).save(f"{name}.png")


def table(*rows, **options):
    with open("q.csv", "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows(rows)
    return zoo.read("q.csv", **options)


def ids(example):
    return "".join(photo.id for photo in example.photos)


def embedded(colour):
    Image.new("RGB", (8, 8), colour).save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue(), "path": f"{colour}.png"}


def talk(*contents, **fields):
    roles = ["user", "assistant"] * len(contents)
    return {"messages": [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)], **fields}


def text(words):
    return {"type": "text", "text": words}


def url(name):
    return {"type": "image_url", "image_url": {"url": name}}


@pytest.mark.parametrize(
    "cell",
    ["['a.png', 'b.png']", "[a.png, b.png]", "a.png;b.png", "a.png, b.png", "a.png | b.png", "a.png b.png", "[a, b]"],
)
def test_a_cell_may_list_photos(cell):
    assert ids(table(["image", "question"], [cell, "q"])[0]) == "ab"


def test_a_files_own_name_is_not_divided_and_a_list_is_not_taken_for_folders():
    rows = ["image", "question"], ["a.png, c.png", "q"], ["x/gone.png;x/b.png", "q"], ["x/b.png", "q"]
    assert [len(each.photos) for each in table(*rows, images=".")] == [1, 2, 1]


def test_absent_photos_in_a_list_keep_the_ids_that_features_go_by():
    assert ids(table(["image", "question"], ["x/p.png;y/q.png", "q"])[0]) == "pq"


def test_blank_text_is_refused_until_the_column_is_said_to_hold_any_number():
    rows = ["scan", "question"], ["", "p"], ["[]", "q"], ["a", "r"]
    blank, empty, _ = table(*rows, columns="image=scan")
    assert "--columns images=scan" in blank.problem and (empty.problem, empty.photos) == (None, ())
    data = table(*rows, ["a;b", "s"], columns="images=scan")
    assert [(ids(each), each.problem) for each in data] == [("", None), ("", None), ("a", None), ("ab", None)]
    assert [each.photos for each in table(["question"], ["q"], columns="image=")] == [()]


@pytest.mark.parametrize(
    ("header", "columns"), [(["image_1", "image_2", "image_3"], None), (["x", "y", "z"], "image=x+y+z")]
)
def test_markers_follow_their_columns_past_a_gap(header, columns):
    both, last, wrong = table(
        [*header, "question", "options", "answer"],
        ["a", "", "c", "Which is like <image 3>?", "['<image 3>', '<image 1>']", "<image 3>"],
        ["", "", "c", "What is in <image 3>?", "['x', 'y']", "x"],
        ["a", "", "c", "What is in <image 2>?", "['x', 'y']", "x"],
        columns=columns,
    )
    assert (ids(both), both.question, both.answer) == ("ac", "Which is like <image 2>?", "<image 2>")
    assert both.choices == ("<image 2>", "<image 1>")
    assert (ids(last), last.question) == ("c", "What is in <image 1>?")
    assert "<image 2> names no photo" in wrong.problem


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("<image><image>\nSame?", "Same?"),
        ("<image>\nSame?\n<image>", "Same?"),
        ("<image>\nSame?", "Same?"),
        ("<image>\nIs it like <image>?", "Is it like <image 2>?"),
        ("Compare <image> with <image>", "Compare <image 1> with <image 2>"),
        ("Is <image> like this?\n<image>", "Is <image 1> like this?\n<image 2>"),
        ("Compare <image> <image>", "Compare <image 1> <image 2>"),
        ("<image> or <image>?", "<image 1> or <image 2>?"),
        ("<|image_2|>\n<|image_1|>\nSame?", "<image 2>\n<image 1>\nSame?"),
    ],
)
def test_markers_are_numbered_and_dropped_only_where_the_order_stays(typed, read):
    for record in ({"question": typed}, talk(typed, "no")):
        [example] = zoo.read([{**record, "images": ["a", "b"]}])
        assert (ids(example), example.question) == ("ab", read)


def test_mmmus_layout_reads_whole(cli):
    def row(id, question, options, answer, *colours):
        images = {f"image_{n}": embedded(c) if c else None for n, c in enumerate([*colours, *[None] * 7][:7], 1)}
        kind = "multiple-choice" if options else "open"
        return dict(id=id, question=question, options=str(options), **images, answer=answer, question_type=kind)

    rows = [
        row("v_1", "<image 1> Why?", ["x", "y"], "B", "red"),
        row("v_2", "Which is like <image 1>?", ["<image 2>", "<image 4>"], "B", "red", "blue", None, "green"),
        row("v_3", "Add <image 1> to <image 7>.", [], "12", *["red", "blue"] * 3, "tan"),
    ]
    pq.write_table(pa.Table.from_pylist(rows), "validation.parquet")
    found = json.loads(cli("data", "validation.parquet", "--json")[1])
    assert [found[key] for key in ("problems", "images", "several_images", "most_images")] == [[], 4, 2, 7]
    data = zoo.read("validation.parquet")
    assert [each.answer for each in data] == ["y", "<image 3>", "12"]
    assert data[1].photos[2].image().getpixel((0, 0)) == (0, 128, 0)


def test_scienceqas_layout_reads_whole(cli):
    rows = [
        {"image": image, "question": "Which?", "choices": ["x", "y"], "answer": answer, "hint": hint}
        for image, answer, hint in [(None, 0, ""), (embedded("red"), 1, "Look."), (None, 1, "Think.")]
    ]
    pq.write_table(pa.Table.from_pylist(rows), "test.parquet")
    assert [(ids(each), each.answer) for each in zoo.read("test.parquet")] == [("", "x"), ("red", "y"), ("", "y")]
    out = cli("data", "test.parquet")[1]
    assert "2 have no photo" in out and "No problems" in out


ITEM = {"type": "image"}
CONVERSATIONS = {
    "markers": talk("<image>\nWhat?", "Red.", "Is <image> like <image>?", "No.", images=["a", "b", "c"]),
    "items": talk(
        [ITEM, text("What?")], "Red.", [text("Is "), ITEM, text(" like "), ITEM, text("?")], "No.", images=[*"abc"]
    ),
    "urls": talk(
        [text("What?"), url("a")], "Red.", [text("Is "), url("b"), text(" like "), url("c"), text("?")], "No."
    ),
    "tags": talk("Picture 1: <img>a</img>\nWhat?", "Red.", "Is <img>b</img> like <img>c</img>?", "No."),
    "numbers": talk("<|image_1|>\nWhat?", "Red.", "Is <|image_2|> like <|image_3|>?", "No.", images=[*"abc"]),
    "swift": {
        "history": [["<image>What?", "Red."]],
        "query": "Is <image> like <image>?",
        "response": "No.",
        "images": [*"abc"],
        "source": "x",
    },
}


@pytest.mark.parametrize("record", CONVERSATIONS.values(), ids=list(CONVERSATIONS))
def test_each_reply_has_the_turns_and_the_photos_before_it(record):
    assert [(e.id, ids(e), e.history, e.question, e.answer) for e in zoo.read([{**record, "id": "k"}])] == [
        ("k-1", "a", (), "What?", "Red."),
        ("k-2", "abc", (("What?", "Red."),), "Is <image 2> like <image 3>?", "No."),
    ]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (talk("Hi", "Hi.", "<image>\nWhat?", "x", image="a"), [("", "Hi"), ("a", "<image 1>\nWhat?")]),
        (talk("<image>\nP?", "x", "<image>\nQ?", "y", image="a"), [("a", "P?"), ("a", "Q?")]),
        (talk([url("a"), text("P?")], "x", [url("a"), text("Q?")], "y"), [("a", "P?"), ("a", "Q?")]),
        (talk("P?", "x", "And <image 2>?", "y", images=["a", "b"]), [("ab", "P?"), ("ab", "And image 2?")]),
        (talk([ITEM, ITEM, text("<image><image>\nP?")], "x", images=["a", "b"]), [("ab", "P?")]),
        (talk("P?", "x", "Q?", "y"), [("", "P?"), ("", "Q?")]),
    ],
    ids=["late", "marked again", "sent again", "referred to", "marked twice", "text alone"],
)
def test_a_photo_stays_in_the_turn_that_first_showed_it(record, expected):
    assert [(ids(each), each.question) for each in zoo.read([record])] == expected


def test_markers_that_do_not_match_the_photos_are_a_problem():
    assert "number 2, and the photos 3" in zoo.read([talk("<image><image>Q?", "x", images=[*"abc"])])[0].problem


def test_a_conversation_is_one_group_and_another_files_is_another():
    one, other = (zoo.read([talk("Hi", "Hi.", "<image>\nWhat?", "x", image=name, id=1)]) for name in "ab")
    assert one[0].group == one[1].group != other[0].group
    assert zoo.read(one, columns="history=")[1].question == "What?"


def test_a_model_without_turns_names_the_option_that_lets_it_train(tmp_path):
    records = [talk("<image>\nWhat?", "red", "Why?", "paint", image=name) for name in "abc"]
    with pytest.raises(zoo.ZooError, match=r"no earlier turns.*--columns history="):
        zoo.train("blip-vqa", records, tiny=True, out=tmp_path / "run")
    data = zoo.read(records, columns="history=")
    assert [(ids(each), each.question, each.history) for each in data[:2]] == [("a", "What?", ()), ("a", "Why?", ())]
    assert zoo.train("blip-vqa", data, tiny=True, epochs=1, out=tmp_path / "run").history


def test_photos_on_a_message_are_read_and_none_is_lost_in_silence():
    attached = talk("What?", "red", "And this?", "blue")
    attached["messages"][0]["images"], attached["messages"][2]["images"] = ["a.png"], ["b.png"]
    assert list(map(ids, zoo.read([attached]))) == ["a", "ab"]
    faulty = [
        talk("What?", "red", [url("b.png"), text("And this?")], "blue", image="a.png"),
        talk([{"type": "video", "video": "a.mp4"}, text("What?")], "red"),
        talk("<video>\nWhat?", "red"),
        talk("What?", "red", video="a.mp4"),
    ]
    problems = [each.problem for each in zoo.read([attached, *faulty])[2:]]
    assert "both beside the turns and within" in problems[0] and all("video" in each for each in problems[1:])


def test_a_coco_photo_is_found_in_its_splits_folder(tmp_path):
    (tmp_path / "val2014").mkdir()
    Image.new("RGB", (8, 8)).save("val2014/COCO_val2014_000000000042.jpg")
    assert table(["image", "question"], ["COCO_val2014_000000000042.jpg", "Is there a dog?"])[0].photo.exists()
