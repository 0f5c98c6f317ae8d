"""What an earlier release stored must open in this one. Never regenerate these folders: add one for a new format."""

from pathlib import Path

from PIL import Image

import zoo

SWEEP = Path(__file__).with_name("format-1")


def test_a_sweep_of_format_1_opens_with_its_runs_and_models():
    table = zoo.Table.read(SWEEP)
    assert [row["mean"] for row in table.leaderboard] == [100, 0]
    assert [effect["points"] for effect in table.effects] == [100]
    model = zoo.load(SWEEP / table.leaderboard[0]["runs"][0])
    assert model.ask(Image.new("RGB", (16, 16), "blue"), "What do you see here?").text == "a blue square"


def test_its_trials_keep_their_ids_so_none_would_run_again(tmp_path):
    rows = [{"image": Image.new("RGB", (8, 8), each), "question": "What?", "answer": each} for each in ("red", "blue")]
    settings = {"epochs": 25, "lr": 0.03, "batch_size": 8, "patience": None}
    name = "vit+gru(dim=8,embedding=8)+coattn(dim=8)+genhead"
    planned = zoo.sweep(name, rows, out=tmp_path, tiny=True, blind=True, dry_run=True, **settings)
    assert [trial["id"] for trial in planned.trials] == [trial["id"] for trial in zoo.Table.read(SWEEP).trials]
