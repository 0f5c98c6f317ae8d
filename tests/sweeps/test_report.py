"""Reports on sweeps whose results are made up, so that every figure can be worked out by hand."""

import base64
import csv
import html
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from faults import write_task
from matplotlib.figure import Figure
from rich.console import Console

import zoo
from zoo.evaluation.measuring import metrics_named
from zoo.files import write_record
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.grid import plan
from zoo.sweeps.labels import short_labels

HOSTILE = '=1+1 <script>&_50% | [x] a--b "q"'
POINTS = {"none": -10, "resnet18": 0, "vit": 6, "coattn": 0, "mcb": 0, "stacked": 90}


def made_up(path, patterns, score, blind=False):
    """A sweep in which each trial has the accuracy `score(trial)`, or failed where that is None."""
    trials = plan(patterns, settings={}, grid={}, seeds=[0, 1], exclude=[], blind=blind)
    folder = SweepFolder(path)
    fields = {"test data": None, "labels": None, "metric": "accuracy"}
    folder.enrol({"tiny": False, "validation data": "100 questions (x)"}, trials, retry=False, **fields)
    for trial in folder.trials():
        if (mean := score(trial)) is None:
            folder.write(trial.becomes("failed", HOSTILE))
            continue
        same = {"question": "q", "references": ["yes"], "answer_type": HOSTILE}
        said = ["yes" if place < 2 * mean else "no" for place in range(200)]
        rows = ({"id": n, "photo_number": n // 2, "prediction": text, **same} for n, text in enumerate(said))
        write_record(
            folder.evaluation(trial.id) / "report.json", {"kind": "evaluation", "complete": True, "count": 200}
        )
        (folder.evaluation(trial.id) / "predictions.jsonl").write_text("\n".join(map(json.dumps, rows)))
        folder.write(trial.becomes("done", parameters=2_500_000, trainable=9, seconds=30.0, **folder.ranked()))
    return folder.path


@pytest.fixture
def folder(tmp_path):
    """vit gains 6 points and mcb nothing. stacked failed but for one model, which has nothing to match it."""

    def score(trial):
        if trial.parts["fusion"] == "stacked" and (trial.parts["text"] == "gru" or trial.blind):
            return None
        return 40 + trial.seed + POINTS[trial.parts["image"]] + POINTS[trial.parts["fusion"]] / 10

    patterns = ["{resnet18,vit}+gru+{coattn,mcb}+genhead", "resnet18+{gru,lstm}+stacked+genhead"]
    return made_up(tmp_path / "sweep", patterns, score, blind=True)


def plotted(folder):
    """The texts in each plot of the sweep's page, by the plot's first word."""
    zoo.Table.read(folder).export(folder)
    images = re.findall(r'<img alt="(\w+)[^"]*" src="[^,]*,([^"]*)"', (folder / "report.html").read_text("utf-8"))
    pictures = {title: ElementTree.fromstring(base64.b64decode(source)) for title, source in images}
    return {title: [each.text for each in svg.iterfind(".//{*}text")] for title, svg in pictures.items()}


def test_the_leaderboard_has_means_and_spreads_and_no_failed_trial(folder):
    rows = zoo.Table.read(folder).leaderboard
    assert [row["mean"] for row in rows] == [49.5, 46.5, 46.5, 40.5, 40.5, 30.5, 30.5]
    assert [row["spread"] for row in rows] == pytest.approx([0.5**0.5] * 7)
    assert all((folder / run).is_dir() for row in rows for run in row["runs"])


def test_effects_come_from_matched_trials_alone(folder):
    effects = {(each["level"], each["against"]): each for each in zoo.Table.read(folder).effects}
    assert {pair: (round(each["points"], 6), each["pairs"], each["detected"]) for pair, each in effects.items()} == {
        ("resnet18", "none"): (10, 2, True),
        ("vit", "none"): (16, 2, True),
        ("vit", "resnet18"): (6, 2, True),
        ("mcb", "coattn"): (0, 2, False),
    }
    assert effects["vit", "resnet18"]["sentence"].startswith("vit scores 6.0 points above resnet18 (95% interval +")
    assert "no detectable difference" in effects["mcb", "coattn"]["sentence"]


def test_a_papers_table_has_factors_a_bold_best_and_corrected_differences(folder, tmp_path, cli):
    assert cli("report", folder, "--baseline", "resnet18+coattn", "--out", tmp_path / "paper")[0] == 0
    head, _, best, *rest = (tmp_path / "paper" / "leaderboard.md").read_text("utf-8").splitlines()
    assert head.startswith("| image | text | fusion | accuracy | seeds |")
    assert best.startswith("| resnet18 | lstm | stacked | **49.50 ± 0.71**<br>+9.00")
    text = "\n".join(rest)
    assert "**" not in text and "| resnet18 | gru | coattn | 40.50 ± 0.71<br>baseline |" in text
    assert "Every model has head genhead." in text and "6 of 20 trials failed, and are left out." in text
    assert "6 comparisons" in text and "4 comparisons" in (tmp_path / "paper" / "effects.tex").read_text()
    assert "| image | vit | none | +16.0† |" in text and "| fusion | mcb | coattn | +0.0 |" in text
    assert "fits 4 models" in cli("report", folder, "--baseline", "resnet18")[2]


@pytest.mark.parametrize(("baseline", "row"), [("coattn", "| vit | coattn |"), ("none coattn", "| none | coattn |")])
def test_a_baseline_is_the_blind_twin_only_if_it_says_so(tmp_path, cli, baseline, row, no_plots):
    folder = made_up(tmp_path / "a", ["{vit,none}+gru+{coattn,stacked}+genhead"], lambda trial: 50)
    assert cli("report", folder, "--baseline", baseline, "--out", tmp_path / "paper")[0] == 0
    lines = (tmp_path / "paper" / "leaderboard.md").read_text("utf-8").splitlines()
    assert [line.startswith(row) for line in lines if "<br>baseline" in line] == [True]
    assert all(words in " ".join(lines) for words in ("image is none is blind", "Blind models count only in"))


def test_options_and_settings_that_vary_get_columns_of_their_own(tmp_path):
    folder = made_up(tmp_path / "a", ["resnet18+gru+stacked(dim=32,glimpses={1,3})+genhead"], lambda trial: 50)
    assert str(table := zoo.Table.read(folder)).split()[:2] == ["glimpses", "accuracy"]
    assert "image resnet18, text gru, fusion stacked(dim=32), head genhead." in str(table)
    folder = made_up(tmp_path / "b", ["vlm(model=org/{a,b})"], lambda trial: 50)
    assert str(zoo.Table.read(folder)).split()[:2] == ["model", "accuracy"]


def test_recipes_that_differ_in_several_slots_are_compared_whole(tmp_path):
    folder = made_up(tmp_path, ["vlm(model=org/{a,b})", "saaa"], lambda trial: 50 + 3 * ("org/b" in trial.name))
    effects = zoo.Table.read(folder).effects
    assert [(each["factor"], round(each["points"], 6)) for each in effects] == [("recipe", n) for n in (3, 0, -3)]
    assert "org/b" in effects[0]["level"] and effects[1]["level"] == "saaa"


def test_every_export_traces_to_the_runs_and_keeps_text_as_text(folder, tmp_path, cli):
    status, out, _ = cli("report", folder, "--out", tmp_path / "paper")
    assert status == 0 and "49.50 ± 0.71" in out and HOSTILE in out
    files = {path.suffix: path.read_text(encoding="utf-8-sig") for path in (tmp_path / "paper").glob("[lr]*")}
    run = zoo.Table.read(folder).leaderboard[0]["runs"][0]
    assert all(run in text for text in files.values()) and set(files) == {".csv", ".md", ".tex", ".html"}
    best = next(csv.DictReader(files[".csv"].splitlines()))
    assert best[f"'{HOSTILE}"] == "49.5" and (tmp_path / "paper" / best["runs"].split()[0]).is_dir()
    assert html.escape(HOSTILE) in files[".html"] and "<script" not in files[".html"]
    assert files[".html"].count("<img") == 3
    assert r"=1+1 \<script\>\&\_50% \| \[x\]" in files[".md"]
    assert r"\textless{}script\textgreater{}\&\_50\% \textbar{} {[}x] a-{}-b \texttt{\char34}q" in files[".tex"]


def test_reporting_imports_no_torch(folder, site):
    trials = json.loads(site.zoo_without_torch("report", folder, "--json"))["trials"]
    assert {trial["status"] for trial in trials} == {"done", "failed"}


def test_mistakes_are_one_message(folder, tmp_path, cli):
    assert "holds no sweep" in cli("report", tmp_path)[2]
    assert "holds no sweep" in cli("report", "~nobody-here/sweep")[2]
    assert "Did you mean 'anls'" in cli("report", folder, "--metric", "anl")[2]


@pytest.mark.parametrize("name", ["leaderboard.csv", "leaderboard.md", "leaderboard.tex", "report.html"])
def test_an_export_never_replaces_a_file_of_the_users(folder, tmp_path, cli, name):
    (paper := tmp_path / "paper").mkdir()
    (paper / name).write_text("| model | accuracy |\n")
    status, _, err = cli("report", folder, "--out", paper)
    assert status == 2 and "would be lost" in err
    assert {path.name: path.read_text() for path in paper.iterdir()} == {name: "| model | accuracy |\n"}


def test_an_export_replaces_its_own_files_until_they_are_edited(tmp_path, monkeypatch, cli):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    first, second = (made_up(tmp_path / str(n), ["none+gru+none+genhead"], lambda _, n=n: n) for n in (11, 22))
    assert cli("report", "~/11", "--out=~/paper")[0] == 0
    zoo.Table.read(second).export("~/paper")
    table = tmp_path / "paper" / "leaderboard.tex"
    table.write_text(edited := table.read_text().replace("22.00", r"\textbf{22.00}"))
    with pytest.warns(zoo.ZooWarning, match="leaderboard.tex was edited"):
        zoo.Table.read(first).export("~/paper")
    assert table.read_text() == edited and "textbf" in edited and "11.00" in table.with_suffix(".md").read_text()


def test_the_heat_map_of_an_uneven_sweep_compares_like_with_like(tmp_path):
    def score(trial):
        image, text, fusion, _ = trial.parts.values()
        return 40 + 3 * (image == "vit") + 24 * (text == "lstm") - (fusion == "mcb")

    patterns = ["{resnet18,vit}+gru+{coattn,mcb,stacked}+genhead", "resnet18+gru+mcb+genhead"]
    patterns += ["{resnet18,vit,dinov2}+lstm+mcb+genhead"]
    cells = [text for text in plotted(made_up(tmp_path, patterns, score))["Mean"] if text[0].isdigit()]
    assert sorted(cells) == ["39.0", "40.0", "40.0", "42.0", "43.0", "43.0"]


def test_plots_label_what_differs_and_have_the_sentences_sign(tmp_path):
    pattern = "resnet18+{gru,lstm}+stacked(dim=32,glimpses={1,3,4})+genhead"
    folder = made_up(tmp_path, [pattern], lambda trial: 50 - 20 * ("glimpses=4" in trial.name))
    plots = plotted(folder)
    assert {"stacked(…glimpses=3)", "stacked(…glimpses=4)"} < set(plots["Mean"])
    sentence = zoo.Table.read(folder).effects[-1]["sentence"]
    assert sentence.startswith("stacked(dim=32,glimpses=3) scores 20.0 points above stacked(dim=32,glimpses=4)")
    assert "stacked(…glimpses=3) − stacked(…glimpses=4)" in " ".join(plots["Effects"])
    assert "20" in plots["Effects"] and "−20" not in plots["Effects"]


@pytest.mark.parametrize(
    "levels",
    [
        ["prompt={question} Answer the question with a single " + each for each in ("word.", "phrase.")],
        [f"vit(model=/a/long/way/down/{each}/checkpoint,size=224)" for each in ("first", "second")],
        ["prompt=" + "x" * 60 + each for each in "ab"],
        ["prompt={question} Answer it at once, briefly", "prompt={question} Answer it briefly, at once"],
    ],
)
def test_long_labels_stay_short_and_distinct(levels):
    labels = list(short_labels(levels).values())
    assert len(set(labels)) == 2 and max(map(len, labels)) <= 40


def test_a_level_that_is_the_default_is_named_everywhere(tmp_path):
    pattern = "resnet18+{gru,lstm}+stacked(glimpses={1,2,4})+genhead"
    folder = made_up(tmp_path, [pattern], lambda trial: 50 + 9 * (trial.parts["fusion"] == "stacked"))
    levels, table = {f"stacked(glimpses={count})" for count in (1, 2, 4)}, zoo.Table.read(folder)
    assert {e[side] for e in table.effects if e["factor"] == "fusion" for side in ("level", "against")} == levels
    assert levels < set(plotted(folder)["Mean"]) and set(table.to_pandas()["fusion"]) == levels
    assert str(table).splitlines()[2].split()[:3] == ["gru", "2", "59.00"]
    for name in ("gru+stacked(glimpses=2)", "resnet18+gru+stacked+genhead"):
        assert zoo.Table.read(folder, baseline=name).results[0]["difference"] is None


def test_where_lower_is_better_the_best_cell_is_darkest_and_leads_its_sentence(tmp_path, monkeypatch):
    folder = made_up(tmp_path, ["{resnet18,vit}+{gru,lstm}+mcb+genhead"], lambda t: 10 + 40 * ("vit" in t.name))
    monkeypatch.setattr(type(metrics_named("exact")["exact"]), "lower_is_better", True)
    drawn = []

    def plot(draw, **size):
        draw(axes := Figure().subplots())
        drawn.append(axes)

    monkeypatch.setattr("zoo.sweeps.page.plot", plot)
    (table := zoo.Table.read(folder, metric="exact")).export(folder)
    assert table.effects[0]["sentence"].startswith("resnet18 scores 40.0 points below vit, which is better (")
    _, heat, cost = drawn
    [image] = heat.images
    lightness = image.to_rgba(image.get_array())[..., :3].sum(-1).ravel()
    assert [text.get_text() for text in heat.texts] == ["10.0", "10.0", "50.0", "50.0"]
    assert lightness[0] < lightness[3] and heat.texts[0].get_color() == "white" and cost.yaxis_inverted()


def test_long_names_break_only_after_their_marks(tmp_path):
    parts = "{vit(model=organisation/checkpoint-large),resnet18}+gru+{stacked(dim=32,glimpses=4),coattn}+genhead"
    table, console = zoo.Table.read(made_up(tmp_path, [parts], lambda trial: 50)), Console(width=60)
    with console.capture() as captured:
        console.print(*table.blocks())
    assert max(map(len, captured.get().splitlines())) <= 60
    assert set(re.findall(r"[\w.=]+", captured.get())) == set(re.findall(r"[\w.=]+", str(table)))
    table.export(tmp_path / "paper")
    assert "vit(<wbr>model=organisation/<wbr>checkpoint-<wbr>large)" in (tmp_path / "paper/report.html").read_text(
        "utf-8"
    )


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
def test_a_sweep_names_its_data_and_links_each_seed_to_its_report(inline, no_plots, task, tmp_path):
    test = write_task(tmp_path, photos=4, name="exam.csv")
    zoo.sweep("none+embed+none+classifier", task, test=test, out=tmp_path / "s", seeds=2, tiny=True, epochs=1)
    page = (tmp_path / "s/report.html").read_text("utf-8")
    assert "The test data is 8 questions from exam.csv." in page
    assert re.search(rf"The training data is \d+ questions from {Path(task).name}\.", page)
    links = re.findall(r'href="([^"]*)">seed (\d)<', page)
    assert [seed for link, seed in links if link.endswith(f"seed{seed}/evaluation/report.html")] == ["0", "1"]
    assert all((tmp_path / "s" / link).is_file() for link, _ in links)


def test_a_fits_selection_opens_with_the_fits_report_and_advises_no_flag(tmp_path, cli, no_plots):
    patterns = ["{resnet18,vit}+gru+mcb+genhead"]
    folder = made_up(tmp_path / "selection", patterns, lambda trial: None if "vit" in trial.name else 50)
    assert all(flag in cli("report", folder)[1] for flag in ("--test", "--retry"))
    write_record(tmp_path / "fit.json", {"kind": "fit"})
    assert cli("report", folder)[1].startswith("The fit has not chosen a winner yet.")
    write_record(tmp_path / "fit.json", {"kind": "fit", "winner": {"candidate": "quick"}})
    assert cli("report", folder)[1].startswith("Winner: quick\n")
    (tmp_path / "fit.txt").write_text(text := "The winner is quick <1>.\n  It led by 3 points.")
    out = cli("report", folder, "--out", tmp_path / "paper")[1]
    page = (tmp_path / "paper/report.html").read_text("utf-8").partition("<main>")[2]
    assert out.startswith(text) and page.index("The winner is quick &lt;1&gt;.\n") < page.index("Leaderboard")
    assert not re.search(r"--[a-z]{2}", out + page)


def test_an_earlier_releases_unfinished_fit_is_reported_as_one(tmp_path):
    fit = shutil.copytree(Path(__file__).parents[1] / "stored/release-2/fit", tmp_path / "fit")
    assert str(zoo.Table.read(fit / "selection")).startswith("The fit has not chosen")
