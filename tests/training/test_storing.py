"""What a run leaves on disk: each weight once, and of a model with adapters only what trains."""

import shutil

import pytest
import torch
import transformers
from huggingface_hub import constants
from safetensors.torch import load_file
from small_releases import shaken

import zoo
from zoo.inference.calibration import Calibration
from zoo.training.checkpoints import Checkpoints

COMMIT = "1" * 40
LORA = "vit(model=example/vit,size=16)+lm(model=example/lm,lora=2,regions=true)+none+genhead"
PLAIN = "none+gru(dim=8,embedding=8)+none+classifier(hidden=8)"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The hub's cache, offline, with two small models in it. Gives the language model's files."""
    tiny = zoo.build("vit+lm+coattn+genhead", tiny=True)
    for name, part in (("vit", tiny.image), ("lm", tiny.text)):
        repository = tmp_path / "hub" / f"models--example--{name}"
        shaken(part.network).save_pretrained(folder := repository / "snapshots" / COMMIT)
        part.save(folder)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return folder


def interrupted(monkeypatch, *arguments, **options):
    """Train until the first checkpoint is written."""
    real = Checkpoints.save

    def save(self, progress):
        real(self, progress)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoints, "save", save)
        zoo.train(*arguments, **options)


def assert_same(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_a_run_with_adapters_stores_what_trains_and_a_save_stands_alone(hub, task, tmp_path, monkeypatch):
    options = {"out": tmp_path / "run", "epochs": 2, "lr": 0.01}
    interrupted(monkeypatch, LORA, task, **options)
    files = list(options["out"].rglob("*.safetensors"))
    run = zoo.train(LORA, task, **options)
    trains = {name for name, weight in run.model.named_parameters() if weight.requires_grad}
    assert len(files) == 3 and any("lora_" in name for name in trains)
    assert load_file(run.folder / "best" / "model.safetensors").keys() == trains
    assert_same(run.model, zoo.train(LORA, task, epochs=2, lr=0.01).model)
    assert_same(loaded := zoo.load(run.folder), run.model)
    assert_same(zoo.build(LORA, start_from={"text": run.folder}).text, run.model.text)
    loaded.save(tmp_path / "alone")

    network = transformers.AutoModelForCausalLM.from_pretrained(hub)
    network.model.norm.weight.data += 1
    network.save_pretrained(hub)
    with pytest.raises(zoo.ZooError, match="pretrained text weights are not those"):
        zoo.load(run.folder)
    with pytest.raises(zoo.ZooError, match="the pretrained text model was"):
        zoo.train(LORA, task, **options)
    shutil.rmtree(tmp_path / "hub")
    assert_same(zoo.load(tmp_path / "alone"), run.model)


def test_frozen_weights_that_were_changed_in_memory_are_stored_too(hub, task, tmp_path):
    model = zoo.build(LORA)
    for weight in (model.image.network.layernorm.bias, model.text.network.model.norm.weight):
        weight.data += 1
    run = zoo.train(model, task, out=tmp_path / "run", epochs=1)
    assert_same(zoo.load(run.folder), model)
    assert "text.network.model.embed_tokens.weight" not in load_file(run.folder / "best" / "model.safetensors")


def test_an_epochs_weights_take_the_disk_once(task, tmp_path, monkeypatch):
    interrupted(monkeypatch, PLAIN, task, out=tmp_path / "run", tiny=True, epochs=2)
    files = list((tmp_path / "run").rglob("*.safetensors"))
    assert len(files) == 3 and len({path.stat().st_ino for path in files}) == 1
    run = zoo.train(PLAIN, task, out=tmp_path / "run", tiny=True, epochs=2)
    assert not list(run.folder.glob("checkpoint*"))


@pytest.mark.parametrize("file", ["checkpoint.pt", "checkpoint-*.safetensors"])
def test_a_zeroed_stretch_in_a_checkpoint_is_refused(task, tmp_path, monkeypatch, file):
    options = {"out": tmp_path / "run", "tiny": True, "epochs": 2}
    interrupted(monkeypatch, PLAIN, task, **options)
    (path,) = options["out"].glob(file)
    stored = torch.load(path, weights_only=True) if file.endswith(".pt") else load_file(path)
    values = max(tensors_in(stored), key=torch.numel).numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(values, bytes(len(values))))
    with pytest.raises(zoo.ZooError, match="checkpoint is damaged"):
        zoo.train(PLAIN, task, **options)


def tensors_in(state):
    for value in state.values():
        yield from tensors_in(value) if isinstance(value, dict) else [value] if torch.is_tensor(value) else []


def test_a_best_epoch_that_waited_in_memory_keeps_its_own_calibration(task, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.training.loop._SAVING_SHARE", 1e-9)
    monkeypatch.setattr("zoo.training.loop.kept_epoch", second := lambda epochs, settings: epochs[:2][-1])
    monkeypatch.setattr("zoo.training.session.kept_epoch", second)
    fits = (Calibration(a=1, b=1, offset=epoch) for epoch in range(3))
    monkeypatch.setattr("zoo.training.validation.helpful_calibration", lambda *_: (next(fits), 0))
    run = zoo.train(PLAIN, task, out=tmp_path / "run", tiny=True, epochs=3, lr=0.05)
    best, last = (zoo.load(run.folder / name) for name in ("best", "last"))
    assert [each.calibrations[0].offset for each in (best, run.model, last)] == [1, 1, 2]


def test_an_alignment_run_stores_the_connector_alone_and_tuning_starts_from_it(hub, task, tmp_path):
    name = "vit(model=example/vit,size=16)&vit(model=example/vit)+lm(model=example/lm{})+mlp+genhead(tied=true)"
    aligned = zoo.train(name.format(""), task, out=tmp_path / "aligned", epochs=1, freeze="text")
    stored = load_file(aligned.folder / "best" / "model.safetensors")
    assert stored.keys() == {f"fusion.{key}" for key in aligned.model.fusion.state_dict()}
    assert_same(zoo.load(aligned.folder), aligned.model)
    tuning = zoo.build(name.format(",lora=2"), start_from={"fusion": aligned.folder})
    batch = aligned.model.collate(zoo.read(task)[:2])
    torch.testing.assert_close(tuning(batch).totals, aligned.model(batch).totals)
