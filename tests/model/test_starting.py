"""`start_from`: a model answers as the run that it starts from did, or says why it cannot."""

import random

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from small_hub import publish
from small_releases import save_bert, shaken

import zoo
from zoo.catalog import lookup
from zoo.network.blueprint import Blueprint

SLOTS = ("image", "text", "fusion", "head")
PIXELS = np.random.default_rng(0).integers(256, size=(4, 20, 20, 3), dtype=np.uint8)
ROWS = [
    zoo.Example(id=row, photo=zoo.Photo(PIXELS[row]), question=question, answers=(answer,))
    for row, (question, answer) in enumerate([("Why?", "no"), ("Is it red?", "yes"), ("What?", "a cat"), ("A?", "1")])
]
TEXTS = list({entry.target: entry.name for entry in lookup.entries("text") if entry.plugin == "builtin"}.values())

pytestmark = pytest.mark.filterwarnings("ignore:.*is untrained")


def as_if_trained(model):
    model.prepare(ROWS)
    with torch.no_grad():
        for weight in filter(lambda weight: weight.requires_grad, model.parameters()):
            weight += 0.1 * torch.randn_like(weight)
    return model


@torch.no_grad()
def losses(model):
    return model(model.collate(ROWS)).totals


def assert_alike(model, other):
    torch.testing.assert_close(losses(model), losses(other), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("text", TEXTS)
def test_every_text_part_answers_as_its_run_did_with_adapters_added_resized_or_taken_away(text, tmp_path):
    chance, choice = random.Random(text), Blueprint.of(f"none+{text}+none+classifier").text
    torch.manual_seed(chance.randrange(1000))
    head = chance.choice(["genhead", "genhead(tied=true)"]) if choice.traits.continues else "classifier"
    low, high = sorted(chance.sample(range(1, 6), 2))
    ranks = ["none", low, high, low, "none"] if "lora" in type(choice.spec).model_fields else ["", ""]
    before = None
    for rank in ranks:
        name = f"none+{text}{f'(lora={rank})' if rank else ''}+coattn+{head}"
        model = zoo.build(name, tiny=True, start_from=dict.fromkeys(SLOTS if before else (), tmp_path))
        if before:
            assert_alike(model, before)
        (before := as_if_trained(model)).save(tmp_path)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("then", ["lora=1", "lora=4", "frozen=true"])
def test_a_run_that_refers_to_the_hub_starts_one_that_stores_what_was_merged(tied, then, tmp_path, monkeypatch):
    tiny = zoo.build("none+lm+none+genhead", tiny=True).text
    tiny.network.config.tie_word_embeddings = tied
    tiny.save(folder := publish("example/lm", tmp_path, monkeypatch))
    shaken(transformers.AutoModelForCausalLM.from_config(tiny.network.config)).save_pretrained(folder)
    options = {"val": ROWS, "epochs": 1, "lr": 0.05, "warmup": 0}
    first = zoo.train("none+lm(model=example/lm,lora=2)+none+genhead", ROWS, out=tmp_path / "first", **options)
    name, start_from = f"none+lm({then})+none+genhead", dict.fromkeys(["text", "head"], first.folder)
    assert_alike(started := zoo.build(name, start_from=start_from), first.model)
    assert "model=example/lm" in started.name and started.text.revision is None
    second = zoo.train(name, ROWS, out=tmp_path / "second", start_from=start_from, **options)
    assert_alike(zoo.load(second.folder), second.model)
    stored = load_file(second.folder / "best" / "model.safetensors")
    assert any(key.endswith(("q_proj.weight", "q_proj.base_layer.weight")) for key in stored) == (then != "lora=4")

    weights = load_file(folder / "model.safetensors")
    save_file(weights | {"model.norm.weight": 1 + weights["model.norm.weight"]}, folder / "model.safetensors")
    with pytest.raises(zoo.ZooError, match="pretrained text weights are not those"):
        zoo.build(name, start_from=start_from)


def test_a_new_head_copies_the_output_layer_of_the_run_that_the_text_starts_from(tmp_path):
    run = as_if_trained(zoo.build("none+gpt2+none+genhead(tied=true)", tiny=True))
    model = zoo.build("none+gpt2+none+genhead", tiny=True, start_from={"text": run.save(tmp_path)})
    assert torch.equal(model.head.output.weight, run.text.output_layer().weight)


@pytest.mark.parametrize("slots", [SLOTS, SLOTS[1:]])
def test_the_statistics_of_standardising_come_with_the_part(slots, tmp_path):
    name = "vit(standardise=true)+gru(standardise=true)+product+classifier"
    run = as_if_trained(zoo.build(name, tiny=True))
    model = zoo.build(name, tiny=True, start_from=dict.fromkeys(slots, run.save(tmp_path)))
    model.prepare(ROWS[:2])
    assert_alike(model, run)


def test_a_model_that_starts_wholly_from_a_run_has_its_prompt_and_is_trained(tmp_path):
    name = "none+gpt2+none+genhead"
    run = zoo.train(name, ROWS, val=ROWS, tiny=True, epochs=1, prompt="Say: {question}", out=tmp_path)
    model = zoo.build(name, tiny=True, start_from=dict.fromkeys(SLOTS, tmp_path))
    assert model.trained and model.prompt == "Say: {question}"
    assert_alike(model, run.model)


def test_only_what_fits_a_new_neighbour_starts_afresh_and_is_named(tmp_path, capsys):
    run = as_if_trained(zoo.build("vit+lm(regions=true)+none+genhead", tiny=True))
    model = zoo.build("resnet18+lm(regions=true)+none+genhead", tiny=True, start_from={"text": run.save(tmp_path)})
    assert "start afresh: bridge.weight." in " ".join(capsys.readouterr().err.split())
    torch.testing.assert_close(model.text.network.state_dict(), run.text.network.state_dict())


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("gru", "gru(dim=9)", "no weights that fit network.weight_ih_l0"),
        ("gru", "gru(layers=2)", "no weights that fit network.weight_ih_l1"),
        ("gpt2", "gpt2-medium", "gpt2, which cannot start this gpt2-medium"),
    ],
)
def test_other_options_leave_no_tensor_random(first, second, message, tmp_path):
    zoo.build(f"none+{first}+none+classifier", tiny=True).save(tmp_path)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(f"none+{second}+none+classifier", tiny=True, start_from={"text": tmp_path})


def test_a_pretrained_layer_that_the_run_lacks_is_an_error(tmp_path):
    save_bert(tmp_path / "bert")
    zoo.build(f"none+bert(model={tmp_path / 'bert'})+none+classifier").save(tmp_path / "run")
    with pytest.raises(zoo.ZooError, match=r"needs pretrained weights .* transform\.dense\.weight"):
        zoo.build("none+bert+none+genhead", start_from={"text": tmp_path / "run"})
