"""Hold-outs, overlap and intervals share one unit of independence, and a split column is obeyed."""

import json
import random

import pytest
from PIL import Image

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
BLIND = "none+embed+none+classifier"


def held_out(rows, **options):
    """The numbers of the rows that training learnt nothing from. Each row has an answer of its own."""
    learnt = zoo.train(BLIND, zoo.read(rows, **options), tiny=True, epochs=1, holdout=0.3).model.answers
    return {number for number, row in enumerate(rows) if row["answer"] not in learnt}


@pytest.mark.parametrize("seed", range(3))
def test_re_encoded_and_resized_copies_never_cross_a_hold_out(seed, tmp_path, cli):
    chance, rows = random.Random(seed), []
    for number in range(40):
        if number % 2 == 0:
            picture = Image.frombytes("RGB", (6, 6), chance.randbytes(108))
        side, file = chance.randint(100, 300), tmp_path / f"{chance.random()}.{chance.choice(['jpg', 'png', 'webp'])}"
        picture.resize((240, 240)).resize((side, side)).save(file, quality=chance.randint(60, 95))
        rows.append({"image": str(file), "question": "q", "answer": f"row{number}"})
    held = held_out(rows)
    assert len(held) == 12 and held == {number ^ 1 for number in held}
    for name, half in (("a.json", rows[::2]), ("b.json", rows[1::2])):
        (tmp_path / name).write_text(json.dumps(half))
    found = json.loads(cli("data", tmp_path / "a.json", "--against", tmp_path / "b.json", "--json")[1])
    assert found["overlap"]["images"] == 20


def patients(count=10):
    return [{"image": f"{n}.jpg", "question": "q", "answer": f"row{n}", "patient_id": n // 4} for n in range(4 * count)]


def test_a_group_column_holds_out_whole_groups_and_clusters_the_intervals():
    rows = patients()
    held = held_out(rows, columns="group=patient_id")
    assert (len(held), len({number // 4 for number in held})) == (12, 3)
    texts = [row["answer"] if row["patient_id"] % 2 else "no" for row in rows]
    grouped = zoo.score(texts, zoo.read(rows, columns="group=patient_id")).intervals["accuracy"]
    by_patient = zoo.score(
        texts, [row | {"id": row["answer"], "image": f"{row['patient_id']}.jpg"} for row in rows]
    ).intervals["accuracy"]
    assert grouped == pytest.approx(by_patient) and grouped[0] < zoo.score(texts, rows).intervals["accuracy"][0]


@pytest.mark.parametrize(
    ("column", "train", "test"),
    [
        ("split", "train", "test"),
        ("Split", "Training", "Testing"),
        ("set", "train", "test"),
        ("use", "TRAIN", "VALIDATE"),
        ("set", "train", "external_test"),
        ("dataset", "train2014", "test2015"),
        ("data_split", "tr", "te"),
        ("meta", {"split": "train"}, {"split": "test"}),
    ],
)
def test_a_split_columns_other_rows_are_never_trained_on(column, train, test):
    rows = [row | {column: train if number < 32 else test} for number, row in enumerate(patients())]
    assert held_out(rows) >= set(range(32, 40))


def test_a_split_column_with_other_values_is_refused_until_a_part_is_named(tmp_path):
    rows = [row | {"split": "ab"[number % 2]} for number, row in enumerate(patients())]
    (file := tmp_path / "q.json").write_text(json.dumps(rows))
    with pytest.raises(zoo.AmbiguityError, match=r"q\.json:a"):
        zoo.train(BLIND, file, tiny=True)
    assert [len(zoo.read(f"{file}:{part}")) for part in ("a", "all")] == [20, 40]
