"""Chat records, photos in cells, and pairs of files."""

import base64
import io
import json

import pytest
from PIL import Image

import zoo


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def encoded(colour, format="PNG"):
    file = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(file, format)
    return base64.b64encode(file.getvalue()).decode()


def sharegpt(question, **fields):
    return {"conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": "red"}], **fields}


def messages(*parts, **fields):
    turns = [("system", "Be brief."), ("user", [*parts, {"type": "text", "text": "Colour?"}]), ("assistant", "red")]
    return {"messages": [{"role": role, "content": content} for role, content in turns], **fields}


CHATS = {
    "marker last": sharegpt("Colour?\n<image>", image="a.jpg"),
    "phi": sharegpt("<|image_1|>\nColour?", images=["a.jpg"]),
    "qwen2": sharegpt("<|vision_start|><|image_pad|><|vision_end|>Colour?", image=["a.jpg"]),
    "qwen tag": sharegpt("Picture 1: <img>a.jpg</img>\nColour?"),
    "trl": messages({"type": "image", "text": None}, images=["a.jpg"]),
    "typed path": messages({"type": "image", "path": "a.jpg"}),
    "openai": messages({"type": "image_url", "image_url": {"url": "file://a.jpg"}}),
    "swift": {"query": "<image>Colour?", "response": "red", "images": ["a.jpg"], "history": []},
    "swift tag": {"query": "<img>a.jpg</img>Colour?", "response": "red"},
    "swift with more": {"query": "<image>Colour?", "response": "red", "images": ["a.jpg"], "source": "x"},
    "cauldron": {"images": [{"bytes": None, "path": "a.jpg"}], "texts": [{"user": "Colour?", "assistant": "red"}]},
}


@pytest.mark.parametrize("name", CHATS)
def test_a_chat_record_reads_alike_in_each_usual_form(name, tmp_path):
    record = CHATS[name]
    for content in ([record], {"data": [record]}, record):
        [example] = zoo.read(write(tmp_path / "q.json", content))
        assert (example.photo.source, example.question, example.answers) == (tmp_path / "a.jpg", "Colour?", ("red",))


def test_a_conversations_id_is_kept_unless_ids_repeat():
    long = sharegpt("q", image="a.jpg", id="b")
    long["conversations"] *= 2
    assert [each.id for each in zoo.read([sharegpt("q", image="a.jpg", id="007"), long])] == ["007", "b-1", "b-2"]
    with pytest.warns(zoo.ZooWarning, match="numbered from 1"):
        assert [each.id for each in zoo.read([sharegpt("q", image="a.jpg", id=5)] * 2)] == [1, 2]


def test_conversations_whose_photos_lie_in_an_unknown_field_are_refused():
    with pytest.raises(zoo.ZooError, match=r"has a photo.*conversations, scan.*image=NAME"):
        zoo.read([sharegpt("q", scan="a.jpg")])
    assert zoo.read([sharegpt("q", scan="a.jpg")], columns="image=scan")[0].photo.id == "a"
    assert zoo.read([sharegpt("q", source="forum")], columns="image=")[0].photos == ()


def test_one_of_mmmus_numbered_photos_is_the_photo():
    [example] = zoo.read([{"image_1": "a.jpg", "image_2": None, "question": "<image 1> Why?"}])
    assert (example.photo.id, example.question) == ("a", "Why?")


@pytest.mark.parametrize(
    "cell",
    [
        *(encoded("blue", format) for format in ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")),
        encoded("blue").rstrip("="),
        f"data:image/png;base64,{encoded('blue')}",
        str([encoded("blue")]),
        base64.encodebytes(base64.b64decode(encoded("blue", "JPEG"))).decode(),
    ],
    ids=range(10),
)
def test_a_photo_may_be_base64(cell):
    photo = zoo.read([{"image": cell, "question": "q"}])[0].photo
    assert photo.image().getpixel((0, 0)) == pytest.approx((0, 0, 255), abs=4)


def test_vlmevalkits_rows_may_point_to_another_rows_photo(tmp_path):
    first, second = zoo.read(write(tmp_path / "q.tsv", f"index\timage\tquestion\n4\t{encoded('red')}\tp\n9\t4\tq\n"))
    assert (first.id, second.id, second.photo) == (4, 9, first.photo)


def test_base64_and_cells_have_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo_plugins.formats.photos.MAX_BASE64", 50)
    assert "limit of 50" in zoo.read([{"image": encoded("red"), "question": "q"}])[0].problem
    monkeypatch.setattr("zoo.data.tables.MAX_CELL", 50)
    with pytest.raises(zoo.ZooError, match=r"Line 2 .* cell over the limit of 50 characters\.$"):
        zoo.read(write(tmp_path / "q.csv", f"image,question\n{encoded('red')},q\n"))


@pytest.mark.parametrize("name", ["000000000042.jpg", "COCO_val2014_000000000042.jpg"])
def test_an_integer_id_finds_its_padded_name(name, tmp_path):
    for each in (name, "000000000420.jpg", "img_42_1.jpg"):
        (tmp_path / each).touch()
    assert zoo.read([{"image_id": 42, "question": "q"}], images=tmp_path)[0].photo.source.name == name


def test_a_file_that_mixes_splits_is_not_scored_whole():
    rows = [{"image": split, "question": "q", "answer": "a", "split": split} for split in ("train", "test")]
    with pytest.raises(zoo.ZooError, match="'train', 'test'"):
        zoo.score(["a", "a"], rows)


QUESTIONS = [{"question_id": 5, "image_id": 42, "question": "q"}]
NOTES = [{"question_id": 5, "answers": [{"answer": "red", "answer_id": 1}]}]


def test_vqas_official_folders_need_no_option(tmp_path):
    photo = write(tmp_path / "Images/mscoco/val2014/COCO_val2014_000000000042.jpg", "")
    questions = {"data_subtype": "val2014", "questions": QUESTIONS}
    write(tmp_path / "Questions/MultipleChoice_mscoco_val2014_questions.json", {"questions": []})
    for path in (
        write(tmp_path / "Questions/OpenEnded_mscoco_val2014_questions.json", questions),
        write(tmp_path / "Annotations/mscoco_val2014_annotations.json", {"annotations": NOTES}),
    ):
        [example] = zoo.read(path)
        assert (example.answers, example.photo.source.resolve()) == (("red",), photo)


def test_vqa_cps_bare_lists_name_each_photos_split(tmp_path):
    photo = write(tmp_path / "train2014/COCO_train2014_000000000042.jpg", "")
    for path in (
        write(tmp_path / "vqacp_v2_test_questions.json", [{**QUESTIONS[0], "coco_split": "train2014"}]),
        write(tmp_path / "vqacp_v2_test_annotations.json", NOTES),
    ):
        assert [(each.answers, each.photo.source) for each in zoo.read(path)] == [(("red",), photo)]


def test_test_dev_is_said_to_be_too_little_for_the_server():
    with pytest.warns(zoo.ZooWarning, match="every question of test2015"):
        data = zoo.read({"data_subtype": "test-dev2015", "questions": QUESTIONS})
    assert "refuses results for test-dev" in data.notes[0]


@pytest.mark.parametrize("questions", ["qid,image,question\n5,a.jpg,q\n", QUESTIONS, {"questions": QUESTIONS}], ids=str)
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "question_id,answer\n6,no\n5,red\n"), ("a.json", {"5": "red"}), ("a.json", {"annotations": NOTES})],
    ids=["table", "by id", "vqa"],
)
def test_any_pair_is_joined_by_id(questions, name, content, tmp_path):
    path = write(tmp_path / ("q.csv" if isinstance(questions, str) else "q.json"), questions)
    assert zoo.read(path, annotations=write(tmp_path / name, content))[0].answers == ("red",)


@pytest.mark.parametrize(
    ("notes", "cause"),
    [("id,answer\n6,red\n", "no answer for any"), ("id,answer\n5,a\n5,b\n", "repeats the id"), ("x,y\n", "column of")],
)
def test_annotations_that_do_not_fit_are_refused(notes, cause, tmp_path):
    with pytest.raises(zoo.ZooError, match=cause):
        zoo.read([{"id": 5, "image": "a", "question": "q"}], annotations=write(tmp_path / "a.csv", notes))
