import base64
import csv
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import zoo

AWKWARD = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "<script>alert(1)</script>",
    '"><img src=x>',
    r"$\frac$ or $",
    "{{ 7 }}",
    "猫\x01",
]


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    (out / "v.txt").write_text("right 1 0\nor 0 1\n")
    data = [
        {"id": text, "image": f"{n}.jpg", "question": text, "answer": "right", "answer_type": text}
        for n, text in enumerate(AWKWARD)
    ]
    zoo.score(AWKWARD, data, metrics=["bleu", f'wmd(vectors="{out / "v.txt"}")'], out=out)
    return out


def test_the_page_is_self_contained_and_users_text_stays_text(awkward):
    page = Tags((awkward / "report.html").read_text(encoding="utf-8"))
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    assert all(text in page.text for text in AWKWARD)
    sources = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    plots = [ElementTree.fromstring(base64.b64decode(source.partition("base64,")[2])) for source in sources]
    assert len(plots) == 6
    assert r"$\frac$ or $" in "".join(plots[0].itertext())


def test_no_cell_of_the_csv_is_a_formula_and_the_json_keeps_the_text(awkward):
    with (awkward / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    assert [row["prediction"].removeprefix("'") for row in rows] == AWKWARD
    assert [result["answer"] for result in json.loads((awkward / "results.json").read_bytes())] == AWKWARD


def test_a_users_own_file_is_not_overwritten(tmp_path):
    (tmp_path / "results.json").write_text("mine")
    for out in (tmp_path, tmp_path / "results.json/under"):
        with pytest.raises(zoo.ZooError, match=r"results\.json"):
            zoo.score(["a"], [{"image": "a.jpg", "question": "q", "answer": "a"}], out=out)
    assert (tmp_path / "results.json").read_text() == "mine"


@pytest.fixture(scope="module")
def evaluations(tmp_path_factory):
    """Two on the same questions in opposite orders, and one on fewer; and which answers were right."""
    root = tmp_path_factory.mktemp("evaluations")
    right = np.random.default_rng(0).random((2, 60)) < [[0.4], [0.7]]
    data = [{"id": n, "image": f"{n}.jpg", "question": "q", "answer": "yes"} for n in range(60)]
    for name, row, questions in (("a", 0, data), ("b", 1, data[::-1]), ("fewer", 0, data[:10])):
        answers = ["yes" if right[row, question["id"]] else "no" for question in questions]
        zoo.score(answers, questions, metrics=(), out=root / name)
    return root, 100.0 * right


def test_compare_gives_the_paired_t_interval(evaluations, cli):
    root, (a, b) = evaluations
    [pair] = json.loads(cli("compare", root / "a", root / "b", "--json")[1])["differences"]
    assert pair["difference"] == pytest.approx(b.mean() - a.mean())
    assert pair["interval"] == pytest.approx(list(stats.ttest_rel(b, a).confidence_interval()))
    assert f"{pair['difference']:.2f}" in cli("compare", root / "a", root / "b")[1]


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        (["a"], [], "at least two"),
        (["a", "fewer"], [], "they share 10"),
        (["a", "absent"], [], "holds no evaluation"),
        (["a", "b"], ["--metric", "bleu-9"], "It has: accuracy"),
    ],
)
def test_compare_refuses_what_cannot_be_paired(evaluations, cli, names, options, cause):
    status, _, err = cli("compare", *(evaluations[0] / name for name in names), *options)
    assert status == 2
    assert cause in err


@pytest.mark.parametrize(("fields", "cause"), [({"format": 99}, "Upgrade"), ({"complete": False}, "interrupted")])
def test_a_newer_or_unfinished_folder_is_not_misread(evaluations, tmp_path, cli, fields, cause):
    record = json.loads((evaluations[0] / "a/report.json").read_bytes())
    (tmp_path / "report.json").write_text(json.dumps(record | fields))
    assert cause in cli("compare", evaluations[0] / "a", tmp_path)[2]
