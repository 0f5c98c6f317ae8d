import cProfile
import json
import random
from itertools import product
from pathlib import Path

import pytest

import zoo
from zoo.sweeps import grid
from zoo.sweeps.patterns import expand


@pytest.fixture
def plan(task, tmp_path):
    return lambda pattern, **more: zoo.sweep(pattern, task, out=tmp_path / "s", dry_run=True, tiny=True, **more).trials


def names(trials, status="waiting"):
    return [trial["name"] for trial in trials if trial["status"] == status]


def test_braces_give_the_product_of_their_alternatives():
    chance, words = random.Random(0), ["a", "b(x=1,y=2)", 'c(p="{u,v}")', "d(p='w,}')", "", "e+f"]
    for _ in range(300):
        groups = [chance.sample(words, chance.randint(1, 3)) for _ in range(chance.randint(1, 3))]
        pattern = "-".join("{" + chance.choice([",", " , "]).join(group) + "}" for group in groups)
        assert expand(pattern) == list(dict.fromkeys("-".join(each) for each in product(*groups)))


def test_any_text_expands_or_is_refused_clearly():
    chance, refused = random.Random(0), 0
    for _ in range(2000):
        try:
            assert expand("".join(chance.choices("{},()ab='\" ", k=chance.randint(0, 14))))
        except zoo.ZooError:
            refused += 1
    assert 0 < refused < 2000


def test_alternatives_nest_and_reach_into_options(plan):
    assert names(plan("resnet18+gru+{coattn{,(heads={2,1},dim=8)},mcb}+genhead")) == [
        f"resnet18+gru+{fusion}+genhead" for fusion in ("coattn", "coattn(dim=8,heads=2)", "coattn(dim=8)", "mcb")
    ]


def test_a_star_takes_a_whole_slot_and_skips_with_reasons(plan, cli):
    trials = plan("resnet18+embed+*+{classifier,genhead}")
    assert len(trials) == 2 * len(json.loads(cli("list", "fusion", "--json")[1]))
    reasons = {trial["name"]: trial["reason"] for trial in trials if trial["status"] == "skipped"}
    assert "no part looks at" in reasons["resnet18+embed+none+classifier"]
    assert "cannot continue" in reasons["resnet18+embed+coattn+genhead"]


def test_models_that_share_a_blind_twin_get_it_once(plan):
    trials = plan("{resnet18,vit}+gru+{coattn,none}+genhead", blind=True, seeds=[3, 5])
    assert names(trials) == [f"{image}+gru+coattn+genhead" for image in ("resnet18", "vit", "none")] * 2
    assert {trial["seed"] for trial in trials} == {3, 5}


def test_exclusions_match_a_part_with_any_further_options(plan):
    pattern = "{resnet18,vit}+gru+{coattn,coattn(heads=2),mcb}+genhead"
    kept = names(plan(pattern, exclude=["VIT+*+coattn+*", "resnet18+*+{mcb,coattn(heads=1)}+*"]))
    assert kept == ["resnet18+gru+coattn(heads=2)+genhead", "vit+gru+mcb+genhead"]
    with pytest.warns(zoo.ZooWarning, match="matches nothing"):
        plan(pattern, exclude="*+lstm+*+*")


def test_exclusions_take_linear_time():
    def calls(count):
        names = [f"none+gru(dim={dim})+none+genhead" for dim in range(1, count + 1)]
        with cProfile.Profile() as profile:
            assert len(grid.plan(names, settings={}, grid={}, seeds=[0], exclude=names[1:], blind=False)) == 1
        return sum(each.callcount for each in profile.getstats())

    calls(2)  # imports
    assert calls(200) < 11 * calls(20)


def test_prompts_are_an_axis_and_keep_their_braces(plan, task, tmp_path, cli):
    prompts = ["{question}", "{question} Answer yes, or no."]
    command = (
        "sweep",
        "none+gru+none+genhead",
        "--train",
        task,
        "--out",
        tmp_path / "s",
        "--tiny",
        "--dry-run",
        "--json",
    )
    expected = plan("none+gru+none+genhead", grid={"prompt": prompts})
    assert [trial["settings"]["prompt"] for trial in expected] == prompts
    assert json.loads(cli(*command, "--prompt", prompts[0], "--prompt", prompts[1])[1])["trials"] == expected
    assert json.loads(cli(*command, "--set", f"prompt={prompts[1]}")[1])["trials"][0]["id"] == expected[1]["id"]


def test_a_transformers_id_stands_for_the_recipe_that_opens_it(plan, tmp_path, monkeypatch):
    def download(repository, name, revision):
        (tmp_path / name).write_text(json.dumps({"model_type": {"org/a": "llava", "org/b": "blip"}[repository]}))
        return tmp_path / name

    monkeypatch.setattr("zoo.model.loading.hf_hub_download", download)
    trials = plan("org/{a,b}")
    assert [trial["parts"]["text"] for trial in trials] == ["vlm(model=org/a)", "blip(model=org/b)"]
    assert names(plan("vlm(model=org/{a,b})", exclude="org/a")) == names(plan("vlm(model=org/b)"))
    with pytest.raises(zoo.ZooError, match="no model in transformers' layout"):
        plan("org/c")


def test_annotations_may_lie_apart(tmp_path, cli):
    case = Path(__file__).parents[1] / "cases" / "vqa-pair-apart"
    data = "--train", case / "toy_questions_val.json", "--annotations", case / "toy_annotatons_val.json"
    status, out, _ = cli("sweep", "none+gru+none+genhead", *data, "--out", tmp_path, "--tiny", "--dry-run")
    assert status == 0 and "1 waiting" in out


def test_a_trials_identity_is_its_resolved_settings(plan):
    def id(name, **more):
        return plan(name, **more)[0]["id"]

    first = id("none+gru+none+genhead")
    assert first == id(" NONE + gru(dim=512)+none+genhead", lr="1e-3", checkpoint_minutes=1)
    assert len({first, id("none+gru+none+genhead", lr=0.1), id("none+gru+none+genhead", seeds=[1])}) == 3


def test_a_recipe_brings_its_settings_to_its_twin(plan):
    model, twin = plan("saaa", blind=True, epochs=2)
    assert twin["settings"] == model["settings"] and model["settings"]["epochs"] == 2 and len(model["settings"]) > 2


def test_a_dry_run_counts_parameters_fetches_no_weights_and_writes_nothing(task, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("zoo_plugins.images.timm_models.hf_hub_download", None)
    name = "vgg11+gru+stacked+classifier"
    status, out, _ = cli("sweep", name, "--train", task, "--out", tmp_path / "s", "--dry-run", "--json")
    real = zoo.build(name, pretrained=False)
    real.prepare(task)
    assert status == 0 and not (tmp_path / "s").exists()
    assert json.loads(out)["trials"][0]["parameters"] == sum(weight.numel() for weight in real.parameters())


def test_a_file_and_flags_say_the_same_as_python(plan, task, tmp_path, cli):
    pattern, fixed = "none+{gru,lstm}+none+genhead", ["--dry-run", "--json"]
    expected = plan(pattern, seeds=2, epochs=2, grid={"lr": [1e-3, 1e-4]}, exclude="*+lstm+*+*")
    lines = [f"patterns: ['{pattern}']", f"train: {task}", f"out: {tmp_path / 's'}", "seeds: 2", "epochs: 9"]
    lines += ["tiny: true", "exclude: '*+lstm+*+*'", "grid:", "  lr: [1e-3, 1e-4]"]
    (tmp_path / "sweep.yaml").write_text("\r\n".join(lines), encoding="utf-8-sig")
    from_file = cli("sweep", "--config", tmp_path / "sweep.yaml", "--epochs", 2, *fixed)[1]
    flags = "--seeds", "0,1", "--epochs", 2, "--set", "lr={1e-3,1e-4}", "--exclude", "*+lstm+*+*", "--tiny"
    from_flags = cli("sweep", pattern, "--train", task, "--out", tmp_path / "s", *flags, *fixed)[1]
    assert json.loads(from_file)["trials"] == json.loads(from_flags)["trials"] == expected
    assert [trial["label"].split()[1] for trial in expected] == ["lr=0.001", "lr=0.0001"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none+gru+{none,coattn(haeds=4)}+genhead"], "Did you mean 'heads'"),
        (["none+{gru,lstm+none+genhead"], "never closes"),
        (["*+gru"], "write all four"),
        (["resnet18+gru+none+genhead"], "None of the combinations can work"),
        (["{a,b}" * 40], "over 10,000 trials"),
        (["{" * 3000], "nest at most"),
        (["none+gru+none+genhead", "--seeds", "1000000000"], "over 10,000 trials"),
        (["none+gru+none+genhead", "--seeds", "0"], "at least 1"),
        (["none+gru+none+genhead", "--seeds", "two"], "seeds"),
        (["none+gru+none+genhead", "--set", "seed=1"], "takes seeds"),
        (["none+gru+none+genhead", "--set", "rate={1,2}"], "no option 'rate'"),
        (["none+gru+none+genhead", "--set", "holdout={0.1,0.2}"], "same for every trial"),
        (["none+gru+none+genhead", "--metric", "bleu,wmd"], "ranked by one metric"),
        (["none+gru+none+genhead", "--prompt", "Be brief."], "{question}"),
        ([], "'patterns' is required"),
    ],
)
def test_a_mistake_is_one_message_before_anything_is_written(task, tmp_path, cli, arguments, message):
    status, out, err = cli("sweep", *arguments, "--train", task, "--out", tmp_path / "s")
    assert (status, out) == (2, "") and message in err and not (tmp_path / "s").exists()


def test_a_part_from_a_notebook_runs_in_this_process_and_not_on_ray(site, plan, task, tmp_path):
    from faults import Faulty

    zoo.register("mine")(Faulty)
    table = zoo.sweep("none+embed+mine(how={never,crash})+classifier", task, out=tmp_path / "a", tiny=True, epochs=2)
    assert [trial["status"] for trial in table.trials] == ["done", "failed"]
    with pytest.raises(zoo.ZooError, match=r"@zoo\.register.*zoo new-plugin"):
        plan("none+embed+mine+classifier", ray="local")
