"""Each shortcut against the plain way of doing the same."""

import copy
import sys
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, SiglipVisionConfig
from transformers.pytorch_utils import Conv1D

import zoo
from zoo.network.matmul import OneDnn, streamed
from zoo.parts import layers
from zoo.training.cpu_tuning import bulk_dropout
from zoo_plugins.layers.quick_tower import FusedMlp, quicken


def gradients(model, loss):
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    return dict(zip(weights, torch.autograd.grad(loss, list(weights.values()), materialize_grads=True), strict=True))


def shaken(name, rows):
    torch.manual_seed(0)
    model = zoo.build(name, tiny=True, device="cpu")
    model.prepare(rows)
    nn.init.normal_(model.head.output.weight, std=0.2)  # or nothing would reach the fusion
    return model


def test_cached_features_are_the_live_ones_to_half_precision(task):
    model, photos = zoo.build("resnet18+gru+coattn+genhead", tiny=True, device="cpu").train(), zoo.read(task).photos()
    cached, live = (
        model.features.feed(model, photos).fetch(photos),
        model.image([model.image.preprocess(p) for p in photos]),
    )
    assert cached.features.dtype == torch.float16 and cached.grid == live.grid
    torch.testing.assert_close(cached.features.float(), live.features, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(cached.boxes, live.boxes)


def test_resident_features_are_those_on_disk(task):
    photos = zoo.read(task).photos()
    model = zoo.build("resnet18+gru+coattn+genhead", tiny=True, device="cpu")
    feed = model.features.feed(model, photos)
    stored = feed.fetch(photos[::-3])
    feed.keep_on_device(budget=10)
    assert feed.resident is None
    feed.keep_on_device(budget=10**9)
    assert feed.resident is not None and torch.equal(feed.fetch(photos[::-3]).features, stored.features)


def test_shared_projections_give_the_gradient_of_rows_taken_one_by_one(task):
    rows = zoo.read(task)[:6]
    model = shaken("resnet18+gpt2+coattn+genhead", rows)
    together = model(model.collate(rows)).totals.sum()
    apart = sum(model(model.collate([row])).totals.sum() for row in rows)
    torch.testing.assert_close(together, apart)
    torch.testing.assert_close(gradients(model, together), gradients(model, apart), rtol=1e-3, atol=1e-4)


def test_the_loss_in_chunks_has_the_value_and_gradient_of_the_whole(monkeypatch):
    torch.manual_seed(0)
    layer, tokens = nn.Linear(8, 70), zoo.Tokens.pad([[3, 69, 5], [1], [0, 2]])
    states = torch.randn(6, 8, requires_grad=True)
    plain = F.cross_entropy(layer(states), torch.tensor([3, 69, 5, 1, 0, 2]))
    monkeypatch.setattr(layers, "MAX_LOGITS", 2 * 70)
    chunked = zoo.token_loss(states, layer, tokens).loss
    wanted, expected = (states, layer.weight, layer.bias), torch.autograd.grad(plain, (states, *layer.parameters()))
    torch.testing.assert_close(chunked, plain)
    torch.testing.assert_close(torch.autograd.grad(chunked, wanted), expected)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("checkpointed", [False, True])
def test_onednn_gives_the_outputs_and_gradients_of_plain_layers(checkpointed):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(256, 300), nn.Tanh(), Conv1D(260, 300), nn.Linear(260, 256, bias=False))
    inputs = torch.randn(256, 4, 25).permute(1, 2, 0)
    with OneDnn(), torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        fast = checkpoint(network, inputs, use_reentrant=False) if checkpointed else network(inputs)
    assert sum(event.name == "aten::mkldnn_linear" for event in profile.events()) == (0 if checkpointed else 3)
    torch.testing.assert_close(fast, plain := network(inputs), rtol=1e-4, atol=1e-5)
    ours, theirs = (gradients(network, each.square().mean()) for each in (fast, plain))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize(("outputs", "bias"), [(64, False), (77, True), (20, True)])
def test_a_few_rows_get_the_outputs_of_a_plain_layer(outputs, bias):
    torch.manual_seed(0)
    layer = nn.Linear(40, outputs, bias=bias)
    for shape in [(), (3,), (4, 1), (3, 5), (16, 1), (48,), (49,)]:
        inputs = torch.randn(*shape, 80)[..., ::2]
        torch.testing.assert_close(streamed(layer, inputs), layer(inputs))


def test_a_quickened_tower_has_the_weights_outputs_and_gradients_of_transformers_own():
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    plain, pixels = AutoModel.from_config(SiglipVisionConfig(**sizes, image_size=32)), torch.randn(2, 3, 32, 32)
    for name, weight in plain.named_parameters():
        if ".fc1." in name:
            nn.init.normal_(weight, std=0.5)  # where the forms of GELU differ
    quicken(quick := copy.deepcopy(plain))
    assert sum(isinstance(each, FusedMlp) for each in quick.modules()) == 3
    assert list(quick.state_dict()) == list(plain.state_dict())
    with torch.no_grad():
        ours, theirs = (each(pixels, output_hidden_states=True) for each in (quick, plain))
    torch.testing.assert_close(dict(ours), dict(theirs), rtol=1e-5, atol=2e-5)
    assert ours.hidden_states[0].is_contiguous()
    torch.testing.assert_close(*(gradients(each, each(pixels).pooler_output.square().sum()) for each in (quick, plain)))


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP is limited")
def test_photos_are_prepared_by_threads_without_workers_and_the_callers_are_kept(task, tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    model, seen, before = zoo.build("resnet18+gru+coattn+classifier", tiny=True), {}, torch.get_num_threads()

    def preprocess(photo, real=model.image.preprocess):
        seen[threading.current_thread() is threading.main_thread()] = torch.get_num_threads()
        return real(photo)

    model.image.preprocess = preprocess
    torch.set_num_threads(2)
    try:
        model.cache_photos(zoo.read(task).photos())
        assert seen[False] == 1 and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_an_encoder_in_bf16_gives_nearly_the_features_of_float32(task):
    models = [zoo.build(f"vit(precision={each})+embed+coattn+classifier", tiny=True) for each in ("fp32", "bf16")]
    whole, half = (each.collate(zoo.read(task)).photos.features.float() for each in models)
    assert 0 < torch.dist(whole, half) < 0.02 * whole.norm()


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_bulk_dropout_drops_and_scales_as_torchs_does(rate):
    layer, ones = nn.Dropout(rate), torch.ones(999, 1001, requires_grad=True)
    torch.manual_seed(0)
    plain = layer(ones)
    torch.manual_seed(0)
    with bulk_dropout(layer):
        first, second = checkpoint(layer, ones, use_reentrant=False), layer(ones)
        torch.testing.assert_close(torch.autograd.grad(first.sum(), ones)[0], first)
        assert torch.equal(layer.eval()(ones), ones)
    assert not torch.equal(first, plain)
    torch.testing.assert_close(first.unique(), plain.unique(), rtol=1e-4, atol=0)
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.002)
    assert (first + second == 0).float().mean() == pytest.approx(rate**2, abs=0.002)
    torch.manual_seed(0)
    assert torch.equal(layer.train()(ones), plain)


@pytest.mark.parametrize(
    "name", ["resnet18+gpt2(frozen=true)+coattn+genhead", "none+bert(frozen=true)+none+classifier"]
)
def test_a_frozen_text_models_states_are_made_once_and_train_as_live_ones_do(name, task, tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))

    def train():
        model, read = shaken(name, task), []
        embedding = next(each for each in model.text.modules() if isinstance(each, nn.Embedding))
        embedding.register_forward_hook(lambda _, ids, __: read.append(len(ids[0])))
        run = zoo.train(model, task, epochs=4, batch_size=4, optimizer="sgd", lr=0.05)
        return [epoch["loss"] for epoch in run.history], sum(read)

    (cold, cold_reads), (warm, warm_reads) = train(), train()
    monkeypatch.setattr("zoo.inputs.text_cache.TextCache.of", lambda *_, **__: None)
    live, live_reads = train()
    assert warm == cold == pytest.approx(live, rel=2e-3)
    assert 0 < cold_reads - warm_reads <= (live_reads - warm_reads) / 3  # validation reads on either route
