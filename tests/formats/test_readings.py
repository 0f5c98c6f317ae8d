"""A file has one reading, or is refused with the option that settles it. Nothing is dropped or merged unasked."""

import json

import pytest

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")


def rows(**columns):
    cells = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return [{"image": f"{n}.jpg", "question": f"q{n}", **row} for n, row in enumerate(cells)]


def settled(records):
    """The examples under each option that the refusal offers."""
    with pytest.raises(zoo.AmbiguityError) as refusal:
        zoo.read(records)
    return [zoo.read(records, columns=reading.value) for reading in refusal.value.readings]


@pytest.mark.parametrize(
    ("key", "cells"),
    [
        ("correct_index", [1, 0]),
        ("solution", ["B", "A"]),
        ("key", [2, 1]),
        ("richtig", ["dog", "red"]),
        ("y", ["b", "a"]),
        ("target", [1.0, 0.0]),
        ("gold", ["(B)", "(A)"]),
    ],
)
def test_numbered_answers_beside_a_key_are_never_all_taken_for_references(key, cells):
    records = rows(answer1=["cat", "red"], answer2=["dog", "blue"], answer3=["hen", "grey"], **{key: cells})
    assert [("dog",), ("red",)] in [[each.answers for each in data] for data in settled(records)]


def test_a_number_that_is_a_choices_text_and_a_position_is_never_read_as_the_position_alone():
    readings = settled(rows(choices=[["3", "1", "2"]], answer=["2.0"]))
    assert readings[0][0].answers == ("2",)


@pytest.mark.parametrize("choices", [["A.D.", "B.C."], ["A. niger", "B. cereus"], ["A-list", "B-side"]])
def test_choices_that_only_look_lettered_stay_whole(choices):
    [example] = zoo.read(rows(choices=[choices], answer=[choices[1]]))
    assert (example.choices, example.answer) == (tuple(choices), choices[1])


def test_no_choice_is_dropped_past_z_or_past_the_limit():
    letters = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB"]
    [example] = zoo.read(rows(**{letter: [f"kind {letter}"] for letter in letters}, answer=["AB"]))
    assert (len(example.choices), example.answer) == (28, "kind AB")
    with pytest.raises(zoo.ZooError, match="1,100 choices"):
        zoo.score(["x1"], rows(**{f"option_{n}": [f"x{n}"] for n in range(1, 1101)}, answer=["x1"]))


@pytest.mark.parametrize("name", ["label", "answer"])
def test_rival_answer_columns_are_refused_only_where_they_differ(name):
    assert zoo.read(rows(**{name: ["a"]}, ground_truth=["a"]))[0].answers == ("a",)
    assert {data[0].answer for data in settled(rows(**{name: ["a"]}, ground_truth=["b"]))} == {"a", "b"}


def test_rows_that_differ_in_another_column_stay_apart():
    same = {"image": "a.jpg", "question": "What is it?"}
    data = [same | {"context": "fever", "answer": "flu"}, same | {"context": "fall", "answer": "fracture"}]
    assert zoo.score(["flu", "flu"], data).metrics["accuracy"] == 50


def test_an_open_questions_hint_is_part_of_it():
    assert zoo.read(rows(hint=["It is night."], answer=["moon"]))[0].question == "It is night.\nq0"


def test_one_reading_of_lists_holds_for_a_whole_column(tmp_path):
    (file := tmp_path / "q.csv").write_text(
        "image,question,answer\na,What does it print?,\"['a', 'b']\"\nb,And this?,7"
    )
    assert zoo.score(["['a', 'b']", "7"], file).metrics["accuracy"] == 100
    assert zoo.score(["a", "7"], file).metrics["accuracy"] == 50


def test_mmbenchs_listed_rotations_are_one_question(tmp_path):
    colours = ["red", "blue", "green", "black"]
    lines = [
        "\t".join([str(7 + turn * 10**6), "a.jpg", "Colour?", *colours[turn:], *colours[:turn], "ADCB"[turn]])
        for turn in range(4)
    ]
    (file := tmp_path / "mmbench.tsv").write_text("\n".join(["index\timage\tquestion\tA\tB\tC\tD\tanswer", *lines]))
    for letters, circular in (("ADCA", 0), ("ADCB", 100)):
        report = zoo.score({7 + turn * 10**6: letter for turn, letter in enumerate(letters)}, file)
        assert (report.count, report.headline, report.metrics["circular"]) == (1, "circular", circular)


def test_a_column_is_named_by_its_number_or_its_path(tmp_path):
    (file := tmp_path / "q.txt").write_text("Yes\ta.jpg\tIt is red\nNo\ta.jpg\tIt is blue\n")
    assert [each.answer for each in zoo.read(file, columns="image=2,question=3,answer=1")] == ["Yes", "No"]
    nested = [{"data": {"file": "a.jpg", "asked": "Why?"}, "votes": [{"said": "so"}]}]
    [example] = zoo.read(nested, columns="image=data.file,question=data.asked,answer=votes.0.said")
    assert (example.photo.id, example.question, example.answers) == ("a", "Why?", ("so",))


@pytest.mark.parametrize(
    ("name", "text"), [("q.csv", "image,question,answer\na,q,x"), ("q.json", json.dumps(rows(answer=["x"])))]
)
def test_markdown_fences_are_named_as_the_cause(name, text, tmp_path):
    (file := tmp_path / name).write_text(f"```{file.suffix[1:]}\n{text}\n```\n")
    with pytest.raises(zoo.ZooError, match="Markdown"):
        zoo.read(file)


@pytest.mark.parametrize(
    "names",
    [
        ("Expected answer", "correct"),
        ("Gold", "response"),
        ("answer", "corrected_answer"),
        ("answer", "answer.1"),
        ("answer", "question2", "answer2"),
    ],
)
def test_a_column_that_may_be_the_answer_is_never_passed_over_or_pooled(names):
    assert ("0",) in [data[0].answers for data in settled(rows(**{name: [str(n)] for n, name in enumerate(names)}))]


def test_rows_that_a_stray_quotation_mark_swallowed_are_a_problem(tmp_path):
    (file := tmp_path / "q.csv").write_text('image,question,answer\na.png,Width?,"12 inch\nb.png,Height?,5"\n')
    assert "quotation mark" in zoo.read(file)[0].problem


def test_choices_that_differ_in_case_are_told_apart_or_refused():
    data = rows(choices=[["AA", "Aa", "aa"]] * 2, answer=["Aa", "aa"])
    assert set(zoo.score(["AA", "AA"], data).metrics.values()) == {0}
    with pytest.raises(zoo.ZooError, match="cannot tell apart"):
        zoo.train("none+embed+none+classifier", data, tiny=True)
