"""`@zoo.register`, and formats, metrics and recipes from a plugin."""

import json

import pytest
from testing.sound_parts import Fusion

import zoo

ENTRIES = """
format:
  bars: {target: "extras:Bars", summary: Lines of photo|question|answer}
metric:
  prefix: {target: "extras:Prefix", options: {letters: 2}}
fusion:
  gate: {target: "testing.sound_parts:Fusion"}
recipe:
  gated:
    model: resnet18+gru(dim=$dim)+gate+classifier
    options: {dim: 12}
    training: {epochs: 2}
"""
CODE = """
import zoo

class Bars(zoo.Format):
    def recognises(self, source):
        return source.path is not None and source.path.suffix == ".bars"

    def read(self, source):
        for row, line in enumerate(source.text.splitlines(), 1):
            photo, question, answer = line.split("|")
            yield zoo.Example(id=row, row=row, photo=source.photo(photo), question=question, answers=(answer,))

class Prefix(zoo.Metric):
    class Spec(zoo.Metric.Spec):
        letters: int = 1

    def score(self, predictions, references):
        cut = self.spec.letters
        return {"prefix": [100.0 * (text[:cut] == known[0][:cut]) for text, known in zip(predictions, references)]}
"""


@pytest.fixture
def extras(site):
    (site.folder / "extras.py").write_text(CODE)
    (site.folder / "zoo_extras.yaml").write_text(ENTRIES)
    site.plugin("extras", 'registry.add_file(__file__.replace(".py", ".yaml"))')


@pytest.fixture
def bars(colours):
    path = colours.with_suffix(".bars")
    path.write_text("red.png|What colour?|red\nblue.png|What colour?|blue\n")
    return path


def test_a_plugins_format_is_recognised_and_leaves_other_files_alone(extras, bars, colours):
    assert [(each.photo.id, each.answer) for each in zoo.read(bars)] == [("red", "red"), ("blue", "blue")]
    assert len(zoo.read(colours)) == 8


@pytest.mark.parametrize(("name", "score"), [("prefix", 50), ("prefix(letters=1)", 100), ("prefix(letters=3)", 0)])
def test_a_plugins_metric_takes_its_preset_and_the_users_options(extras, bars, name, score):
    assert zoo.score(["reach", "brown"], bars, metrics=name).metrics["prefix"] == score


def test_a_plugins_recipe_brings_its_options_and_training_settings(extras, colours):
    assert zoo.build("gated(dim=10)", tiny=True).name == "resnet18+gru(dim=10)+gate+classifier"
    run = zoo.train("Gated", colours, tiny=True)
    assert (run.model.text.width, len(run.history)) == (12, 2)


def test_recipes_and_the_accuracies_keep_their_meaning_when_another_plugin_claims_their_words(extras, site, bars):
    rivals = [("fusion", "gate"), ("head", "classifier"), ("metric", "exact")]
    site.plugin("rival", *(f'registry.add("{kind}", "{name}", "absent:Rival")' for kind, name in rivals))
    assert zoo.build("gated", tiny=True).name == "resnet18+gru(dim=12)+extras:gate+builtin:classifier"
    assert zoo.score(["red", "green"], bars).metrics["exact"] == 50


def test_a_registered_part_is_listed_trained_and_loaded(site, cli, colours, tmp_path):
    @zoo.register
    class Gate(Fusion):
        """A gate from a notebook.

        More about it.
        """

    entry = next(entry for entry in json.loads(cli("list", "--json")[1]) if entry["name"] == "gate")
    assert (entry["kind"], entry["plugin"], entry["summary"]) == ("fusion", "local", "A gate from a notebook.")
    zoo.train("resnet18+gru+gate+classifier", colours, out=tmp_path / "run", tiny=True, epochs=1)
    assert type(zoo.load(tmp_path / "run").fusion) is Gate


def test_a_cell_can_be_run_twice(site):
    for _ in range(2):
        latest = zoo.register("my-gate", summary="Mine")(type("Gate", (Fusion,), {}))
    assert type(zoo.build("resnet18+gru+my-gate+classifier", tiny=True).fusion) is latest


def test_a_model_with_a_registered_part_says_to_run_that_code_first(site, colours, tmp_path):
    zoo.register("gate")(Fusion)
    model = zoo.build("resnet18+gru+gate+classifier", tiny=True)
    model.prepare(colours)
    model.save(tmp_path / "model")
    site.forget_registered()
    with pytest.raises(zoo.ZooError, match=r"@zoo\.register\. Run that code"):
        zoo.load(tmp_path / "model")


def test_a_metric_can_be_registered_too(site, colours):
    @zoo.register
    class Letters(zoo.Metric):
        def score(self, predictions, references):
            return {"letters": [len(text) for text in predictions]}

    assert zoo.score(["red"] * 4 + ["green"] * 4, colours, metrics="letters").metrics["letters"] == 4


@pytest.mark.parametrize("target", [dict, print, 3])
def test_only_an_interfaces_class_can_be_registered(site, target):
    with pytest.raises(zoo.ZooError, match=r"derived from zoo\.Fusion"):
        zoo.register(target)
