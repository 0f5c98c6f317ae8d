"""Memory: one estimate, batches that are halved, and bounds in bytes."""

import threading
import weakref
from functools import partial

import pytest
import small_vlms
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load
from small_hub import publish

import zoo
from zoo.model.building import outline
from zoo.parts import memory
from zoo.training.optimiser import Optimiser
from zoo.training.settings import Settings

STEADY = "none+gpt2+none+genhead(tied=true)"
GPU = torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def free(monkeypatch):
    """Sets the free bytes of each kind of device."""
    return lambda **sizes: monkeypatch.setattr(memory, "free_bytes", lambda device: sizes[device.type])


def built(name):
    torch.manual_seed(0)
    return zoo.build(name, tiny=True)


def photos(count, start=0):
    return [zoo.Photo(Image.new("RGB", (40 + 16 * (n % 3), 40), (n, 0, 0))) for n in range(start, start + count)]


def limit_rows(model, most):
    """Run out of memory in the backward pass of a larger batch, when some gradients have been added already."""
    seen = []

    def fail(gradient):
        raise torch.OutOfMemoryError("out of memory")

    def watch(layer, inputs, states):
        if states.requires_grad and model.training:
            seen.append(len(states))
            if len(states) > most:
                states.register_hook(fail)

    model.text.network.transformer.h[0].mlp.register_forward_hook(watch)
    return seen


def test_a_batch_that_does_not_fit_is_halved_and_gives_the_same_weights(task):
    options = {"epochs": 1, "batch_size": 7, "optimizer": "sgd", "lr": 0.1, "metric": "loss"}
    whole, model = zoo.train(built(STEADY), task, **options), built(STEADY)
    seen = limit_rows(model, 2)
    halved = zoo.train(model, task, **options)
    assert [size for size in seen if size > 2] == [7, 4] and halved.history[-1]["loss"] == pytest.approx(
        whole.history[-1]["loss"], rel=1e-5
    )
    torch.testing.assert_close(model.state_dict(), whole.model.state_dict())


@pytest.mark.parametrize("cause", ["dropout", "batch norm"])
def test_a_batch_is_not_halved_where_the_result_would_change(cause, task):
    model = built(
        STEADY if cause == "dropout" else STEADY.replace("none", "resnet18(frozen=false)", 1).replace("none", "coattn")
    )
    model.text.network.transformer.drop.p = 0.1 * (cause == "dropout")
    limit_rows(model, 2)
    with pytest.raises(zoo.ZooError, match="The same steps fit with batch_size=2 and accumulate=4"):
        zoo.train(model, task, epochs=1, batch_size=8)


def test_in_ram_a_batch_is_split_or_refused_before_its_first_step(task, free):
    options = {"epochs": 1, "batch_size": 16, "metric": "loss"}
    seen = limit_rows(model := built(STEADY), 16)
    free(cpu=3_000_000)
    zoo.train(model, task, **options)
    assert max(seen) < 16
    model.text.network.transformer.drop.p = 0.1
    with pytest.raises(zoo.ZooError, match=r"Out of memory with batch_size=16.*accumulate=\d+"):
        zoo.train(model, task, **options)
    free(cpu=100_000)
    with pytest.raises(zoo.ZooError, match=r"Training .* needs at least .* of RAM, and 100.0 kB is free"):
        zoo.train(model, task, **options)


def test_gradient_checkpointing_lets_a_run_fit_that_would_not(task, free):
    options = {"epochs": 1, "batch_size": 16, "metric": "loss"}
    model = built(STEADY)
    model.text.network.transformer.drop.p = 0.1  # so that no batch is split
    free(cpu=3_000_000)
    with pytest.raises(zoo.ZooError, match="Out of memory"):
        zoo.train(model, task, **options)
    assert zoo.train(model, task, gradient_checkpointing=True, **options).history


@pytest.mark.parametrize("optimizer", ["adamw", "adamax", "rmsprop", "sgd"])
def test_the_estimate_is_what_torch_allocates(optimizer, task):
    model = built(STEADY)
    model.prepare(task)
    optimiser, batch = Optimiser(model.train(), Settings(optimizer=optimizer)), model.collate(zoo.read(task)[:2])
    optimiser.step([batch]), optimiser.backward([batch])
    state = [each for kept in optimiser.inner.state.values() for each in kept.values() if each.dim()]
    further = sum(each.nbytes for each in (*state, *(weight.grad for weight in model.parameters())))
    weights = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
    assert memory.needed_bytes(model, model.device, optimiser=optimizer) == further
    assert memory.needed_bytes(outline(STEADY, tiny=True), model.device, optimiser=optimizer) == weights + further


def test_ram_and_a_gpu_are_each_checked_before_any_weight_is_fetched(tmp_path, free, monkeypatch):
    sizes = {"hidden_size": 4096, "intermediate_size": 270_000, "num_hidden_layers": 2}  # 7 billion weights
    hf.LlavaConfig(text_config=sizes, vision_config=small_vlms.VISION).save_pretrained(tmp_path)
    name = f'vlm(model="{tmp_path}"{{}})'.format
    monkeypatch.setattr("zoo.model.building.pick_device", torch.device)
    free(cpu=16e9, cuda=80e9)
    with pytest.raises(zoo.ZooError, match=r"28\.\d GB of RAM, and 16.0 GB is free.*dtype=bfloat16\."):
        zoo.build(name(""), device="cpu")
    with pytest.raises(zoo.ZooError, match=r"28\.\d GB of RAM"):  # random weights are drawn there
        zoo.Checkpoint(str(tmp_path), zoo.Wiring(device=GPU)).require_room(
            hf.AutoModelForImageTextToText, hf.AutoConfig.from_pretrained(tmp_path), dtype=torch.float32
        )
    with pytest.raises(zoo.ZooError, match="Cannot fetch"):  # it passes, and this folder has nothing more to read
        zoo.build(name(""), device=GPU)
    free(cpu=500e9, cuda=6e9)
    with pytest.raises(zoo.ZooError, match=r"28\.\d GB of memory on cuda:0, and 6.0 GB is free.*bits=4"):
        zoo.build(name(""), device=GPU)


def test_a_run_with_adapters_reads_its_base_once_and_stores_what_was_changed(task, tmp_path, monkeypatch):
    small_vlms.write("LLaVA", publish("example/vlm", tmp_path, monkeypatch))
    model = zoo.build("vlm(model=example/vlm,lora=2)")
    table = model.text.network.get_input_embeddings().weight
    table.data[:40] = table.data[:40].flip(0)  # the same values, in other places
    with monkeypatch.context() as patch:
        patch.setattr(zoo.Checkpoint, "network", None)
        zoo.train(model, task, out=tmp_path / "run", max_steps=1, metric="loss")
    stored = load((tmp_path / "run/last/model.safetensors").read_bytes())
    assert [name.split(".")[-2] for name in stored if "lora_" not in name] == ["embed_tokens"]


def test_a_compiled_step_that_accumulates_has_its_gradients_beforehand(task, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    model, found = built("resnet18+gru+stacked+classifier"), []
    model.head.unused = torch.nn.Parameter(torch.ones(2, 2))
    model.text.register_forward_pre_hook(
        lambda text, _: found.append([id(each.grad) for each in text.parameters()]) if text.training else None
    )
    zoo.train(model, task, epochs=1, batch_size=4, accumulate=2, compile=True, metric="loss")
    assert id(None) not in found[0] and all(each == found[0] for each in found)
    assert model.head.unused.eq(1).all()  # as in an eager run, it does not decay


def test_encoding_halves_a_batch_that_does_not_fit(monkeypatch, tmp_path):
    whole, model, shown = *(built("resnet18+gru+coattn+genhead") for _ in "12"), photos(7)
    wanted = whole.features.feed(whole, shown).fetch(shown).features

    def limit(most, encoder, inputs):
        if len(inputs[0]) > most:
            raise torch.OutOfMemoryError("out of memory")

    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "other"))
    model.image.register_forward_pre_hook(partial(limit, 1))
    torch.testing.assert_close(model.features.feed(model, shown).fetch(shown).features, wanted)
    model.image.register_forward_pre_hook(partial(limit, 0))
    with pytest.raises(zoo.ZooError, match="Out of memory while resnet18 encoded one photo"):
        model.cache_photos(photos(1, start=7))


def test_preprocessed_photos_are_held_within_a_number_of_bytes(monkeypatch):
    model, alive, most = built("resnet18+gru+coattn+genhead"), weakref.WeakSet(), [0]
    preprocess, counting = model.image.preprocess, threading.Lock()

    def counted(photo):
        with counting:
            alive.add((pixels := preprocess(photo))[0])
            most[0] = max(most[0], len(alive))
        return pixels

    monkeypatch.setattr("psutil.cpu_count", lambda: 32)
    monkeypatch.setattr("zoo.inputs.feature_cache.BATCH_BYTES", preprocess(photos(1)[0])[0].nbytes)
    model.image.preprocess = counted
    model.cache_photos(photos(40))
    assert most[0] <= 5  # two ahead, the one wanted next, the batch, and one that a thread has yet to let go


def test_no_features_are_read_for_a_device_that_cannot_hold_them():
    model = built("resnet18+gru+coattn+genhead")
    feed = model.features.feed(model, shown := photos(4))
    each, feed.fetch = feed.fetch(shown[:1]).features.nbytes, None
    feed.keep_on_device(budget=3 * each)
    assert feed.resident is None


def test_an_entry_holds_no_padding_from_its_batch(tmp_path, monkeypatch):
    small_vlms.write("Qwen3-VL", tmp_path / "qwen")
    model, entries = zoo.load(tmp_path / "qwen"), []
    for name, jobs in (("together", [photos(4)]), ("alone", [[each] for each in photos(4)])):
        monkeypatch.setenv("ZOO_CACHE", str(tmp_path / name))
        for job in jobs:
            model.cache_photos(job)
        entries.append({path.name: path.stat().st_size for path in (tmp_path / name).rglob("*.entry")})
    assert entries[0] == entries[1] and len(set(entries[0].values())) > 1


def test_the_caches_limit_holds_for_small_jobs_and_for_one_that_passes_it_alone(cache, monkeypatch):
    def held():
        return [path.stat().st_size for path in cache.rglob("*.entry")]

    models = [built(f"resnet18(crop={crop})+gru+coattn+genhead") for crop in (0.5, 0.6)]
    models[0].cache_photos(photos(1))
    (each,) = held()
    monkeypatch.setenv("ZOO_CACHE_GB", str(4.5 * each / 1e9))
    for number in range(1, 12):
        models[number // 4 % 2].cache_photos(shown := photos(1, start=number))
        assert 1 <= len(held()) <= 4 and list(cache.rglob(f"{shown[0].digest()}.entry"))
    with pytest.warns(zoo.ZooWarning, match="fill ZOO_CACHE_GB"):
        feed = models[0].features.feed(models[0], shown := photos(9, start=20))
    assert len(held()) <= 4 and len(feed.fetch(shown).features) == 9
    monkeypatch.setattr("zoo.inputs.feature_store.SPARE_BYTES", 0)
    with pytest.raises(zoo.ZooError, match="Set ZOO_CACHE_GB=1 or more"):
        models[1].cache_photos(photos(64, start=40))
