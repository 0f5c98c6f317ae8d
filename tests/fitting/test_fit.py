"""`zoo.fit` on tiny forms. Where time matters, the clock and the costs are the test's own."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from faults import write_task
from PIL import Image
from stored.surface import colours

import zoo
from zoo.catalog import lookup
from zoo.fitting.costs import Cost

DATA = colours(40)
QUICK = {"epochs": 6, "lr": 0.02, "batch_size": 16}
SEEING, BLIND = "resnet18(standardise=true)+embed+dotattn+classifier", "none+embed+none+classifier"


@pytest.fixture
def offer(monkeypatch):
    """Has a plugin offer these recipes, in place of the built-in candidates."""
    builtin = lookup.installed()[0]
    entries = {key: entry.model_copy(update={"fit": None}) for key, entry in builtin.entries.items()}
    monkeypatch.setattr(builtin, "entries", entries)

    def offer(**recipes):
        registry = zoo.Registry(lookup.LOCAL.name)
        for rank, (name, fields) in enumerate(recipes.items()):
            fields = fields if isinstance(fields, dict) else {"model": fields}
            registry.add("recipe", name, fit=rank, **{"training": QUICK, **fields})
        monkeypatch.setattr(lookup.LOCAL, "entries", registry._entries)

    return offer


@pytest.fixture
def costs(monkeypatch):
    """Seconds for an epoch of each recipe."""

    def set_costs(**seconds):
        def estimate(trial, *_):
            return Cost(once=0, start=0, epoch=seconds[trial.recipe], epochs=6)

        monkeypatch.setattr("zoo.fitting.race.estimate", estimate)

    return set_costs


def test_the_winner_is_refitted_as_an_ordinary_run_with_a_report(offer, tmp_path, cli):
    offer(guess=BLIND, broken="resnet18+gru+nosuch+classifier", look=SEEING)
    task, out = write_task(tmp_path, photos=40), tmp_path / "run"
    status, text, _ = cli("fit", task, "--out", out, "--tiny", "--json")
    found = json.loads(text)
    assert status == 0 and found["winner"]["candidate"] == "look" and found["refitted"]
    low, high = found["winner"]["interval"]
    assert low < found["winner"]["accuracy"] == found["metrics"]["accuracy"] == 100 == high
    assert found["blind_twin"]["name"].startswith("none+") and found["blind_twin"]["accuracy"] < 60
    assert [each["candidate"] for each in found["runners_up"]] == ["guess"]
    assert "no fusion called 'nosuch'" in found["left_out"][0]["reason"]

    assert zoo.load(out).ask(tmp_path / "task-2.png", "What colour?").text == "blue"
    assert json.loads((out / "best" / "seen.json").read_bytes())["questions"] == 80
    assert len(zoo.Table.read(out / "selection").leaderboard) == 3
    assert cli("fit", task, "--out", out, "--tiny")[1].startswith((out / "fit.txt").read_text())
    assert "minutes was 10.0 and is now 5.0" in cli("fit", task, "--out", out, "--tiny", "--minutes", 5)[2]


def test_what_does_not_fit_is_shortened_or_left_for_more_time(offer, costs, tmp_path):
    offer(huge=SEEING.replace("embed", "lstm"), long=SEEING, short=BLIND)
    costs(huge=1000, long=40, short=0.1)
    found = zoo.fit(DATA, out=tmp_path, tiny=True).selection
    # A trial, its twin and its refit on a quarter more rows: 3.25 × 40 s an epoch.
    trials = zoo.Table.read(tmp_path / "selection").trials
    assert [(each["recipe"], each["settings"]["epochs"]) for each in trials[:2]] == [("long", 4), ("short", 6)]
    more = [(each["candidate"], each["minutes"], each["cut_short"]) for each in found["with_more_time"]]
    assert more == [("long", 13, True), ("huge", 325, False)]


def test_with_too_little_time_it_says_how_much_is_needed_and_the_folder_stays_usable(offer, costs, tmp_path):
    offer(look=SEEING)
    costs(look=30)
    with pytest.raises(zoo.ZooError, match=r"No candidate could be trained in 1 minutes.\n.*look, needs about 1[01]"):
        zoo.fit(DATA, out=tmp_path, tiny=True, minutes=1)
    assert zoo.fit(DATA, out=tmp_path, tiny=True, minutes=2).best_epoch == 1


def test_a_trial_that_overruns_its_estimate_is_stopped(offer, costs, tmp_path, monkeypatch):
    offer(look=SEEING, slow=SEEING.replace("embed", "gru"))
    costs(look=1, slow=1)
    late, real = [], zoo.fitting.race.perform

    def perform(job, task, *arguments, **options):
        late.append("gru" in task.ids[0])
        return real(replace(job, deadline=job.deadline - 3600 * late[-1]), task, *arguments, **options)

    monkeypatch.setattr("zoo.fitting.race.perform", perform)
    found = zoo.fit(DATA, out=tmp_path, tiny=True).selection
    assert found["winner"]["candidate"] == "look" and "ran out of time at step 1 " in found["left_out"][0]["reason"]


@pytest.mark.parametrize("stop", [30, 90])  # in the second trial, and in the refit
def test_a_stopped_fit_goes_on_to_the_same_model(offer, costs, tmp_path, monkeypatch, stop):
    offer(guess=BLIND, look=SEEING)
    costs(guess=1, look=1)
    calm, steps, real = zoo.fit(DATA, out=tmp_path / "calm", tiny=True), [], torch.optim.AdamW.step

    def step(*arguments):
        steps.append(None)
        if len(steps) == stop:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(torch.optim.AdamW, "step", step)
    with pytest.raises(KeyboardInterrupt):
        zoo.fit(DATA, out=tmp_path / "stopped", tiny=True)
    resumed = zoo.fit(DATA, out=tmp_path / "stopped", tiny=True)
    torch.testing.assert_close(resumed.model.state_dict(), calm.model.state_dict(), rtol=0, atol=0)
    assert len(steps) < stop + 102 - 24  # of 102 steps in all, the first trial's 24 are not taken again


def test_given_validation_data_is_never_trained_on(offer, tmp_path):
    offer(look=SEEING)
    run = zoo.fit(DATA[:60], val=DATA[60:], out=tmp_path, tiny=True)
    assert not run.selection["refitted"] and run.selection["held_out"] == {"questions": 20, "photos": 10}
    report = zoo.evaluate(tmp_path, DATA[60:])
    assert report.metrics["accuracy"] == run.metrics["accuracy"] and not report.training["shared_photos"]


@pytest.mark.filterwarnings("ignore:.*is untrained")
def test_a_trained_recipe_competes_as_it_is_when_fine_tuning_would_not_fit(offer, costs, tmp_path):
    offer(ready={"model": "blip+blip+none+blip", "trained": True})
    costs(ready=10_000)
    run = zoo.fit(DATA, out=tmp_path, tiny=True)
    assert run.selection["winner"]["candidate"] == "ready as it is" and not run.history
    assert [each["candidate"] for each in run.selection["with_more_time"]] == ["ready"]


def test_every_built_in_candidate_can_be_measured(tmp_path):
    with pytest.raises(zoo.ZooError) as refusal:
        zoo.fit(DATA[:20], out=tmp_path, tiny=True, minutes=0.001)
    assert len(str(refusal.value).splitlines()) == 2  # and no line that gives a candidate's failure


def test_a_folder_with_other_files_or_another_run_is_refused(tmp_path):
    zoo.train(BLIND, DATA, out=tmp_path / "run", tiny=True, epochs=1)
    for out, message in ((tmp_path, "holds other files"), (tmp_path / "run", "holds a run, not a fit")):
        with pytest.raises(zoo.ZooError, match=message):
            zoo.fit(DATA, out=out, tiny=True)


def test_the_datas_own_metric_chooses_the_epochs_and_the_winner(offer, costs, tmp_path):
    offer(blind=BLIND, seeing=SEEING)
    costs(blind=0.1, seeing=0.1)
    run = zoo.fit(zoo.Dataset(zoo.read(DATA), metric="anls"), out=tmp_path, tiny=True)
    assert (run.selection["metric"], run.selection["winner"]["score"]) == ("anls", run.metrics["anls"])
    assert json.loads((tmp_path / "run.json").read_bytes())["result"]["chosen_by"] == "anls"
    assert zoo.Table.read(tmp_path / "selection").metric == "anls"


def probe(tower):
    return f"{tower}(grid=2,standardise=true)+minilm(frozen=true,standardise=true)+dotattn+classifier"


@pytest.fixture
def few_members(monkeypatch):
    monkeypatch.setattr("zoo.fitting.fitting.MOST_MEMBERS", 3)
    monkeypatch.setattr("zoo.fitting.fitting.remove_members", lambda selection: None)


def probabilities(model):
    with torch.no_grad():
        return model.head.scores(model.context(model.collate(DATA[:8]))).exp()


def test_its_time_goes_on_members_that_make_one_ordinary_model(offer, costs, few_members, tmp_path):
    offer(one=probe("siglip"), other=probe("dinov2"))
    costs(one=0.1, other=0.1)
    run = zoo.fit(colours(100), out=tmp_path / "fit", tiny=True)
    assert run.selection["members"] == {"one": 2, "other": 1} and run.model.seen.questions == 200
    members = [zoo.load(folder) for folder in (tmp_path / "fit" / "selection" / "members").iterdir()]
    mean = torch.stack(list(map(probabilities, members))).mean(0)
    torch.testing.assert_close(probabilities(run.model).log(), mean.log(), atol=0.05, rtol=0)
    assert not any(torch.allclose(probabilities(each).log(), mean.log(), atol=0.05) for each in members)
    text = (tmp_path / "fit" / "fit.txt").read_text()
    assert "It averages 3 members" in text and "more than 3 members gains next to nothing" in text
    assert zoo.build(run.model.name, tiny=True).name == run.model.name
    pytest.importorskip("onnxscript")
    checks = json.loads((run.model.export(tmp_path / "onnx", data=DATA[:8]) / "export.json").read_bytes())["checks"]
    assert checks["data"]["same_answers"] == 8


def noise(photos, answers):
    """Photos that say nothing of their answers."""
    chance = np.random.default_rng(0)
    pictures = [zoo.Photo(chance.integers(256, size=(16, 16, 3), dtype="B")) for _ in range(photos)]
    rows = [(each, q, str(chance.choice(answers))) for each in pictures for q in ("What is it?", "Where is it?")]
    return zoo.read([{"image": photo, "question": question, "answer": answer} for photo, question, answer in rows])


def test_the_first_line_says_whether_it_reads_new_photos(offer, costs, few_members, tmp_path):
    offer(one=probe("siglip"))
    costs(one=0.1)
    data = noise(125, ["a", "a", "a", "b"])
    run = zoo.fit(data[:200], val=data[200:], out=tmp_path, tiny=True)
    lines = (tmp_path / "fit.txt").read_text().splitlines()
    assert lines[0].startswith("Nothing shows that this model can read new photos: on 25 ")
    assert run.selection["members"] == {"one": 2, "the blind twin": 1}
    assert run.selection["prior"]["score"] == pytest.approx(2 * sum(each.answer == "a" for each in data[200:]))
    assert "The 50 validation questions were not trained on." in lines and run.model.seen.questions == 200


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
def test_named_runs_compete_as_they_are_on_photos_that_they_never_saw(tmp_path, cli):
    task = write_task(tmp_path, photos=40)
    data = zoo.read(task)
    zoo.train(SEEING, data[:60], val=data[60:], out=tmp_path / "mine", tiny=True, **QUICK)
    zoo.train(BLIND, data, val=data, out=tmp_path / "knows", tiny=True, epochs=1)
    tried = [word for name in ("knows", "mine") for word in ("--try", tmp_path / name)]
    found = json.loads(
        cli("fit", task, "--val", task, "--out", tmp_path / "a", "--metric", "anls", "--json", *tried)[1]
    )
    assert (found["metric"], found["winner"]["questions"], found["held_out"]["questions"]) == ("anls", 20, 80)
    assert "trained on all the held-out photos" in found["left_out"][0]["reason"]
    text = (tmp_path / "a" / "fit.txt").read_text()
    assert text.startswith("Too few held-out photos") and "Winner" not in text and "not learnt from any" in text
    for wrong, message in (("nosuch", "no recipe called"), (tmp_path / "nowhere", "neither a saved model")):
        assert message in cli("fit", task, "--out", tmp_path / "b", "--try", wrong)[2]


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
def test_a_slow_model_is_asked_about_as_many_photos_as_time_allows(tmp_path):
    found = zoo.fit(DATA, out=tmp_path, tiny=True, candidates=["vlm"], minutes=1e-4).selection
    assert found["winner"]["candidate"] == "vlm as it is" and 4 <= found["winner"]["questions"] <= 16


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
def test_a_models_labels_are_scored_by_question_and_called_agreement(offer, costs, few_members, tmp_path):
    offer(look=SEEING)
    costs(look=0.1)
    lines = ["image,hue,hue.origin,lit,lit.origin"]
    for number in range(40):
        hue, pixel = [("red", (200, number, 0)), ("blue", (0, number, 200))][number % 2]
        Image.new("RGB", (16, 16), pixel).save(tmp_path / f"{number}.png")
        lines.append(f"{number}.png,{hue},model-labelled by a teacher,yes,user")
    (table := tmp_path / "labels.csv").write_text("\n".join(lines))
    data = zoo.read(table, columns="questions=hue+lit")
    run = zoo.fit(data[:60], val=data[60:], out=tmp_path / "fit", tiny=True)
    scores = {name: (each["score"], each["blind_twin"]) for name, each in run.selection["by_question"].items()}
    assert scores == {"hue": (100, 50), "lit": (100, 100)}
    caution, text = "10 of these 20 references are model-labelled", (tmp_path / "fit" / "fit.txt").read_text()
    assert text.splitlines()[1].startswith(caution) and "; the blind twin, 50.0" in text
    report = zoo.evaluate(run.model, data[60:])
    assert report.baselines["prior"]["accuracy"] == 75 and any(caution in note for note in report.notes)
