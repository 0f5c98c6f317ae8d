import json

import pytest

import zoo


def test_the_official_script_is_matched_case_by_case(shared, scored):
    cases = json.loads((shared / "scoring/vqa_accuracy_cases.json").read_bytes())
    report = scored([case["prediction"] for case in cases], [case["answers"] for case in cases])
    assert report.scores["vqa-official"] == pytest.approx([100 * case["accuracy"] for case in cases])


def test_llavas_published_textvqa_score_is_reproduced(shared):
    folder = shared / "scoring/textvqa"
    report = zoo.score(folder / "llava-1.5-13b_results.json", folder / "val_questions.json")
    assert report.metrics["accuracy"] == pytest.approx(61.25, abs=0.05)


@pytest.mark.parametrize(("matches", "credit"), [(0, 0), (1, 30), (2, 60), (3, 90), (4, 100), (9, 100)])
def test_each_annotator_is_left_out_in_turn(scored, matches, credit):
    metrics = scored(["cat"], [["cat"] * matches + ["dog"] * (10 - matches)]).metrics
    assert metrics["accuracy"] == metrics["vqa-official"] == pytest.approx(credit)


def test_one_reference_answered_correctly_is_full_marks_and_the_rule_is_named(scored):
    report = scored(["The two dogs."], [["2 dogs"]])
    assert report.metrics == {"accuracy": 100, "vqa-official": 100, "exact": 100}
    assert "normalised match" in report.notes[0]


@pytest.mark.parametrize("references", [["yes"] * 10, ["yes"] * 9 + ["yes "]])
def test_only_the_official_rule_skips_normalising_where_all_agree(scored, references):
    assert scored(["Yes."], [references]).metrics == {"accuracy": 100, "vqa-official": 0, "exact": 100}


def test_exact_wants_the_whole_of_the_commonest_reference(scored):
    references = ["red car"] * 3 + ["Red car."] * 3 + ["red"] * 4
    assert scored(["a red car", "red"], [references] * 2).scores["exact"] == [100, 0]


@pytest.mark.parametrize(
    ("typed", "normal"),
    [
        ("T-shirt", "t shirt"),
        ("1,000 t-shirts", "1000 tshirts"),
        ("u.s.a. 3.5", "usa 3.5"),
        ("no one", "no 1"),
        ("dont", "don't"),
        ("its", "its"),
    ],
)
def test_the_normal_form(typed, normal):
    assert zoo.normalise_answer(typed) == normal


@pytest.mark.parametrize(
    ("prediction", "answer"),
    [
        *((blank, "A") for blank in ("", "The", "?")),
        ("5", "-5"),
        ("B-", "B+"),
        ("A-", "A+"),
        ("-", "+"),
        ("C", "C++"),
        ("vitamin", "vitamin A"),
        ("< 5", "> 5"),
        ("1-2", "1/2"),
        ("15", "1,5"),
    ],
)
def test_only_the_official_rules_drop_a_sign_or_a_letter(scored, prediction, answer):
    assert scored([prediction], [[answer]]).metrics == {"accuracy": 0, "vqa-official": 100, "exact": 0}
    assert scored([answer.lower()], [[answer]]).metrics["accuracy"] == 100
    assert scored([prediction], [[answer] * 10]).metrics["accuracy"] == 0
    vqa = zoo.Example(id=1, photo=zoo.Photo(id="1"), question="q", answers=(answer,) * 10, official=True)
    assert zoo.score([prediction], [vqa]).metrics["accuracy"] == 100


@pytest.mark.parametrize(
    ("prediction", "answer"),
    [
        ("cafe\u0301", "caf\u00e9"),
        ("\u22125", "-5"),
        ("a.", "A"),
        ("T shirt", "t-shirt"),
        ("1000", "1,000"),
        ("x>5", "x > 5"),
    ],
)
def test_two_spellings_of_one_answer_match(scored, prediction, answer):
    metrics = scored([prediction], [[answer]]).metrics
    assert metrics["accuracy"] == metrics["exact"] == 100


def test_the_prior_can_guess_a_letter():
    rows = [{"image": "a.jpg", "question": "Which label?", "answer": "A"}]
    assert zoo.score(["B"], rows, train=rows).baselines["prior"]["accuracy"] == 100
