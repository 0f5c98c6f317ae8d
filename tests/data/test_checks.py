import json

import pytest
from PIL import Image

import zoo
from zoo.data.checks import usable

FAULTY = f"""Our questions

id,image,question,answer
1,a.png,Fine?,yes
2,gone.png,Missing photo?,yes
3,a.png,Blank answer?,
4,a.png,Also blank?,
5,a.png,,no
6,a.png,Red, or blue?,red
7,,No photo?,no
8,a.png,{"long " * 3000},no
9,b.png,Also fine?,Yes
"""
EXPECTED = {
    5: "gone.png",
    6: "answer is blank",
    7: "answer is blank",
    8: "question is blank",
    9: "more cells",
    10: "No photo",
    11: "limit is 10,000",
}


@pytest.fixture
def faulty(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png")
    Image.new("RGB", (4, 4), "blue").save(tmp_path / "b.png")
    (tmp_path / "q.csv").write_text(FAULTY)
    return tmp_path / "q.csv"


def test_all_problems_are_listed_at_once_with_their_rows(faulty):
    with pytest.raises(zoo.ZooError) as error:
        usable(zoo.read(faulty), check_photo=zoo.Photo.check, need_answers=True)
    lines = str(error.value).splitlines()[1:-1]
    for line, (row, words) in zip(lines, EXPECTED.items(), strict=True):
        assert line.startswith(f"  row {row}: ")
        assert words in line


def test_bad_rows_are_skipped_when_asked_and_it_is_said(faulty):
    with pytest.warns(zoo.ZooWarning, match="Skipping 7 of the 9"):
        kept = usable(zoo.read(faulty), check_photo=zoo.Photo.check, need_answers=True, skip_bad=True)
    assert [example.question for example in kept] == ["Fine?", "Also fine?"]


def test_a_row_that_the_model_refuses_is_skipped_with_its_number():
    def short_enough(example):
        if len(example.answer) > 3:
            raise zoo.ZooError("Too long.")

    data = zoo.read([{"image": "a.jpg", "question": answer, "answer": answer} for answer in ("red", "crimson")])
    with pytest.warns(zoo.ZooWarning, match="row 2: Too long"):
        assert len(usable(data, check_photo=None, need_answers=True, skip_bad=True, check_example=short_enough)) == 1


def test_skipping_every_row_is_an_error_that_points_to_the_photos():
    data = zoo.read([{"image": "gone.png", "question": "q", "answer": "a"}])
    with pytest.raises(zoo.ZooError, match="--images"):
        usable(data, check_photo=zoo.Photo.check, need_answers=True, skip_bad=True)


def test_a_test_split_is_sound_unless_answers_are_needed():
    data = zoo.read([{"image": "a.png", "question": "q"}])
    assert usable(data, check_photo=None, need_answers=False) is data
    with pytest.raises(zoo.ZooError, match="no answers"):
        usable(data, check_photo=None, need_answers=True)


def test_the_data_command_counts_and_lists(faulty, cli):
    other = faulty.with_name("other.csv")
    other.write_text("image,question,answer\nb.png,Also fine?,yes\n")
    status, out, _ = cli("data", faulty, "--against", other, "--json")
    found = json.loads(out)
    assert (status, found["questions"]) == (0, 9)
    assert found["top_answers"] == {"yes": 3, "no": 2}
    assert [problem["row"] for problem in found["problems"]] == list(EXPECTED)
    assert found["overlap"] == {"images": 1, "questions": 1, "unseen_answers": 2}
    assert "The answer is blank." in cli("data", faulty)[1]
    assert "gone.png" not in cli("data", faulty, "--no-photos")[1]


def test_half_a_character_is_a_problem_and_no_traceback(tmp_path, cli):
    (tmp_path / "q.json").write_text(r'[{"image": "a.png", "question": "q", "answer": "cut \ud83d"}]')
    status, out, _ = cli("data", tmp_path / "q.json", "--no-photos")
    assert status == 0
    assert "row 1: The text holds half of a surrogate pair" in out


def test_a_mistake_is_one_message_and_status_two(tmp_path, cli):
    status, out, err = cli("data", tmp_path / "absent.csv")
    assert (status, out) == (2, "")
    assert err == f"error: There is no file {tmp_path / 'absent.csv'}.\n"
