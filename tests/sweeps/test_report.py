"""Reports on sweeps whose results are made up, so that every figure can be worked out by hand."""

import csv
import html
import json

import numpy as np
import pytest

import zoo
from zoo.sweeps.folder import SweepFolder
from zoo.sweeps.grid import plan

PHOTOS = 50
HOSTILE = "=1+1 <script>&_50% | [x]"
POINTS = {"none": -10, "resnet18": 0, "vit": 6, "coattn": 0, "mcb": 0, "stacked": 90}


@pytest.fixture
def folder(tmp_path):
    """vit gains 6 points and mcb nothing. stacked failed but for one model, which has nothing to match it."""
    trials = plan(
        ["{resnet18,vit}+gru+{coattn,mcb}+genhead", "resnet18+{gru,lstm}+stacked+genhead"],
        **{"settings": {}, "grid": {}, "seeds": [0, 1], "exclude": [], "blind": True},
    )
    folder = SweepFolder(tmp_path / "sweep")
    folder.enrol({"tiny": False, "validation data": "100 questions (x)", "test data": None}, trials, retry=False)
    chance = np.random.default_rng(1)
    for trial in folder.trials():
        if trial.parts["fusion"] == "stacked" and (trial.parts["text"] == "gru" or trial.blind):
            folder.write(trial.becomes("failed", HOSTILE))
            continue
        noise = chance.normal(0, 5, 2 * PHOTOS)
        mean = 40 + trial.seed + POINTS[trial.parts["image"]] + POINTS[trial.parts["fusion"]] / 10
        folder.write_scores(trial.id, {"accuracy": mean + noise - noise.mean()}, np.arange(2 * PHOTOS) // 2)
        found = {"metrics": {"accuracy": mean}, "by_type": {HOSTILE: {"accuracy": mean}}, "seconds": 30.0}
        folder.write(trial.becomes("done", parameters=2_500_000, trainable=9, ranked_on=folder.ranked_on(), **found))
    return folder.path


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
    assert effects["vit", "resnet18"]["sentence"].startswith("vit scores 6.0 points above resnet18 (95% interval +5.")
    assert "no detectable difference" in effects["mcb", "coattn"]["sentence"]


def test_every_export_traces_to_the_runs_and_keeps_text_as_text(folder, tmp_path, cli):
    status, out, _ = cli("report", folder, "--out", tmp_path / "paper")
    assert status == 0 and "49.50 ± 0.71" in out and HOSTILE in out
    files = {path.suffix: path.read_text(encoding="utf-8-sig") for path in (tmp_path / "paper").iterdir()}
    run = zoo.Table.read(folder).leaderboard[0]["runs"][0]
    assert all(run in text for text in files.values()) and set(files) == {".csv", ".md", ".tex", ".html"}
    best = next(csv.DictReader(files[".csv"].splitlines()))
    assert best[f"'{HOSTILE}"] == "49.5" and (tmp_path / "paper" / best["runs"].split()[0]).is_dir()
    assert html.escape(HOSTILE) in files[".html"] and "<script" not in files[".html"]
    assert files[".html"].count("<img") == 3
    assert r"=1+1 \<script\>\&\_50% \| \[x\]" in files[".md"]
    assert r"\textless{}script\textgreater{}\&\_50\% \textbar{} {[}x]" in files[".tex"]


def test_reporting_imports_no_torch(folder, site):
    trials = json.loads(site.zoo_without_torch("report", folder, "--json"))["trials"]
    assert {trial["status"] for trial in trials} == {"done", "failed"}


def test_mistakes_are_one_message(folder, tmp_path, cli):
    (tmp_path / "report.html").write_text("an evaluation's")
    assert "holds no sweep" in cli("report", tmp_path)[2]
    assert "cannot be ranked by 'bleu'" in cli("report", folder, "--metric", "bleu")[2]
    assert "would be lost" in cli("report", folder, "--out", tmp_path)[2]
