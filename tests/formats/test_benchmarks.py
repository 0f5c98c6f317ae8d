import json
import shutil

import pytest

import zoo


def write(path, content):
    path.write_text(json.dumps(content))
    return path


@pytest.fixture(params=["v2_", ""], ids=["v2", "v1"])
def vqa(request, tmp_path):
    """The questions file and the annotations file."""
    (tmp_path / "val2014").mkdir()
    (tmp_path / "val2014/COCO_val2014_000000000042.jpg").touch()
    questions = [{"image_id": image, "question": "How many?", "question_id": image * 10} for image in (42, 43)]
    notes = [
        {
            "question_id": id,
            "answer_type": "number",
            "answers": [{"answer": a, "answer_id": 1} for a in answers],
        }
        for id, answers in ((430, [3, "3"]), (420, ["2", "two "]))
    ]
    return (
        write(
            tmp_path / f"{request.param}OpenEnded_mscoco_val2014_questions.json",
            {"data_subtype": "val2014", "questions": questions},
        ),
        write(tmp_path / f"{request.param}mscoco_val2014_annotations.json", {"annotations": notes}),
    )


def test_either_vqa_file_finds_the_other_and_the_photos(vqa):
    for path in vqa:
        assert [(e.id, e.photo.id, e.answers, e.answer_type) for e in zoo.read(path)] == [
            (420, "COCO_val2014_000000000042", ("2", "two"), "number"),
            (430, "43", ("3", "3"), "number"),
        ]


def test_vqa_photos_may_lie_in_a_named_folder(vqa, tmp_path):
    shutil.move(tmp_path / "val2014", tmp_path / "coco")
    assert zoo.read(vqa[0], images=tmp_path / "coco")[0].photo.source.parent.name == "coco"


def test_columns_meant_for_another_split_leave_vqa_alone(vqa):
    assert zoo.read(vqa[0], columns="image=scan,answer=truth")[0].answers == ("2", "two")


def test_vqa_questions_alone_are_a_test_split(vqa):
    vqa[1].unlink()
    assert [example.answers for example in zoo.read(vqa[0])] == [(), ()]


def test_a_cut_off_annotations_file_is_named(vqa):
    vqa[1].write_text(vqa[1].read_text()[:50])
    with pytest.raises(zoo.ZooError, match=r"annotations\.json is not valid JSON"):
        zoo.read(vqa[0])


def test_each_llava_turn_is_a_question_and_a_marker_without_a_photo_is_a_problem():
    turns = [("human", "<image>\nWhat is it?"), ("gpt", "A cat."), ("human", "Colour?"), ("gpt", "Grey.")]
    talk = [{"from": speaker, "value": words} for speaker, words in turns]
    *data, photoless = zoo.read([{"image": "a.jpg", "conversations": talk}, {"conversations": talk}])
    assert photoless.row == 2 and "and the photos 0" in photoless.problem
    assert [(e.question, e.answer) for e in data] == [("What is it?", "A cat."), ("Colour?", "Grey.")]


@pytest.mark.parametrize(
    ("content", "results"),
    [
        (
            {"07": {"imageId": "n1", "question": "q", "answer": "couch", "types": {"structural": "query"}}},
            [{"questionId": "07", "prediction": "couch"}],
        ),
        (
            [{"image": "VizWiz_val_1.jpg", "question": "q", "answers": [{"answer": "couch"}] * 10}],
            [{"image": "VizWiz_val_1.jpg", "answer": "couch"}],
        ),
    ],
    ids=["gqa", "vizwiz"],
)
def test_results_are_read_and_written_in_each_leaderboards_own_keys(tmp_path, content, results):
    report = zoo.score(results, write(tmp_path / "q.json", content), metrics=(), out=tmp_path / "out")
    assert report.metrics["accuracy"] == 100
    assert json.loads((tmp_path / "out/results.json").read_text()) == results


def test_a_record_without_a_needed_field_names_it():
    with pytest.raises(zoo.ZooError, match="no field 'imageId'"):
        zoo.read({"1": {"imageId": "n1", "question": "q"}, "2": {"question": "q"}})


@pytest.mark.parametrize(
    ("file", "questions", "photos", "references"),
    [
        ("coco-vqa/train.csv", 19_008, 6_336, 1),
        ("coco-vqa/v2_OpenEnded_mscoco_val2014_questions.json", 4_617, 1_791, 10),
        ("vqa-rad/trainset.json", 3_064, 314, 1),
        ("vqa-rad/testset.json", 451, 203, 1),
        ("vqa-rad/VQA_RAD Dataset Public.json", 2_248, 314, 1),
        ("scoring/textvqa/val_questions.json", 5_000, 3_166, 10),
        ("formats/gqa_questions.json", 1_063, 330, 1),
        ("formats/vizwiz_test.json", 8_000, 8_000, 0),
        ("formats/llava_conversations.json", 5, 2, 1),
    ],
)
def test_real_files_read_as_they_are(shared, file, questions, photos, references):
    data = zoo.Dataset(example for example in zoo.read(shared / file) if not example.problem)
    assert (len(data), len(data.photos())) == (questions, photos)
    assert {len(example.answers) for example in data} == {references}
    if file.startswith(("coco-vqa", "vqa-rad")):
        assert all(photo.source.is_file() for photo in data.photos())
