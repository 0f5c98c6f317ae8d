"""Finding the predictions in anyone's results, and what a report says of them."""

import json

import pytest

import zoo
from zoo.catalog.lookup import LOCAL

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")

TRUTH = ["red", "3", "no"]
DATA = [
    {"id": n, "image": f"{n}.jpg", "question": f"q{n}", "answer": answer, "Topic": "ab"[n % 2], "tags": ["x", "y"][:n]}
    for n, answer in enumerate(TRUTH)
]
WRONG = ["blue", "5", "yes"]


def table(**columns):
    return [{"id": n, **{name: cells[n] for name, cells in columns.items()}} for n in range(3)]


@pytest.mark.parametrize(
    "name", ["pred", "Prediction", "predicted_answer", "response", "output", "model_output", "text"]
)
def test_the_truth_under_answer_is_not_scored_for_the_prediction(name):
    assert zoo.score(table(answer=TRUTH, **{name: WRONG}), DATA).metrics["accuracy"] == 0


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": TRUTH, "llava_7b": WRONG},
        {"answer": ["red", "5", "yes"], "response": WRONG},
        {"output": TRUTH, "response": WRONG},
        {"gt": TRUTH, "mine": WRONG},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_two_text_columns_are_never_guessed_between(columns):
    with pytest.raises(zoo.ZooError, match="--prediction"):
        zoo.score(table(**columns), DATA)
    assert zoo.score(table(**columns), DATA, prediction=list(columns)[1]).metrics["accuracy"] == 0


def test_what_only_describes_a_prediction_raises_no_doubt():
    results = table(answer=TRUTH, gt_answer=TRUTH, text=["q0", "q1", "q2"], Topic="aba", model_id="mmm")
    assert zoo.score(results, DATA).metrics["accuracy"] == 100


def chat(*ids):
    return [
        {
            "id": id,
            "image": "a.jpg",
            "messages": [{"role": "user", "content": f"q{n}"}, {"role": "gpt", "content": text}],
        }
        for n, (id, text) in enumerate(zip(ids, TRUTH, strict=True))
    ]


@pytest.mark.parametrize("ids", [(3, 1, 2), ("x", "y", "z"), (0, 1, 2)])
def test_an_evaluation_that_numbered_the_questions_still_scores(ids, tmp_path):
    zoo.score(TRUTH, zoo.read(chat(*ids), columns="id="), metrics=(), out=tmp_path)
    assert zoo.score(tmp_path / "results.json", chat(*ids)).metrics["accuracy"] == 100


def test_numbers_that_are_ids_of_the_data_pair_by_id_and_others_are_refused():
    results = [{"question_id": n, "answer": text} for n, text in enumerate(["3", "no", "red"], 1)]
    assert zoo.score(results, chat(3, 1, 2)).metrics["accuracy"] == 100
    with pytest.raises(zoo.ZooError, match="--pair-by order"):
        zoo.score(results, chat(0, 1, 2))
    assert zoo.score(results, chat(0, 1, 2), pair_by="order").metrics["accuracy"] == 0


def asked(*choices, right=1):
    return {"image": "a.jpg", "question": "q", "choices": list(choices), "answer": choices[right]}


@pytest.mark.parametrize(
    ("prediction", "credit", "stray"),
    [
        *(
            (text, 100, False)
            for text in ("a dog", "Dog.", "B", "b", "(B)", "B. a dog", "**B**", "The answer is B.", "A big dog")
        ),
        *((text, 0, False) for text in ("A", "A cat", "Answer: C", "B. No wait, the answer is C.")),
        *((text, 0, True) for text in ("", "D", "B. a cat", "B or C", "A, B", "Not a dog", "1")),
    ],
)
def test_a_choice_is_named_by_its_text_or_letter_and_the_rest_are_counted(prediction, credit, stray):
    report = zoo.score([prediction], [asked("a cat", "a dog", "a hen")])
    assert report.metrics["accuracy"] == credit
    assert any("replies name no choice" in note for note in report.notes) == stray


def test_a_report_on_choices_alone_does_not_speak_of_matching_open_answers():
    data = [{"image": "a.jpg", "question": "q", "choices": ["x", "y"], "answer": "x"}]
    assert not any("normalised" in note for note in zoo.score(["A"], data).notes)


def test_choices_that_differ_by_a_capital_stay_apart():
    report = zoo.score(["the cat", "The Cat"], [asked("the cat", "The Cat")] * 2)
    assert report.scores["accuracy"] == report.scores["exact"] == [0, 100]


@pytest.mark.parametrize(("other", "credit"), [("B", 0), ("dog", 100)])
def test_the_other_predictions_settle_whether_a_is_a_letter_or_a_text(other, credit):
    report = zoo.score(["A", other], [asked("B", "A"), asked("cat", "dog")])
    assert report.scores["accuracy"] == [credit, 100]
    assert "one choice's letter and another's text" in report.notes[0]


def test_the_page_gives_and_explains_chance_and_says_how_many_mistakes_it_shows(tmp_path):
    report = zoo.score(["x", "x"], [asked("x", "y"), asked("x", "y", "z", "w")], metrics=(), out=tmp_path)
    assert report.baselines["chance"]["accuracy"] == (50 + 25) / 2
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("made at random", "no higher than the chance baseline", "1 of 2, at most"))


def test_scores_are_broken_down_by_any_column(tmp_path, cli):
    report = zoo.score(["red", "5", "no"], DATA, by=["topic", "tags"])
    shares = {
        name: {label: of["accuracy"] for label, of in groups.items()} for name, groups in report.by_column.items()
    }
    assert shares == {"topic": {"a": 100, "b": 0}, "tags": {"x": 50, "y": 100, "(blank)": 100}}
    (tmp_path / "q.json").write_text(json.dumps(DATA))
    (tmp_path / "r.json").write_text(json.dumps(table(mine=WRONG)))
    command = ["score", tmp_path / "r.json", "--data", tmp_path / "q.json", "--prediction", "mine", "--by"]
    assert "(blank)" in cli(*command, "tags")[1]
    assert "Did you mean 'tags'" in cli(*command, "tag")[2]


def test_skipped_rows_are_in_the_report():
    report = zoo.score(table(answer=TRUTH), [*DATA[:2], {**DATA[2], "question": ""}], skip_bad=True)
    assert "Skipped 1 of 3 questions" in report.notes[1]


def test_a_metric_can_see_the_whole_example(monkeypatch):
    monkeypatch.setattr(LOCAL, "entries", {})

    @zoo.register
    class Tags(zoo.Metric):
        def score_examples(self, predictions, examples):
            return {"tags": [len(example.fields["tags"]) for example in examples]}

    assert zoo.score(TRUTH, DATA, metrics="tags").scores["tags"] == [0, 1, 2]


def test_a_tilde_is_the_home_folder_or_else_part_of_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    (tmp_path / "~q.csv").write_text("image,question,answer\n~a.jpg,q,yes\n")
    (tmp_path / "~r.json").write_text('["yes"]')
    assert zoo.score("~r.json", "~q.csv", metrics=(), out="~/ev").metrics["accuracy"] == 100
    assert (tmp_path / "home/ev/report.html").exists()
