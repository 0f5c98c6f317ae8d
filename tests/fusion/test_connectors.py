"""Connectors and joined towers, against transformers' own layers where it has them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers.models.idefics3.modeling_idefics3 import Idefics3Connector

import zoo
import zoo.testing

PHOTOS = [zoo.Photo(np.full((40, 48, 3), colour, np.uint8), id=str(colour)) for colour in (20, 230)]
DATA = zoo.Dataset(
    zoo.Example(id=f"{photo.id}-{number}", photo=photo, question="Which?", answers=(answer,))
    for photo, answer in zip(PHOTOS, "ab", strict=True)
    for number in range(2)
)


def build(name, **options):
    torch.manual_seed(0)
    return zoo.build(name, tiny=True, device="cpu", **options)


def regions_of(model, photo=PHOTOS[0]):
    return model.image([model.image.preprocess(photo)])


def test_a_pixel_shuffle_is_idefics3s():
    model = build("siglip+lm+pixelshuffle+genhead(tied=true)")
    sizes = {"vision_config": model.image.width, "text_config": model.text.token_width}
    config = SimpleNamespace(scale_factor=2, **{key: SimpleNamespace(hidden_size=size) for key, size in sizes.items()})
    stock = Idefics3Connector(config)
    stock.modality_projection.proj.weight = model.fusion.projector.weight
    regions = regions_of(model)
    regions = replace(regions, features=torch.randn_like(regions.features))
    tokens = model.fusion.connect(regions)
    torch.testing.assert_close(tokens.features, stock(regions.features[:, 1:]))
    assert tokens.grid == (2, 2) and tokens.boxes[0, 1].tolist() == [0.5, 0, 1, 0.5]


def test_an_odd_grid_loses_no_cell_and_a_global_token_comes_first():
    model = build("siglip(grid=3)+gpt2+pixelshuffle(whole=true)+genhead")
    features = torch.randn_like((regions := regions_of(model)).features, requires_grad=True)
    tokens = model.fusion.connect(replace(regions, features=features))
    tokens.features.sum().backward()
    assert features.grad.any(2).all() and tokens.global_tokens == 1
    torch.testing.assert_close(tokens.boxes[0, [0, 4]], torch.tensor([[0, 0, 1, 1], [2 / 3, 2 / 3, 1, 1]]))


@pytest.mark.parametrize("name", ["lm+mlp", "gpt2+pixelshuffle", "lm+resampler"])
def test_attention_draws_and_each_photo_is_connected_once(name):
    model = build(f"siglip&dinov2+{name}+genhead(tied=true)")
    model.trained, sizes, connect = True, [], model.fusion.connect
    model.fusion.connect = lambda regions: sizes.append(len(regions.mask)) or connect(regions)
    first, _ = model.ask(PHOTOS[0], ["What is it?", "Why?"], max_tokens=2)
    assert sizes == [1] and first.attention.labels[:3] == ("What", "is", "it?") and first.draw().width > 100


@pytest.mark.parametrize("text", ["lm", "gpt2"])
def test_a_frozen_language_model_is_trained_on_states_that_saw_the_photo(text, tmp_path):
    model = build(f"siglip+{text}(frozen=true)+linear+classifier(dropout=0,input_dropout=0)")
    run = zoo.train(model, DATA, val=DATA, out=tmp_path, epochs=15, lr=0.01)
    assert [each.text for each in run.model.ask_many([(photo, "Which?") for photo in PHOTOS])] == ["a", "b"]


def test_joined_towers_give_what_each_gives_alone_on_the_coarser_grid(tmp_path):
    joined = build("siglip&dinov2(layer=-2)+lm+mlp+genhead(tied=true)")
    photo = zoo.Photo(np.random.default_rng(0).integers(256, size=(40, 48, 3), dtype=np.uint8))
    fine, coarse = (tower([tower.preprocess(photo)]) for tower in joined.image.towers)
    both = regions_of(joined, photo)
    pooled = fine.features[:, 1:].view(1, 2, 2, 2, 2, -1).mean((2, 4)).flatten(1, 2)
    torch.testing.assert_close(both.features[:, 1:], torch.cat([pooled, coarse.features], dim=2))
    torch.testing.assert_close(both.boxes[:, 1:], coarse.boxes)
    folder = joined.save(tmp_path / "model")
    for again in (zoo.load(folder), build(joined.name, start_from={"image": folder})):
        assert again.name == joined.name and regions_of(again, photo).features.equal(both.features)
    with pytest.raises(zoo.ZooError, match="cannot start"):
        build("siglip&resnet18+lm+mlp+genhead", start_from={"image": folder})


@pytest.mark.parametrize("word", ["siglip", "clip", "vit"])
def test_a_tower_gives_the_layer_that_is_asked_for(word):
    image = build(f"{word}(layer=-2)+lm+mlp+genhead").image
    inputs = image.preprocess(PHOTOS[0])
    states = image.network(pixel_values=inputs[0][None], output_hidden_states=True).hidden_states
    assert image([inputs]).features[:, -4:].equal(states[-2][:, -4:]) and not states[-2].equal(states[-1])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("siglip+bert+mlp+classifier", r"has no place for them\. Try 'siglip\+gpt2\+mlp"),
        ("siglip+lm(regions=true)+mlp+genhead", r"Try 'siglip\+lm\+mlp"),
        ("siglip+lm(template=<question>)+mlp+genhead", "has no place"),
        ("siglip&roi+lm+mlp+genhead", "roi is not one"),
        ("siglip+lm&gpt2+mlp+genhead", "& joins image encoders"),
        ("siglip(frozen=false)&dinov2+lm+mlp+genhead", "share the option frozen"),
        ("siglip&+lm+mlp+genhead", "expected a part's name"),
        ("siglip(layer=-3)+lm+mlp+genhead", "none of them"),
    ],
)
def test_what_cannot_work_is_refused(name, message):
    with pytest.raises(zoo.ZooError, match=message):
        build(name)


def test_a_recipes_option_reaches_each_tower():
    assert build("prismatic(grid=2,lora=4)").name == (
        "dinov2(grid=2,layer=-2)&siglip(grid=2,layer=-2)+lm(lora=4)+mlp+genhead(tied=true)"
    )


@zoo.testing.parametrize("siglip&resnet18", "pixelshuffle(whole=true,factor=3)")
def test_conformance(check):
    check()


def test_a_connector_whose_tokens_do_not_fit_is_named():
    model = build("siglip+lm+mlp+genhead(tied=true)")
    for wrong in (lambda regions: regions.features, lambda regions: regions):
        model.fusion.connect = wrong
        with pytest.raises(zoo.ZooError, match="The connector mlp must return"):
            model(model.collate(DATA))


def test_mixed_precision_does_not_round_logits_that_lie_far_from_zero():
    model = build("siglip+gpt2+mlp+genhead")
    model.trained = True
    with torch.no_grad():
        model.head.output.bias.copy_(torch.linspace(-103, -100, len(model.head.output.bias)))  # as GPT-2's do
    exact, mixed = (model.ask(PHOTOS[0], "Why?", max_tokens=1, precision=each) for each in ("fp32", "bf16"))
    assert (mixed.text, mixed.confidence) == (exact.text, pytest.approx(exact.confidence, rel=0.02))
