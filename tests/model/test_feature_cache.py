import json

import pytest
import torch
from PIL import Image

import zoo


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def build(image="resnet18"):
    return zoo.build(f"{image}+gru+coattn+genhead", tiny=True)


def features(model, photo):
    example = zoo.Example(id=0, photo=zoo.Photo(photo), question="What?")
    return model.context(model.collate([example])).text.regions.features


@pytest.fixture
def photo(tmp_path):
    Image.effect_mandelbrot((60, 40), (-2, -1, 1, 1), 20).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def test_a_photo_is_encoded_once_for_all_models_and_under_any_name(photo, tmp_path):
    first, second, passes = build(), build(), []
    second.cache_photos([zoo.Photo(Image.new("RGB", (8, 8)))])  # its first use runs it on a probe
    second.image.register_forward_hook(lambda *_: passes.append(1))
    assert torch.equal(features(first, photo), features(second, photo.rename(tmp_path / "renamed.png")))
    assert not passes


def test_nothing_stale_is_served(photo):
    model = build()
    seen = [features(model, photo), features(build("resnet18(crop=0.5)"), photo)]
    with torch.no_grad():
        next(model.image.parameters()).mul_(2)
    seen.append(features(model, photo))
    Image.new("RGB", (60, 40), "red").save(photo)
    seen.append(features(model, photo))
    assert len({each.sum().item() for each in seen}) == 4


def test_an_edit_deep_in_the_encoder_gives_fresh_features(photo):
    model = build()
    seen = [features(model, photo)]
    model.image.network.act1 = torch.nn.Tanh()
    seen.append(features(model, photo))
    model.image.network.conv1[0].weight.data[0] += 1
    seen.append(features(model, photo))
    assert len({each.sum().item() for each in seen}) == 3


def test_code_that_gives_the_same_features_keeps_the_cache(photo, cache):
    features(build(), photo)
    model = build()
    model.image.network.act1 = torch.nn.LeakyReLU(0.0)
    features(model, photo)
    assert len(list(cache.rglob("*.entry"))) == 1


def test_a_damaged_entry_is_made_again(photo, cache):
    model = build()
    before = features(model, photo)
    (entry,) = cache.rglob("*.entry")
    whole = entry.read_bytes()
    for damaged in (b"half", whole[:-64] + bytes(64)):  # the second as after a power cut
        entry.write_bytes(damaged)
        assert torch.equal(features(model, photo), before) and entry.read_bytes() == whole


def test_the_command_shows_and_clears_only_the_cache(photo, cache, cli):
    features(build(), photo)
    (cache / "features" / "mine.txt").write_text("keep")
    assert [(e["encoder"], e["entries"]) for e in json.loads(cli("cache", "--json")[1])["encoders"]] == [
        ("resnet18", 1)
    ]
    assert cli("cache", "--clear")[0] == 0
    assert [path.name for path in (cache / "features").iterdir()] == ["mine.txt"]
