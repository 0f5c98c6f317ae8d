"""Each built-in benchmark, on a small model-written file in its hub layout; and suites of them."""

import io
import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import zoo
from zoo.catalog import lookup
from zoo.data.suites import benchmarks_of

CASES = Path(__file__).parents[1] / "cases"
SHORT = "{question}\nAnswer the question using a single word or phrase."
E = "lmms-lab-encoder"
pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")


def photo(seed):
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (16, 16, 3), np.uint8)).save(
        file := io.BytesIO(), "PNG"
    )
    return {"bytes": file.getvalue(), "path": None}


def table(names, *rows, image="image", **same):
    """Rows of these columns, each with a photo and a question of its own unless it gives one."""
    made = [{"question": f"Q{n}?", **same, **dict(zip(names.split(), row, strict=True))} for n, row in enumerate(rows)]
    return [{**row, image: photo(row.get(image, n))} if image else row for n, row in enumerate(made)]


# For each benchmark: its file on the hub, the rows, replies to them, and the figures worked out from its rule.
LAYOUTS = {
    "mmmu": (
        f"{E}/MMMU/data/validation-00000-of-00001.parquet",
        table(
            "id question_type options answer",
            ("validation_Art_1", "multiple-choice", "['B', 'A']", "A"),
            ("validation_Art_2", "multiple-choice", "['oil', 'ink']", "B"),
            ("validation_Math_1", "open", "[]", "['24/7', '3.429']"),
            ("validation_Math_2", "open", "[]", "C"),
            image="image_1",
            image_2=None,
        ),
        ["(A) B", "I cannot tell.", "So it is 3.43 feet.", "The arc is basic"],
        {"mmmu": 50},
    ),
    "mmstar": (
        "Lin-Chen/MMStar/mmstar.parquet",
        table(
            "index category l2_category answer",
            *[(0, "math", "geometry", "A"), (1, "math", "geometry", "B"), (2, "math", "statistics", "B")],
            question="Which?\nOptions: A: red, B: blue",
        ),
        ["A", "A", "B"],
        {"macro": 75},
    ),
    "mmbench": (
        f"{E}/MMBench/en/dev-00000-of-00001.parquet",
        table(
            "index image A B answer",
            *[(1, 1, "cat", "dog", "A"), (2, 2, "cat", "dog", "B")],
            *[(10**6 + 1, 1, "dog", "cat", "B"), (10**6 + 2, 2, "dog", "cat", "A")],
            **{"question": "Which?", "hint": "nan", "C": "nan", "D": "nan", "category": "animals", "split": "dev"},
        ),
        ["A", "B", "B", "B"],
        {"circular": 50, "accuracy": 100},
    ),
    "mathvista": (
        "AI4Math/MathVista/data/testmini-00000-of-00001-725687bf7a18d64b.parquet",
        table(
            "pid choices unit precision answer_type answer",
            ("1", None, "cm", 1.0, "float", "1.2"),
            ("2", None, None, None, "integer", "3"),
            ("3", ["2", "1"], None, None, "text", "1"),
            ("4", None, None, None, "list", "[2014, 2016]"),
            ("5", None, None, 2.0, "float", "1.2"),
            image="decoded_image",
            query="Hint: Please answer the question.",
        ),
        ["1.24", "3.0", "B", "[2014,2016]", "1.24"],
        {"mathvista": 80},
    ),
    "ai2d": (
        f"{E}/ai2d/data/test-00000-of-00001.parquet",
        table("options answer", (["1", "0"], "1"), (["1", "0"], "0")),
        ["B", "B"],
        {"accuracy": 50},
    ),
    "scienceqa": (
        f"{E}/ScienceQA/ScienceQA-IMG/test-00000-of-00001.parquet",
        table("choices answer hint", (["Ohio", "Utah"], 1, "Look west."), (["Ohio", "Utah"], 0, "")),
        ["B", "B"],
        {"accuracy": 50},
    ),
    "chartqa": (
        f"{E}/ChartQA/data/test-00000-of-00001.parquet",
        table("type answer", ("human_test", "100")) * 4,
        ["104", "106", "96", "100"],
        {"relaxed": 75},
    ),
    "docvqa": (
        f"{E}/DocVQA/DocVQA/validation-00000-of-00001.parquet",
        table("questionId answers", ("7", ["Acme"]), ("8", ["1987", "in 1987"]), docId=1, data_split="val"),
        ["acne", "1987"],
        {"anls": 87.5},
    ),
    "textvqa": (
        f"{E}/textvqa/data/validation-00000-of-00001.parquet",
        table("question_id image_id answers", (7, "a", ["stop"] * 2 + ["go"] * 8), (8, "b", ["2"] * 10)),
        ["Stop", "two"],
        {"accuracy": 80},
    ),
    "ocrbench": (
        "echo840/OCRBench/data/test-00000-of-00001.parquet",
        table(
            "dataset question_type answer",
            *[("IIIT5K", "words", ["CENTRE"]), ("HME100k", "sums", ["x ^ 2\n"]), ("HME100k", "sums", ["x ^ 2"])],
            ("docVQA", "pages", ["May", "Mai"]),
        ),
        ["It says Centre.", "$x^2$", "X^2", "ｍａｉ"],
        {"ocrbench": 75, "ocrbench-points": 3},
    ),
    "pope": (
        f"{E}/POPE/data/test-00000-of-00001.parquet",
        table("id question_id category answer", ("0", "1", "random", "yes"), ("1", "1", "popular", "no")),
        ["Yes", "Yes"],
        {"pope-f1": 200 / 3},
    ),
    "mme": (
        f"{E}/MME/data/test-00000-of-00001.parquet",
        table(
            "question_id image category answer",
            *[
                (f"{category}/{n}.png", n, category, answer)
                for n, category in enumerate(["color", "color", "code_reasoning"])
                for answer in ("Yes", "No")
            ],
        ),
        ["Yes", "No, it is not.", "Yes", "Yes", "Perhaps", "no"],
        {"mme": 175, "mme-perception": 125, "mme-cognition": 50},
    ),
    "gqa": (
        f"{E}/GQA/testdev_balanced_instructions/testdev-00000-of-00001.parquet",
        table("id imageId answer", ("01", "n1", "red"), ("02", "n2", "no"), image=None, fullAnswer="It is so."),
        ["Red.", "yes"],
        {"exact": 50},
    ),
    "realworldqa": (
        f"{E}/RealWorldQA/data/test-00000-of-00001.parquet",
        table("question answer", ("Where?\nA. Left\nB. Right\nPlease answer with a letter.", "B"), ("How many?", "3")),
        ["B", "4"],
        {"accuracy": 50},
    ),
}
CARD = "---\nconfigs:\n- config_name: val\n  data_files:\n  - split: val\n    path: mmstar.parquet\n---\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    photos = f"{E}/GQA/testdev_balanced_images/testdev-00000-of-00001.parquet", table("id", ("n2",), ("n1",))
    for name, rows, *_ in [*LAYOUTS.values(), photos]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows), root / name)
    (root / "Lin-Chen/MMStar/README.md").write_text(CARD)
    return root


@pytest.fixture(autouse=True)
def hub(files, tmp_path, monkeypatch):
    class Client:
        def list_repo_files(self, repository, repo_type):
            return [file.relative_to(files / repository).as_posix() for file in (files / repository).rglob("*.*")]

        def hf_hub_download(self, repository, name, repo_type):
            return str(files / repository / name)

    monkeypatch.setattr("huggingface_hub.HfApi", Client)
    monkeypatch.chdir(tmp_path)


class Listener(zoo.Predictor):
    name, chat = "listener", True

    def __init__(self, **members):
        vars(self).update(members, heard=set())

    def token_limit(self, examples):
        return 500

    def ask_many(self, examples, prompt=None, max_tokens=None):
        self.heard |= {(bool(each.choices), prompt, max_tokens) for each in examples}
        return [each.choices[0] if each.choices else "yes" for each in examples]


@pytest.mark.parametrize("name", [entry.name for entry in lookup.entries("benchmark") if entry.plugin == "builtin"])
def test_a_benchmark_is_read_by_name_and_scored_by_its_own_rule(name):
    _, _, replies, figures = LAYOUTS[name]
    data = zoo.read(name)
    assert all(each.photo.exists() and each.lettered == bool(each.choices) for each in data.with_rotations())
    report = zoo.score(replies, data)
    assert (report.data, report.headline) == (name, next(iter(figures)))
    assert {figure: report.metrics[figure] for figure in figures} == pytest.approx(figures)


@pytest.mark.parametrize("name", ["mme", "mathvista"])
def test_stored_predictions_keep_the_columns_that_their_metric_needs(name):
    _, _, replies, figures = LAYOUTS[name]
    zoo.score(replies, name, metrics=(), out="a")
    assert zoo.compare(["a", "a"])["evaluations"][0]["score"] == pytest.approx(figures[name])


def test_mmmus_choices_may_be_photos():
    row = {"id": "a", "question": "Like <image 1>?", "options": "['<image 2>', '<image 3>']", "answer": "B"}
    [asked] = data = zoo.read([row | {f"image_{n}": photo(n) if n < 4 else None for n in range(1, 8)}], format="mmmu")
    assert (len(asked.photos), zoo.score(["B"], data).metrics["mmmu"]) == (3, 100)


def test_questions_are_worded_as_their_benchmarks_word_them():
    assert zoo.read("mathvista")[0].question == (
        "Q0? (Unit: cm)\nAnswer the question using a single floating-point number with one decimal place."
    )
    first = zoo.read("mmbench")[0]
    assert (first.question, first.choices) == ("Which?", ("cat", "dog"))
    assert zoo.read("gqa")[0].photo.source == photo(1)["bytes"]
    [asked] = zoo.read([{"image": "a.jpg", "question": "Red? Please answer yes or no.", "category": "c"}], format="mme")
    assert asked.question == "Red?"


@pytest.mark.parametrize(
    ("members", "options", "open_prompt", "choice_prompt", "limit"),
    [
        ({}, {}, SHORT, None, 128),
        ({}, {"prompt": "{question}!", "max_tokens": 7}, "{question}!", "{question}!", 7),
        ({"prompt": "Q: {question}"}, {}, "Q: {question}", "Q: {question}", 128),
        ({"chat": False}, {}, None, None, 128),
        ({"thinks": True}, {}, SHORT, None, 500),
        ({"token_limit": lambda examples: None}, {}, SHORT, None, 128),
    ],
)
def test_a_benchmarks_prompt_and_length_are_defaults(members, options, open_prompt, choice_prompt, limit):
    report = zoo.evaluate(model := Listener(**members), "mmmu", **options)
    assert model.heard == {(False, open_prompt, limit), (True, choice_prompt, limit)}
    assert report.prompt == open_prompt


def test_a_predictor_without_options_is_still_asked():
    model = SimpleNamespace(name="plain", ask_many=lambda examples: ["yes"] * len(examples))
    assert zoo.evaluate(model, "pope").metrics["pope-recall"] == 100


def test_stored_answers_are_kept_only_under_the_same_prompt():
    zoo.evaluate(Listener(), "mmmu", out="a", metrics=())
    zoo.evaluate(again := Listener(), "mmmu", out="a", metrics=())
    assert not again.heard
    with pytest.raises(zoo.ZooError, match="another evaluation"):  # since this one goes around the choices too
        zoo.evaluate(Listener(), "mmmu", out="a", metrics=(), prompt=SHORT)


def test_a_copy_has_a_benchmarks_rules_only_when_it_is_asked_to(files, cli):
    copy = files / LAYOUTS["docvqa"][0]
    assert (zoo.read(copy).prompt, zoo.read(copy, format="docvqa").prompt) == (None, None)
    ruled = zoo.read(f"docvqa={copy}")[:1]
    assert (ruled.prompt, ruled.max_tokens, ruled.metric) == (SHORT, 32, "anls")
    results, data = CASES / "ocrbench/results.json", CASES / "ocrbench/bench.json"
    for naming in (["--data", f"ocrbench={data}"], ["--data", data, "--format", "ocrbench"]):
        status, out, err = cli("score", results, *naming, "--json")
        assert (status, json.loads(out)["metrics"]["ocrbench-points"]) == (0, 2), err


def test_mmes_own_text_file_is_one_category():
    data = zoo.read(CASES / "mme-pairs/color.txt", format="mme")
    report = zoo.score(["yes", "no", "yes", "yes", "no", "no"], data)
    assert report.metrics["mme"] == report.by_type["color"]["mme"] == pytest.approx(100 * (4 / 6 + 1 / 3))
    assert any("1 questions lack" in note for note in zoo.score(["yes", "no", "yes"], data[:3]).notes)


def own_file(path):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("image,q,answer\na.jpg,What?,cat\nb.jpg,Who?,dog\n")


def test_a_file_goes_before_a_benchmark_of_its_name():
    own_file("pope")
    assert zoo.read("pope", columns="question=q").metric == "accuracy"
    assert zoo.read("builtin:pope").metric == benchmarks_of(["general"])["pope"]().metric == "pope"
    with pytest.raises(zoo.ZooError, match="Did you mean the benchmark mmstar"):
        zoo.read("mmstra")
    with pytest.raises(zoo.ZooError, match="documents is a suite"):
        zoo.read("documents")


def test_columns_have_short_unique_labels_and_read_nothing_yet():
    items = ["docvqa", "a/val.csv", "b/val.csv", "x.csv", "x.json", "t-*.parquet", "book.xlsx:test", "ada/toy:val"]
    assert list(benchmarks_of([*items, "mme=copy", [{"question": "q"}]], "documents")) == [
        *("docvqa", "a-val", "b-val", "x.csv", "x.json", "t", "book-test", "toy-val", "mme", "data"),
        *("chartqa", "textvqa", "ocrbench", "ai2d"),
    ]


def test_a_suites_file_sets_each_benchmarks_rules(monkeypatch, files):
    own_file("paper/val.csv")
    Path("paper/suite.yaml").write_text(
        "- {name: Mine, data: val.csv, prompt: '{question} Why?', max_tokens: 9, metric: anls, limit: 1}\n"
        "- {name: pope, max_tokens: 4}\n"
        "- {name: copy, data: docvqa=val.csv}\n"
        f"- {{data: '{E}/ChartQA:test', columns: id=}}"
    )
    readers = pickle.loads(pickle.dumps(benchmarks_of([], "paper/suite.yaml", columns="question=q", images=None)))
    monkeypatch.chdir(files.parent)
    found = {name: (len(data := read()), data.prompt, data.max_tokens, data.metric) for name, read in readers.items()}
    assert found == {
        "Mine": (1, "{question} Why?", 9, "anls"),
        "pope": (2, SHORT, 4, "pope"),
        "copy": (2, SHORT, 32, "anls"),
        "ChartQA-test": (1, None, None, "accuracy"),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: b", "must be a list"),
        ("- [", "as YAML"),
        ("- {name: mine}", "'data' is required"),
        ("- {name: pope, promt: x}", "no option 'promt'"),
        ("- {name: pope, prompt: Be brief}", "has {question} once"),
        ("- {name: pope, metric: anl}", "no metric called 'anl'"),
        ("- {name: pope, limit: 0}", "limit=0"),
        ("- {name: pope}\n- {name: POPE, data: a.csv}", "Entry 2 .* used twice"),
        ("- {name: ai2d, prompt: '{question}!'}", "for open questions"),
    ],
)
def test_a_faulty_suite_is_refused(text, message):
    Path("suite.yaml").write_text(text)
    with pytest.raises(zoo.ZooError, match=message):
        [read() for read in benchmarks_of([], "suite.yaml").values()]


def test_a_plugin_adds_benchmarks_and_suites(monkeypatch, cli):
    registry = zoo.Registry("local")
    registry.add("benchmark", "charts", data=f"{E}/ChartQA:test", metric="strict", summary="Mine")
    registry.add("suite", "both", benchmarks=["charts", "pope"])
    monkeypatch.setattr(lookup.LOCAL, "entries", registry._entries)
    assert [read().metric for read in benchmarks_of(["both"]).values()] == ["strict", "pope"]
    assert "charts" in cli("list", "benchmarks")[1]
    with pytest.raises(zoo.ZooError, match="needs 'data'"):
        registry.add("benchmark", "empty")
