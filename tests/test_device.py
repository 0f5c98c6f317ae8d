"""Every part and recipe on a device, against the CPU. `make test-gpu` runs these."""

import copy
import os
from importlib.util import find_spec

import pytest
import small_vlms
import torch
from faults import write_task

import zoo
import zoo.testing
from zoo.catalog import lookup

DEVICE = os.environ.get("ZOO_TEST_DEVICE")
if not DEVICE:
    pytest.skip("make test-gpu runs these", allow_module_level=True)

RECIPES = [entry.name for entry in lookup.entries("recipe") if "$features" not in entry.model]
TRAINED = [
    "vgg11+gpt2+coattn+genhead",
    "resnet18(frozen=false)+gru+stacked+classifier",
    "resnet18+gru+hiecoattn(frozen=true)+gru(frozen=true,layers=2)",
    "vlm(lora=2)",
    *["vlm(lora=2,bits=4)", "vlm(lora=2,bits=8)"] * bool(find_spec("bitsandbytes")),
]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return zoo.read(write_task(tmp_path_factory.mktemp("task")))


@pytest.fixture(autouse=True)
def _exact_float32():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.mark.parametrize("bits", [None, *[4, 8] * bool(find_spec("bitsandbytes"))])
def test_a_large_model_is_read_straight_onto_the_device(bits, task, tmp_path, monkeypatch):
    small_vlms.write("Qwen3-VL", tmp_path / "base")
    name, found = f'vlm(model="{tmp_path / "base"}",bits={str(bits).lower()})', []
    here, move = zoo.build(name, device="cpu"), zoo.Model.to

    def to(model, device):
        found.extend(weight.device.type for weight in model.parameters())
        return move(model, device)

    monkeypatch.setattr(zoo.Model, "to", to)
    for there in (zoo.build(name, device=DEVICE), zoo.load(here.save(tmp_path / "saved"), device=DEVICE)):
        losses = [each(each.collate(task[:4])).loss.item() for each in (here, there)]
        assert losses[1] == pytest.approx(losses[0], rel=1e-2)
    assert set(found) == {"cuda" if DEVICE.startswith("cuda") else "cpu"}


@pytest.mark.filterwarnings("ignore:.*untrained")
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_gives_the_cpus_loss_and_answers(recipe, task):
    here = zoo.build(recipe, tiny=True, device="cpu")
    here.prepare(rows := task[:4])
    there, pairs = copy.deepcopy(here).to(DEVICE), [(row.photo, row.question) for row in rows]
    wanted = here(here.collate(rows)).loss.item()
    assert there(there.collate(rows)).loss.item() == pytest.approx(wanted, rel=2e-3)
    with torch.autocast(there.device.type, torch.bfloat16):
        assert there(there.collate(rows)).loss.item() == pytest.approx(wanted, rel=0.1)
    ours, theirs = (each.ask_many(pairs, beams=2, max_tokens=3, precision="fp32") for each in (there, here))
    assert [each.confidence for each in ours] == pytest.approx([each.confidence for each in theirs], rel=2e-2)


@pytest.mark.parametrize(
    ("name", "settings"),
    [(name, {"precision": precision}) for name in TRAINED for precision in ("fp32", "bf16")]
    + [(TRAINED[0], {"compile": True, "accumulate": count}) for count in (1, 2)] * (DEVICE != "cpu"),
)
def test_a_run_trains_resumes_and_loads(name, settings, task, tmp_path, monkeypatch):
    options = {"tiny": True, "device": DEVICE, "epochs": 4, "batch_size": 8, "checkpoint_minutes": 0, **settings}
    whole = zoo.train(name, task, out=tmp_path / "whole", **options)

    def stop_in_the_third_epoch(message):
        if message.startswith("Epoch 3"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("zoo.training.loop.say", stop_in_the_third_epoch)
        zoo.train(name, task, out=tmp_path / "resumed", **options)
    resumed = zoo.train(name, task, out=tmp_path / "resumed", **options)
    losses = [epoch["loss"] for epoch in whole.history]
    assert losses[-1] < losses[0] and [epoch["loss"] for epoch in resumed.history] == pytest.approx(losses, rel=2e-2)
    loaded, trained = zoo.load(tmp_path / "resumed", device="cpu"), resumed.model.cpu()
    torch.testing.assert_close(loaded.state_dict(), trained.state_dict())


@zoo.testing.parametrize(plugin="builtin", device=DEVICE)
def test_part(check):
    check()
