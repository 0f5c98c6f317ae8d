"""What the `vlm` tower does to a photo before its processor sees it."""

import json

import numpy as np
import pytest
import small_vlms
import torch
import transformers as hf
from PIL import Image

import zoo

CHANCE = np.random.default_rng(0)

pytestmark = pytest.mark.usefixtures("short_answers")


def noise(width, height):
    return Image.fromarray(CHANCE.integers(256, size=(height, width, 3), dtype=np.uint8))


@pytest.mark.parametrize(
    ("family", "options"),
    [("Qwen2.5-VL", ""), ("Qwen3-VL", ",tokens=4"), ("LLaVA-NeXT", ""), ("LLaVA-OneVision", ""), ("SmolVLM2", "")],
)
def test_a_thin_photo_is_answered(family, options, tmp_path):
    small_vlms.write(family, tmp_path)
    model = zoo.load(f"vlm(model={tmp_path}{options})")
    for size in [(1640, 8), (1, 300), (3, 1), (1, 1)]:
        boxes = torch.as_tensor(model.ask(noise(*size), "What?", max_tokens=1, top=1).attention.boxes)
        assert boxes.min() >= 0 and boxes.max() <= 1 and len(boxes) <= (4 if options else 100)


def test_a_strip_is_padded_evenly_and_no_more_than_it_needs(tmp_path):
    _, processor = small_vlms.write("Qwen2.5-VL", tmp_path)
    padded = Image.new("RGB", (1640, 16), "white")
    padded.paste(strip := noise(1640, 8), (0, 4))
    inputs = zoo.load(tmp_path).image.preprocess(zoo.Photo(strip))
    assert torch.equal(inputs["pixel_values"], small_vlms.inputs(processor, padded, "?")["pixel_values"])


@pytest.mark.parametrize(("family", "tokens"), [("Qwen2-VL", 6), ("SmolVLM2", 12), ("InternVL", 12)])
def test_an_exports_processor_keeps_to_tokens_as_the_model_does(family, tokens, tmp_path):
    small_vlms.write(family, tmp_path / "base")
    model = zoo.load(f"vlm(model={tmp_path / 'base'},tokens={tokens})")
    processor = hf.AutoProcessor.from_pretrained(model.export(tmp_path / "out", to="transformers"))
    for photo in (noise(20, 20), noise(300, 100), noise(90, 131)):
        own = model.image.preprocess(zoo.Photo(photo))
        assert torch.equal(own["pixel_values"], small_vlms.inputs(processor, photo, "?")["pixel_values"])
        assert len(own["boxes"]) <= tokens


@pytest.mark.parametrize("family", ["SmolVLM2", "Idefics3"])
def test_a_corner_of_one_tile_is_enough_to_tell_that_the_cache_is_stale(family, tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    small_vlms.write(family, tmp_path / "base")
    photos, seen, tiles = [zoo.Photo(noise(90, 70))], [], []
    for edited in (False, False, True):
        model = zoo.load(tmp_path / "base")
        tower = model.image.network.model.vision_model
        tower.embeddings.register_forward_hook(lambda _, inputs, states: tiles.append(len(states)))
        if edited:
            tower.post_layernorm.register_forward_hook(lambda _, inputs, states: -states)
        seen.append(model.features.feed(model, photos).fetch(photos).features)
    assert [count > 1 for count in tiles] == [False, True, False, False, True]
    assert torch.equal(seen[0], seen[1]) and not torch.allclose(seen[0], seen[2])


def test_a_model_of_the_first_release_shrinks_photos_as_it_did_and_is_not_exported_otherwise(tmp_path):
    _, processor = small_vlms.write("Qwen2-VL", tmp_path / "base")
    file = zoo.load(f"vlm(model={tmp_path / 'base'},tokens=6)").save(tmp_path / "saved") / "zoo.json"
    manifest = json.loads(file.read_text())
    del manifest["parts"]["image"]["spec"]["shrink"]
    file.write_text(json.dumps(manifest | {"format": 1}))
    model, photo = zoo.load(file.parent), noise(60, 50)
    expected = small_vlms.inputs(processor, photo.resize((43, 36), Image.Resampling.BICUBIC), "?")["pixel_values"]
    assert torch.equal(model.image.preprocess(zoo.Photo(photo))["pixel_values"], expected)
    with pytest.raises(zoo.ZooError, match="an export would answer otherwise"):
        model.export(tmp_path / "out", to="transformers")
