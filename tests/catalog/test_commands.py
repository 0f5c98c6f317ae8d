"""`zoo --help`, `zoo list` and `zoo info`."""

import json
from pathlib import Path

import pytest
import torch
import yaml
from testing.sound_parts import Fusion

import zoo

REGISTRY = yaml.safe_load((Path(__file__).parents[2] / "registry.yaml").read_bytes())
pytestmark = pytest.mark.usefixtures("site")


def test_help_imports_no_torch(site):
    commands = {line.split()[0] for line in site.zoo_without_torch("--help").splitlines() if line.strip()}
    assert {"list", "info", "plugins", "new-plugin", "check", "train"} <= commands


def test_list_gives_the_whole_registry_and_imports_no_torch(site):
    entries = json.loads(site.zoo_without_torch("list", "--json"))
    built_in = {(each["kind"], each["name"]): each["summary"] for each in entries if each["plugin"] == "builtin"}
    assert built_in == {(kind, name): each["summary"] for kind in REGISTRY for name, each in REGISTRY[kind].items()}


@pytest.mark.parametrize("kind", ["fusion", "Fusions"])
def test_list_takes_a_kind(cli, kind):
    status, out, _ = cli("list", kind)
    rows = [line.split() for line in out.splitlines()[2:]]
    assert status == 0 and {row[0] for row in rows} == {"fusion"}
    assert [row[1] for row in rows if row[-1] == "builtin"] == list(REGISTRY["fusion"])


def test_info_counts_what_build_builds(cli):
    status, out, _ = cli("info", "ResNet18 + lstm + coattn(heads=2) + gru", "--tiny", "--json")
    about, model = json.loads(out), zoo.build("resnet18+lstm+coattn(heads=2)+gru", tiny=True)
    assert (status, about["name"]) == (0, model.name)
    assert about["parameters"] == sum(weight.numel() for weight in model.parameters())
    assert about["trainable"] == sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    assert about["parts"][2]["options"]["heads"]["value"] == 2


def test_info_fetches_no_weights_and_holds_none(cli, monkeypatch):
    seen = []

    @zoo.register
    class Witness(Fusion):
        def __init__(self, spec, wiring):
            super().__init__(spec, wiring)
            seen.append((wiring.pretrained, self.query.weight.device))

    for route in ("socket.getaddrinfo", "socket.socket.connect"):
        monkeypatch.setattr(route, lambda *arguments, **options: pytest.fail("it used the network"))
    status, out, _ = cli("info", "resnet18+lstm+witness+classifier")
    assert status == 0 and "11,176,512" in out  # ResNet-18 without its classifier
    assert seen == [(False, torch.device("meta"))]


def test_info_gives_a_recipes_paper_and_settings(cli):
    entry = REGISTRY["recipe"]["saaa"]
    recipe = json.loads(cli("info", "saaa", "--tiny", "--json")[1])["recipe"]
    assert recipe == {key: entry[key] for key in recipe} and {"source", "score", "training"} <= set(recipe)
    assert f"paper: {entry['source']}" in cli("info", "saaa", "--tiny")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list", "fusoin", "--json"], "Did you mean 'fusion'"),
        (["info", "vgg11+gpt2+coattn(haeds=4)+genhead", "--json"], "Did you mean 'heads'"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_info_describes_every_word_of_the_registry(cli):
    for kind in REGISTRY.keys() - {"recipe"}:
        for word, entry in REGISTRY[kind].items():
            status, out, _ = cli("info", word, "--kind", kind, "--json")
            assert status == 0 and [each["summary"] for each in json.loads(out)] == [entry["summary"]]


def test_info_gives_a_parts_equations_and_its_entrys_own_defaults(cli):
    assert "softmax" in cli("info", "coattn")[1]
    text, head = json.loads(cli("info", "gru", "--json")[1])
    assert (text["kind"], head["kind"], text["options"]["cell"]["value"]) == ("text", "head", "gru")


def test_info_on_a_recipe_points_to_the_part_of_that_name(cli):
    assert "--kind fusion" in cli("info", "mcb", "--tiny")[1]
    assert cli("info", "coattn", "--kind", "fusoin")[0] == cli("info", "coattn", "--kind", "head")[0] == 2
