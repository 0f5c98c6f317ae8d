import sys
from importlib.metadata import requires

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from packaging.version import Version
from transformers.integrations.peft import MIN_PEFT_VERSION

import zoo

PHOTO = zoo.Photo(np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8))
EXAMPLES = [zoo.Example(id=0, photo=PHOTO, question="Why?", answers=("so",))]
NAMES = [
    "none+gpt2({})+none+genhead(tied=true)",
    "none+lm({})+none+genhead(tied=true)",
    "smolvlm+smolvlm({})+none+genhead(tied=true)",
    "blip+blip({})+none+blip(frozen=true)",
]


def loss_of(model):
    return model(model.collate(EXAMPLES)).loss


def train(model, steps):
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for _ in range(steps):
        optimiser.zero_grad()
        loss_of(model).backward()
        optimiser.step()


@pytest.mark.parametrize("name", NAMES)
def test_only_the_adapters_learn_and_they_are_saved(name, tmp_path):
    model = zoo.build(name.format("lora=2"), tiny=True)
    released = set(model.text.pretrained_parameters())
    before, first = {weight: weight.clone() for weight in model.text.parameters()}, loss_of(model)
    train(model, 3)
    assert {weight for weight, old in before.items() if not weight.equal(old)} == set(before) - released
    assert loss_of(model) < first
    loaded = zoo.load(model.save(tmp_path / "saved"))
    torch.testing.assert_close(loss_of(loaded), loss_of(model))
    assert not any(weight.requires_grad for weight in loaded.text.pretrained_parameters())


@pytest.mark.parametrize("name", NAMES[:2])
def test_the_adapters_give_the_loss_and_gradient_of_pefts_own_layers(name):
    from peft.tuners.lora import Linear

    train(model := zoo.build(name.format("lora=2"), tiny=True), 2)
    layers, found = [each for each in model.modules() if isinstance(each, Linear)], []
    assert layers and Linear not in map(type, layers)
    for _ in range(2):
        loss = loss_of(model)
        found.append((loss, torch.autograd.grad(loss, [each.lora_A["default"].weight for each in layers])))
        for layer in layers:
            layer.__class__ = Linear
    torch.testing.assert_close(*found)


def test_of_gpt2s_table_only_the_four_marks_learn():
    model = zoo.build(NAMES[0].format("lora=2"), tiny=True, device="cpu")
    text, ids = model.text, torch.arange(len(model.text.tokenizer))
    before = text.network.get_input_embeddings()(ids)
    train(model, 1)
    after = text.network.get_input_embeddings()(ids)
    moved = ids[(before != after).any(1)].tolist()
    assert text.tokenizer.tokenizer.convert_ids_to_tokens(moved) == ["<pad>", "<bos>", "<eos>", "<sep>"]
    torch.testing.assert_close(text.output_layer().weight, after)


def test_the_oldest_peft_that_the_extra_allows_is_one_that_transformers_accepts():
    (wanted,) = (each for each in map(Requirement, requires("vqa-zoo")) if each.name == "peft")
    (oldest,) = (Version(each.version) for each in wanted.specifier if each.operator == ">=")
    assert oldest >= Version(MIN_PEFT_VERSION)


def test_without_peft_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(zoo.ZooError, match="the `lora` extra"):
        zoo.build(NAMES[1].format("lora=2"), tiny=True)
