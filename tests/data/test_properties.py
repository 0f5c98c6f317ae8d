"""Seeded inputs: the readers give the right result or a `ZooError`, and never another exception."""

import csv
import json
import random

import pytest

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")

NAMES = [
    "image",
    "images",
    "image_2",
    "question",
    "questions",
    "answer",
    "Answer",
    "answers",
    "answer1",
    "answer2",
    "id",
    "question_id",
    "image_id",
    "index",
    "A",
    "B",
    "choices",
    "multiple_choices",
    "correct_choice_idx",
    "hint",
    "split",
    "label",
    "prediction",
    "response",
    "text",
    "conversations",
    "messages",
    "from",
    "value",
    "role",
    "content",
    "query",
    "annotations",
]
LEAVES = [
    "a.jpg",
    "q",
    "A",
    "1",
    "",
    "user",
    "['x', 'y']",
    "[",
    "{",
    "{1}",
    "/9j/" * 20,
    "\0",
    0,
    1,
    -1,
    2.5,
    True,
    None,
]
DATA = [{"id": n, "image": "a.jpg", "question": f"q{n}", "answer": "x"} for n in (0, 1)]


def anything(chance, depth=2):
    kind = chance.random() if depth else 1
    if kind < 0.15:
        return [anything(chance, depth - 1) for _ in range(chance.randrange(3))]
    if kind < 0.3:
        return {name: anything(chance, depth - 1) for name in chance.sample(NAMES, chance.randrange(4))}
    return chance.choice(LEAVES)


def laid_out(chance, records, path):
    """The same records in one of the layouts that programs write."""
    layout = chance.choice(["list", "lines", "wrapped", "columns", "csv", "csv"])
    if layout == "csv":
        with path.with_suffix(".csv").open("w", newline="", encoding=chance.choice(["utf-8", "utf-8-sig"])) as file:
            writer = csv.DictWriter(file, records[0], delimiter=chance.choice(",;\t"))
            writer.writeheader()
            writer.writerows(records)
        return path.with_suffix(".csv")
    columns = {name: [record[name] for record in records] for name in records[0]}
    documents = {"list": [records], "lines": records, "wrapped": [{"data": records}], "columns": [columns]}[layout]
    path.write_text("\n".join(map(json.dumps, documents)))
    return path


def is_refused(work):
    try:
        work()
    except zoo.ZooError:
        return True
    return False


@pytest.mark.parametrize("reader", ["table", "results"])
def test_nonsense_is_read_or_refused(reader, tmp_path):
    chance, outcomes = random.Random(0), set()
    for _ in range(500):
        names = chance.sample(NAMES, chance.randrange(1, 5))
        records = [{**row, **{name: anything(chance) for name in names}} for row in DATA]
        path = laid_out(chance, records, tmp_path / "f.json")
        if chance.random() < 0.2:
            (path := tmp_path / "f.json").write_text(json.dumps({name: anything(chance, 3) for name in names}))
        results, data = (["A", "x"], path) if reader == "table" else (path, DATA)
        outcomes.add(is_refused(lambda: zoo.score(results, data)))  # noqa: B023
    assert outcomes == {True, False}


def test_sound_tables_and_results_give_the_right_score_in_any_layout(tmp_path):
    chance = random.Random(0)
    for _ in range(100):
        ids = chance.sample(range(100, 999), 5)
        texts = ["".join(chance.choices("xyz,;\"'\t é猫", k=4)).join("ww") + str(n) for n in range(10)]
        data = [
            {"qid": id, "image": f"{id}.jpg", "question": "q", "A": texts[n], "B": texts[n + 5], "answer": "AB"[n % 2]}
            for n, id in enumerate(ids)
        ]
        picks = chance.choices("AB", k=5)
        column, spelled = chance.choice(["prediction", "pred", "response"]), chance.random() < 0.5
        results = [
            {"question_id": row["qid"], "answer": row["answer"], column: row[pick] if spelled else pick}
            for row, pick in zip(data, picks, strict=True)
        ]
        chance.shuffle(results)
        report = zoo.score(laid_out(chance, results, tmp_path / "r.json"), laid_out(chance, data, tmp_path / "q.json"))
        assert report.scores["accuracy"] == [100 * (pick == "AB"[n % 2]) for n, pick in enumerate(picks)]
