"""A results file's copy of the truth is never scored, and its rows are paired with the right questions."""

import csv
import json
import random
import shlex

import openpyxl
import pytest

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")

TRUTH, WRONG = ["red", "3", "no", "a dog"], ["blue", "5", "yes", "a cat"]
DATA = [{"id": n, "image": f"{n}.jpg", "question": f"Question {n}?", "answer": text} for n, text in enumerate(TRUTH)]
TRUTH_NAMES = ["answer", "answers", "gt", "label", "ground_truth", "target", "reference", "gt_answer", "text", "y"]
OTHER_NAMES = ["hybrid", "model", "y_hat", "llava", "grid", "index2", "valid", "output", "pred", "image_model", "ids"]


def table(**columns):
    return [{"id": n, **{name: cells[n] for name, cells in columns.items()}} for n in range(4)]


def accuracy_or_refusal(results, data=DATA, **options):
    try:
        return zoo.score(results, data, **options).metrics["accuracy"]
    except zoo.AmbiguityError:
        return None


@pytest.mark.parametrize("name", ["hybrid", "model", "y", "llava", "grid", "valid", "run_7", "模型", "key", "x.y"])
def test_answer_is_not_the_prediction_where_another_column_could_be(name):
    results = table(answer=TRUTH, **{name: WRONG})
    assert accuracy_or_refusal(results) is None
    assert accuracy_or_refusal(results, prediction=name) == accuracy_or_refusal(results, prediction="3") == 0


@pytest.mark.parametrize("seed", range(20))
def test_no_naming_or_ordering_of_the_columns_scores_the_truth(seed):
    chance = random.Random(seed)
    for _ in range(20):
        truth = chance.choice([TRUTH, [text.upper() for text in TRUTH], [[text] for text in TRUTH]])
        names = chance.sample([*TRUTH_NAMES, *OTHER_NAMES, "prediction", "response"], 3)
        columns = [("id", range(4)), (names[0], truth), (names[1], WRONG)]
        columns += chance.sample([(names[2], truth), ("question", [row["question"] for row in DATA])], seed % 3)
        chance.shuffle(columns)
        results = [{name: cells[row] for name, cells in columns} for row in chance.sample(range(4), 4)]
        assert accuracy_or_refusal(results) in (0, None), results


def test_a_refusal_prints_the_whole_command_that_settles_it(tmp_path, cli):
    (data := tmp_path / "my data.json").write_text(json.dumps(DATA))
    (results := tmp_path / "results.json").write_text(json.dumps(table(answer=TRUTH, llava=WRONG)))
    status, _, error = cli("score", results, "--data", data, "--json")
    [command] = [line for line in error.splitlines() if line.endswith("--prediction llava")]
    assert status == 2 and json.loads(cli(*shlex.split(command)[1:])[1])["metrics"]["accuracy"] == 0


def test_ids_that_are_off_by_one_are_refused():
    results = [{"question_id": n + 1, "answer": text} for n, text in enumerate(TRUTH)]
    assert accuracy_or_refusal(results) is None


def test_rows_without_ids_pair_by_order_only_where_a_copy_confirms_it():
    bare = [{"prediction": text, "seconds": 0.5} for text in WRONG]
    assert accuracy_or_refusal(bare) is None and accuracy_or_refusal(bare, pair_by="order") == 0
    for name, key in (("prompt", "question"), ("label", "answer")):
        confirmed = [row | {name: each[key]} for row, each in zip(bare, DATA, strict=True)]
        assert (accuracy_or_refusal(confirmed), accuracy_or_refusal(confirmed[::-1])) == (0, None)


def test_ids_that_pandas_wrote_as_floats_are_read():
    assert accuracy_or_refusal([{"id": f"{n}.0", "prediction": text} for n, text in enumerate(TRUTH)]) == 100


@pytest.mark.parametrize(
    ("columns", "cause"), [({"prediction": [""] * 4}, "is blank"), ({"seconds": [0.1] * 4}, "No column .* 'seconds'")]
)
def test_results_without_predictions_are_refused(columns, cause):
    with pytest.raises(zoo.ZooError, match=cause):
        zoo.score(table(**columns), DATA)


def test_an_evaluations_own_spreadsheet_scores_as_its_results_do(tmp_path):
    answers = ["=1+1", "-5", "@home", "'quoted'"]
    data = [row | {"answer": text} for row, text in zip(DATA, answers, strict=True)]
    zoo.score(answers, data, metrics=(), out=tmp_path)
    for name in ("predictions.csv", "results.json"):
        assert zoo.score(tmp_path / name, data, metrics="strict").metrics["strict"] == 100


@pytest.mark.parametrize("name", ["comma.csv", "semicolon.csv", "tabs.tsv", "book.xlsx", "lines.jsonl", "list.json"])
def test_results_as_people_save_them_give_the_clean_files_score(name, tmp_path):
    rows, file = [["ID", "Prediction"], *enumerate([*TRUTH[:3], "a cat, I think"])], tmp_path / name
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if file.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [["Our results"], [], *rows]:
            book.active.append(row)
        book.save(file)
    elif file.suffix.startswith(".json"):
        text = json.dumps(records) if file.suffix == ".json" else "\r\n".join(map(json.dumps, records)) + "\r\n\r\n"
        file.write_text(text, encoding="utf-8-sig", newline="")
    else:
        with file.open("w", encoding="utf-8-sig", newline="") as stream:
            delimiter = {"comma": ",", "semicolon": ";", "tabs": "\t"}[file.stem]
            csv.writer(stream, delimiter=delimiter).writerows([["Our results", ""], *rows, ["", ""]])
    assert zoo.score(file, DATA).metrics["accuracy"] == 75


@pytest.mark.parametrize("copy", [[f"['{text}', 'other']" for text in TRUTH], [*TRUTH[:2], "outdated", "labels"]])
def test_a_copy_of_the_truth_that_is_spelt_otherwise_or_outdated_is_not_scored(copy):
    assert accuracy_or_refusal(table(answer=copy, llava=WRONG)) is None
    assert accuracy_or_refusal(table(answer=WRONG, seconds=[0.1, 0.2, 0.3, 0.4], model=["llava"] * 4)) == 0


def test_photos_names_pair_rows_and_contradict_wrong_ids():
    named = [{"image": f"photos/{n}.jpg", "prediction": TRUTH[n]} for n in (3, 2, 1, 0)]
    numbered = [{"id": n} | row for n, row in enumerate(named)]
    assert accuracy_or_refusal(named) == accuracy_or_refusal(numbered, pair_by="image") == 100
    assert accuracy_or_refusal(numbered) is None
