"""What a release leaves behind, finished or not. Run this file with that release's own code, to fill a new folder."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch
from PIL import Image
from stored.surface import colours

import zoo
from zoo.catalog import lookup
from zoo.fitting.costs import Cost

SEEING, BLIND = "vit+gru(dim=8,embedding=8)+coattn(dim=8)+classifier(hidden=8)", "none+embed+none+classifier(hidden=8)"
PATTERN = "none+{embed,gru(dim=8,embedding=8)}+none+classifier(hidden=8)"
OPTIONS = {"tiny": True, "device": "cpu", "lr": 0.03, "batch_size": 8, "epochs": 4}
MODELS = {"smolvlm": "smolvlm", "regions": "vit+lm(regions=true)+none+genhead(tied=true)"}
QUESTIONS = ["What colour?", "What do you see here?"]
POPE = [{"question_id": n, "image": f"{n}.jpg", "text": "q", "label": ["no", "yes"][n % 2]} for n in range(12)]


def typed():
    """Questions with answer types of their own."""
    rows = [{"image": e.photo, "question": e.question, "answer": e.answer} for e in colours()]
    return zoo.read([row | {"answer_type": "long" if " " in row["answer"] else "short"} for row in rows])


def fit(out, **options):
    """Race two small recipes, at fixed costs."""
    builtin, registry = lookup.installed()[0], zoo.Registry(lookup.LOCAL.name)
    for rank, name in enumerate([BLIND, BLIND.replace("embed", "gru(dim=8,embedding=8)")]):
        registry.add("recipe", f"r{rank}", fit=rank, model=name, training={"epochs": 4, "lr": 0.03, "batch_size": 8})
    with (
        patch.object(
            builtin, "entries", {k: each.model_copy(update={"fit": None}) for k, each in builtin.entries.items()}
        ),
        patch.object(lookup.LOCAL, "entries", registry._entries),
        patch("zoo.fitting.race.estimate", lambda *_: Cost(once=0, start=0, epoch=0.1, epochs=4)),
    ):
        return zoo.fit(colours(), out=out, tiny=True, device="cpu", **options)


def stopped(work, after):
    steps, real = iter(range(after)), torch.optim.AdamW.step

    def step(*arguments):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    with patch.object(torch.optim.AdamW, "step", step), suppress(KeyboardInterrupt):
        work()


def command(*words):
    from zoo.cli.main import main

    with patch("sys.argv", ["zoo", *words]), suppress(SystemExit):
        main()


def leave(scratch):
    from zoo.sweeps.work import perform

    class Inline:
        def __init__(self, job, *_):
            self.job, self.close = job, lambda: None

        def map(self, tasks):
            return [task for task in tasks if perform(self.job, task, "cpu", quiet=False)]

    run = zoo.train(SEEING, colours(), out=scratch / "run", **OPTIONS)
    stopped(lambda: zoo.train(SEEING, colours(), out="run", checkpoint_minutes=0, **OPTIONS), 7)
    with patch("zoo.sweeps.engines.LocalEngine", Inline):
        table = zoo.sweep(PATTERN, typed(), out=scratch / "sweep", **OPTIONS)
        stopped(lambda: zoo.sweep(PATTERN, typed(), out="sweep", checkpoint_minutes=0, **OPTIONS), 19)
    stopped(lambda: fit("fit"), 16)
    expected = {
        "run": [epoch["loss"] for epoch in run.history],
        "sweep": {row["name"]: [row["mean"], row["by_type"]] for row in table.leaderboard},
        "fit": [epoch["loss"] for epoch in fit(scratch / "fit").history],
    }
    Path("photos").mkdir()
    for colour in ("red", "blue"):
        Image.new("RGB", (16, 16), colour).save(f"photos/{colour}.png")
    command("ask", "run/best", "photos", QUESTIONS[0], "--out", "answers.csv")
    for name, right in (("pope-a", 7), ("pope-b", 10)):
        said = [row["label"] if row["question_id"] < right else "yes" for row in POPE]
        expected[name] = zoo.score(said, POPE, metrics=(), out=name).metrics["pope-f1"]
    for folder, name in MODELS.items():
        torch.manual_seed(0)
        zoo.build(name, tiny=True, device="cpu").save(folder)
    for folder in ("run/best", *MODELS):
        answers = zoo.load(folder).ask("photos/red.png", QUESTIONS, max_tokens=3)
        expected[folder] = [[each.text, each.confidence, each.calibrated] for each in answers]
    Path("expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    leave(Path(sys.argv[2]))
