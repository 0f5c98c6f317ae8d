import csv
import json
import re
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from faults import COLOURS, write_task
from PIL import Image
from scipy import stats

import zoo
from zoo.sweeps import filling
from zoo.sweeps.inline_engine import InlineEngine

pytestmark = [pytest.mark.filterwarnings("ignore::zoo.ZooWarning"), pytest.mark.usefixtures("inline", "no_plots")]
HOSTILE = "=1+1 <b>&_50% | [x] **y**"
NAME = "resnet18+gru+product+classifier"


class Looker:
    """Names the colour of those photos whose number is below `sees`. It keeps what it was asked."""

    def __init__(self, name, sees=99, stops_at=None, error=RuntimeError):
        self.name, self.sees, self.stops_at, self.error, self.asked = name, sees, stops_at, error, []

    def identity(self):
        return {"sees": self.sees}

    def ask_many(self, examples):
        if len(self.asked) == self.stops_at:
            self.stops_at = None
            raise self.error("a <deliberate> crash")
        self.asked += examples
        return [self.answer(each) for each in examples]

    def answer(self, example):
        number = example.photo.image().getpixel((0, 0))[0] if example.photo else 99
        colour = COLOURS[number % 4] if number < self.sees else "grey"
        return colour if "colour" in example.question else f"a {colour} square"


@pytest.fixture
def files(tmp_path):
    """Photos of noise, so that none is a near-copy of another."""
    made = [write_task(tmp_path, photos=count, name=f"{name}.csv") for name, count in (("a", 30), ("b", 8))]
    for seed, path in enumerate(sorted(tmp_path.glob("*.png"))):
        pixels = np.random.default_rng(seed).integers(0, 255, (16, 16, 3), np.uint8)
        pixels[0, 0, 0] = int(path.stem[2:])
        Image.fromarray(pixels).save(path)
    return made


def scores(table):
    return {(each["label"], each["benchmark"]): each["score"] for each in table.results if not each["blind"]}


def test_cells_are_evaluations_and_differences_are_students_over_photos(files, tmp_path):
    out, models = tmp_path / "t", [Looker("weak", 4), Looker(HOSTILE, 26), Looker("fair", 5)]
    table = zoo.benchmark(models, files, out=out, baseline="weak")
    for cell, (model, file) in zip(table.results, [(m, f) for m in models for f in files], strict=True):
        report = zoo.evaluate(model, file)
        assert (cell["score"], cell["interval"]) == (report.metrics["accuracy"], report.intervals["accuracy"])
    weak, _, strong, *_ = table.results
    students = stats.ttest_1samp([100.0] * 22 + [0] * 8, 0)
    assert strong["difference_interval"] == pytest.approx(tuple(students.confidence_interval()))
    assert strong["corrected_p"] == pytest.approx(4 * students.pvalue)
    paired = zoo.compare([out / weak["folder"], out / strong["folder"]])["differences"][0]
    assert strong["difference"] == pytest.approx(paired["difference"])
    assert [each["significant"] for each in table.results] == [None, None, True, False, False, False]

    texts = {kind: (out / f"leaderboard.{kind}").read_text("utf-8-sig") for kind in ("md", "tex", "csv")}
    assert (
        r"| =1+1 \<b\>\&\_50% \| \[x\] \*\*y\*\* | **86.7 ± " in texts["md"]
        and "+73.3† \\[+56.5, +90.1\\]" in texts["md"]
    )
    assert texts["tex"].count(r"\textbf") == 2 and r"+73.3$^\dagger$" in texts["tex"] and texts["tex"].isascii()
    assert all("this table" in text and "4 comparisons" in text for text in (texts["md"], texts["tex"], str(table)))
    log = str(table).replace(HOSTILE, "")
    assert "**" not in log and "bold" not in log and re.findall(r"(\S+) ± \S+ \(best\)", log) == ["86.7", "100.0"]
    assert list(csv.DictReader(texts["csv"].splitlines()))[2]["model"] == f"'{HOSTILE}"
    assert table.to_pandas()["score"].tolist() == [each["score"] for each in table.results]
    page = (out / "report.html").read_text("utf-8")
    links = [out / unquote(link) for link in re.findall('href="(.*?)"', page)]
    assert links == [out / each["folder"] / "report.html" for each in table.results] and links[0].is_file()
    assert "&lt;b&gt;" in page and HOSTILE not in page


def test_only_what_is_new_or_changed_is_asked_and_nothing_stale_is_shown(files, tmp_path):
    def run(*models, **options):
        table = zoo.benchmark(list(models), files, out=tmp_path / "t", batch_size=4, **options)
        return [len(model.asked) for model in models], table

    with pytest.raises(KeyboardInterrupt):
        run(Looker("one", stops_at=20, error=KeyboardInterrupt))
    assert [each["status"] for each in zoo.BenchmarkTable.read(tmp_path / "t").results] == ["waiting"] * 2
    assert run(Looker("one"))[0] == [76 - 20]
    assert run(Looker("one"), Looker("two"))[0] == [0, 76]
    files[1].write_text(files[1].read_text().replace("colour?,red", "colour?,pink"))
    asked, table = run(Looker("one"), Looker("two", sees=15))
    assert asked == [16, 76] and list(scores(table).values()) == [100, 87.5, 50, 87.5]
    asked, table = run(Looker("one"), limit=20)
    assert asked == [20] and "a (accuracy, the first 20 of 60 questions)" in str(table)


def test_a_failed_cell_keeps_its_cause_stops_no_other_and_is_tried_again(files, tmp_path):
    models, given = [Looker("shaky", stops_at=0), "no/such/folder", Looker("sound")], [*files, tmp_path / "c.csv"]
    table = zoo.benchmark(models, given, out=tmp_path / "t", baseline="shaky")
    assert list(scores(table).values()) == [None, 100, None, None, None, None, 100, 100, None]
    assert "RuntimeError: a <deliberate> crash" in str(table) and "is no folder" in table.failed[2]["reason"]
    assert "These failed: shaky on a; " in (tmp_path / "t" / "leaderboard.tex").read_text()
    write_task(tmp_path, photos=4, name="c.csv")
    assert {each["model"] for each in zoo.benchmark(models, given, out=tmp_path / "t").failed} == {"no/such/folder"}


def test_a_cell_that_ends_its_process_fails_alone(files, tmp_path, monkeypatch):
    def dying(engine, tasks):
        for task in tasks:
            try:
                engine.work.perform(task, "cpu", quiet=False)
            except KeyboardInterrupt:
                engine.work.give_up(task, "It died.")
            yield task

    monkeypatch.setattr(InlineEngine, "map", dying)
    table = zoo.benchmark(Looker("one", stops_at=0, error=KeyboardInterrupt), files, out=tmp_path / "t")
    assert [(each["score"], each["reason"]) for each in table.results] == [(None, "It died."), (100, None)]


def test_blind_models_get_no_photo_or_a_blank_one_and_words_for_markers(files, tmp_path):
    class Needy(Looker):
        def check_question(self, example):
            if len(example.photos) != 1:
                raise zoo.ZooError("It takes one photo.")

    class Chooser(Looker):
        def answer(self, example):
            return zoo.Answer(text=example.choices[0])

    rows = [replace(each, question=f"<image 1> {each.question}") for each in zoo.read(files[0])]
    models = [Looker("free"), Needy("needy", sees=30)]
    table = zoo.benchmark(models, {"marked": zoo.Dataset(rows)}, out=tmp_path / "t", blind=True)
    free, needy = (model.asked[-1] for model in models)
    assert (free.photos, free.question) == ((), "image 1 What do you see here?")
    assert needy.question == free.question and len(needy.photo.image().getcolors()) == 1
    assert [(each["score"], each["blind"]) for each in table.results] == [(100, False)] * 2 + [(0, True)] * 2
    assert table.results[2]["interval"][1] < 15  # which takes 30 clusters, and not one for each question's text
    assert [(each["points"], each["significant"]) for each in table.effects] == [(100, True)] * 2
    assert "no photo: free. In their blind rows, these models got one grey photo: needy." in str(table)
    rows = [replace(each, choices=("<image 1>", "neither"), answers=("<image 1>",)) for each in rows[:4]]
    assert zoo.benchmark(Chooser("c"), [rows], out=tmp_path / "t", blind=True).results[1]["score"] == 100


def test_the_caption_keeps_a_metrics_options(files, tmp_path):
    (suite := tmp_path / "suite.yaml").write_text(f"- name: mine\n  data: {files[1]}\n  metric: anls(threshold=0.3)")
    table = zoo.benchmark(Looker("one"), suite=suite, out=tmp_path / "t")
    assert "mine (anls(threshold=0.3), 16 questions)" in " ".join(str(table).split())


def test_the_command_loads_a_model_once_and_again_only_if_it_has_changed(files, tmp_path, monkeypatch, cli):
    def save(seed):
        zoo.train(NAME, files[1], out=tmp_path / f"run{seed}", tiny=True, epochs=1, seed=seed).model.save(saved)

    saved, loads, load = tmp_path / "saved", [], filling.load
    monkeypatch.setattr(filling, "load", lambda source, **options: loads.append(source) or load(source, **options))
    command = "benchmark", f"Ours (v2)={saved}", "--data", files[1], "--out", tmp_path / "t", "--blind", "--json"
    save(0)
    status, out, _ = cli(*command)
    first = json.loads(out)
    assert status == 0 and first["results"][0]["score"] == zoo.evaluate(saved, files[1]).metrics["accuracy"]
    assert first["results"][0].items() > {"model": str(saved), "benchmark": "b", "metric": "accuracy"}.items()
    assert all(each in " ".join(first["notes"]) for each in ("tiny forms", "photo: Ours (v2)", "training data too"))
    assert json.loads(cli(*command)[1]) == first == json.loads(cli("report", tmp_path / "t", "--json")[1])
    assert len(loads) == 1
    save(1)
    status, out, _ = cli(*command, "missing")
    assert status == 1 and loads.count(str(saved)) == 2
    assert json.loads(out)["results"][0]["folder"] != first["results"][0]["folder"]


def test_scores_come_from_the_stored_predictions_and_unanswered_replies_are_counted(files, tmp_path):
    folder = tmp_path / "t" / zoo.benchmark(Looker("one"), files[1], out=tmp_path / "t").results[0]["folder"]
    rows = folder / "predictions.jsonl"
    rows.write_text(rows.read_text().replace('"prediction": "red"', '"prediction": ""'))
    record = json.loads((folder / "report.json").read_text())
    (folder / "report.json").write_text(json.dumps(record | {"unanswered": 2}))
    table = zoo.BenchmarkTable.read(tmp_path / "t")
    assert table.results[0]["score"] == 87.5 and "count as wrong: 2 for one on b." in str(table)
    assert zoo.BenchmarkTable.read(tmp_path / "t", metric="anls").results[0]["metric"] == "anls"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": []}, "no model"),
        ({"models": [Looker("a"), Looker("a")]}, "Two of the models"),
        ({"models": [3]}, "A predictor has"),
        ({"files": []}, "no benchmark"),
        ({"files": ["absent.csv"]}, "absent.csv"),
        ({"baseline": "on"}, "Did you mean 'one'"),
        ({"limit": 0}, "limit must be"),
        ({"prompt": "Answer."}, "question"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(change, message, task, tmp_path):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.benchmark(**{"models": [Looker("one")], "files": [task], "out": tmp_path / "t"} | change)
    assert not (tmp_path / "t").exists()
