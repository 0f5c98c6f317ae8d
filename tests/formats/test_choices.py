import csv
import pickle

import pytest

import zoo

CHOICES = [("blue", "red", "white"), ("1", "2", "3"), ("no", "yes", "half")]
RIGHT = [1, 2, 0]


def records(choices, answer):
    return [
        {"image": f"{n}.jpg", "question": f"q{n}", **choices(each), **answer(each, right)}
        for n, (each, right) in enumerate(zip(CHOICES, RIGHT, strict=True))
    ]


def columns(*names):
    return lambda choices: dict(zip(names, choices, strict=True))


WAYS_TO_LIST = {
    "list": lambda choices: {"choices": list(choices)},
    "python text": lambda choices: {"Options": str(list(choices))},
    "object": lambda choices: {"options": dict(zip("ABC", choices, strict=True))},
    "prefixed": lambda choices: {"options": [f"({a}) {b}" for a, b in zip("ABC", choices, strict=True)]},
    "pmc-vqa": lambda choices: {f"Choice {a}": f" {a}:{b} " for a, b in zip("ABC", choices, strict=True)},
    "letters": columns("A", "B", "C"),
    "a spare letter": lambda choices: {**columns("A", "B", "C")(choices), "D": None},
    "option_a": columns("option_a", "option_b", "option_c"),
    "choice0": columns("choice0", "choice1", "choice2"),
    "answer1": columns("answer1", "answer2", "answer3"),
}
WAYS_TO_ANSWER = {
    "text": lambda choices, right: {"answer": choices[right].upper()},
    "letter": lambda choices, right: {"answer": "ABC"[right]},
    "(letter)": lambda choices, right: {"correct_answer": f"({'abc'[right]})"},
    "letter and text": lambda choices, right: {"answer": f"{'ABC'[right]}. {choices[right]}"},
    "from 0": lambda choices, right: {"label": right},
    "from 1": lambda choices, right: {"answer": right + 1.0},
}


@pytest.mark.parametrize("answer", WAYS_TO_ANSWER)
@pytest.mark.parametrize("choices", WAYS_TO_LIST)
def test_choices_and_their_answer_read_alike_in_any_form(choices, answer, tmp_path):
    rows = records(WAYS_TO_LIST[choices], WAYS_TO_ANSWER[answer])
    with (tmp_path / "q.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    for data in (zoo.read(rows), zoo.read(tmp_path / "q.csv")):
        assert [(each.choices, each.answers) for each in data] == [
            (CHOICES[0], ("red",)),
            (CHOICES[1], ("3",)),
            (CHOICES[2], ("no",)),
        ]


@pytest.mark.parametrize(
    ("choices", "answer", "settled"),
    [
        (["cat", "dog", "hen"], 1, {"answer_index": "dog", "answer_number": "cat"}),
        (["2", "4", "1"], "1", {"answer_text": "1", "answer_index": "4", "answer_number": "2"}),
        (["B", "A"], "A", {"answer_text": "A", "answer_letter": "B"}),
    ],
)
def test_an_ambiguous_answer_is_refused_with_the_options_that_settle_it(choices, answer, settled):
    rows = [{"image": "a.jpg", "question": "q", "choices": choices, "answer": answer}]
    with pytest.raises(zoo.ZooError, match="(?s)--columns " + ".*".join(f"{role}=answer" for role in settled)):
        zoo.read(rows)
    assert {role: zoo.read(rows, columns=f"{role}=answer")[0].answer for role in settled} == settled


def test_a_wrong_option_beside_correct_answer_earns_nothing():
    rows = records(WAYS_TO_LIST["answer1"], lambda choices, right: {"correct_answer": choices[right]})
    assert zoo.score(["blue", "3", "yes"], rows).scores["accuracy"] == [0, 100, 0]


def test_annotators_beside_their_consensus_are_votes_and_no_choices():
    [example] = zoo.read([{"image": "a", "question": "q", "answer": "red", "answer1": "red", "answer2": "red"}])
    assert (example.answers, example.choices) == (("red",) * 3, ())


@pytest.mark.parametrize("cell", [["x", "y"], "x or y"])
def test_a_column_that_no_answer_names_is_said_to_be_no_choices(cell):
    with pytest.warns(zoo.ZooWarning, match="open-ended.*options"):
        [example] = zoo.read([{"image": "a.jpg", "question": "q", "options": cell, "answer": "red"}])
    assert (example.answers, example.choices) == (("red",), ())


def test_any_columns_can_be_named_as_the_choices():
    rows = records(columns("left", "middle", "right"), WAYS_TO_ANSWER["letter"])
    assert [each.answer for each in zoo.read(rows, columns="choices=left+middle+right")] == ["red", "3", "no"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [({"answer": "F"}, "'F' names none"), ({"A": ""}, "choice is blank"), ({"A": "x" * 10_001}, "over the limit")],
)
def test_a_faulty_row_of_choices_is_listed(change, problem):
    rows = records(WAYS_TO_LIST["letters"], WAYS_TO_ANSWER["letter"])
    rows[1] |= change
    with pytest.raises(zoo.ZooError, match=f"row 2: .*{problem}"):
        zoo.score(["", "", ""], rows)


def test_open_questions_may_stand_among_the_others_and_a_hint_leads_its_question():
    rows = records(WAYS_TO_LIST["list"], WAYS_TO_ANSWER["letter"])
    rows[0] |= {"hint": "Look left.", "topic": "pots"}
    rows[2] |= {"choices": [], "answer": "A"}
    data = pickle.loads(pickle.dumps(zoo.read(rows)))
    assert [(each.question, each.answer) for each in data] == [("Look left.\nq0", "red"), ("q1", "3"), ("q2", "A")]
    assert data[0].fields["topic"] == "pots"
    assert len(set(data)) == 3


def test_a_test_split_keeps_its_choices():
    assert [each.choices for each in zoo.read(records(WAYS_TO_LIST["letters"], lambda *_: {}))] == CHOICES


def test_the_right_choice_takes_every_place_among_distractors():
    rows = [{"image": "a", "question": f"q{n}", "answer": "2", "multiple_choices": ["x", "y"]} for n in range(3)]
    assert sorted(each.choices.index("2") for each in zoo.read(rows)) == [0, 1, 2]


def test_vqa_v1s_choices_are_scored_by_the_votes():
    data = {
        "questions": [{"question_id": 1, "image_id": 1, "question": "q", "multiple_choices": ["red", "pink", "2"]}],
        "annotations": [{"question_id": 1, "answers": ["red"] * 8 + ["pink"] * 2}],
    }
    report = zoo.score(["B"], data)
    assert (report.metrics["accuracy"], report.baselines["chance"]["accuracy"]) == pytest.approx((60, 160 / 3))
