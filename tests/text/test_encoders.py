"""Sentence encoders, CLIP and SigLIP against transformers' own models."""

import json
from dataclasses import replace

import pytest
import torch
import transformers
from PIL import Image
from small_releases import QUESTIONS, SIZES, assert_close, context_of, save_config, shaken

import zoo

PHOTO = Image.effect_mandelbrot((32, 32), (-2, -1, 1, 1), 20).convert("RGB")
ROWS = [zoo.Example(id=row, photo=zoo.Photo(PHOTO), question=question) for row, question in enumerate(QUESTIONS)]


def save(folder, network):
    network.save_pretrained(save_config(folder, network.config))
    tokenizer = transformers.BertTokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "mpnet"])
def test_an_encoder_gives_transformers_states_and_their_mean(family, tmp_path):
    sizes = {"num_hidden_layers": 2, **SIZES, **({"hidden_dim": 64} if family == "distilbert" else {})}
    network = shaken(transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **sizes)))
    tokenizer = save(tmp_path, network)
    text = context_of(zoo.build(f'none+encoder(model="{tmp_path}")+none+classifier', device="cpu"), ROWS).text
    for row, question in enumerate(QUESTIONS):
        states = network(tokenizer(question, return_tensors="pt").input_ids).last_hidden_state[0]
        assert_close(text.states[row, text.mask[row]], states)
        assert_close(text.pooled[row], states.mean(0))


def test_a_causal_model_is_no_encoder(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match="gpt2 model, not a BERT-like encoder"):
        zoo.build(f'none+encoder(model="{tmp_path}")+none+classifier')


def save_towers(family, folder):
    text_sizes = {**SIZES, "num_hidden_layers": 1, "max_position_embeddings": 16, "eos_token_id": 3}
    vision_sizes = {**SIZES, "num_hidden_layers": 1, "image_size": 32, "patch_size": 8}
    config = transformers.AutoConfig.for_model(family, text_config=text_sizes, vision_config=vision_sizes)
    network = shaken(transformers.AutoModel.from_config(config))
    tokenizer = save(folder, network)
    if family == "siglip":  # as released
        settings = folder / "tokenizer_config.json"
        settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"tokenizer_class": "SiglipTokenizer"}))
    processor = transformers.SiglipImageProcessor(size={"height": 32, "width": 32}, image_mean=[0.4, 0.5, 0.6])
    processor.save_pretrained(folder)
    return network, tokenizer, processor


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_both_towers_give_transformers_pooled_vectors_and_load_again(family, tmp_path):
    network, tokenizer, processor = save_towers(family, tmp_path)
    part = f'{family}(model="{tmp_path}",frozen=false)'
    model = zoo.build(f"{part}+{part}+dotattn+classifier", device="cpu")

    padding = {"padding": "max_length", "max_length": 16} if family == "siglip" else {}
    for each in (model, zoo.load(model.save(tmp_path / "saved"), device="cpu")):
        text = context_of(each, ROWS).text
        seen = network.vision_model(**processor(PHOTO, return_tensors="pt")).pooler_output[0]
        assert text.regions.grid == (4, 4) and text.regions.global_tokens == 1
        assert_close(text.regions.features[0, 0], seen)
        for row, question in enumerate(QUESTIONS):
            ids = tokenizer(question, return_tensors="pt", **padding).input_ids
            assert_close(text.pooled[row], network.text_model(input_ids=ids).pooler_output[0])


def test_a_matching_classifier_uses_siglips_own_embeddings_of_its_first_answers_and_of_later_ones(tmp_path):
    network, tokenizer, processor = save_towers("siglip", tmp_path)
    model = zoo.build(f'siglip(model="{tmp_path}",frozen=false)+gru+none+classifier(match="{tmp_path}")', device="cpu")
    model.prepare([replace(ROWS[0], answers=tuple(QUESTIONS[:1]))])
    model = zoo.load(model.save(tmp_path / "saved"), device="cpu")
    model.prepare([replace(ROWS[0], answers=tuple(QUESTIONS[1:]))])
    for weight in model.head.output.parameters():
        torch.nn.init.zeros_(weight)

    ids = tokenizer(list(model.head.answers), return_tensors="pt", padding="max_length", max_length=16).input_ids
    output = network(input_ids=ids, **processor(PHOTO, return_tensors="pt"))
    cosines = torch.cosine_similarity(output.image_embeds, output.text_embeds - output.text_embeds.mean(0))
    expected = (20 * cosines[None]).log_softmax(1)
    assert expected.shape[1] == len(QUESTIONS) and expected.std() > 0.01
    assert_close(model.head.scores(context_of(model, ROWS[:1])), expected)


def test_a_matching_classifier_with_random_weights_needs_no_weights_file(tmp_path):
    save_towers("siglip", tmp_path)
    (tmp_path / "model.safetensors").unlink()
    model = zoo.build(f'none+gru+none+classifier(match="{tmp_path}")', pretrained=False, device="cpu")
    model = zoo.load(model.save(tmp_path / "saved"), device="cpu")
    model.prepare([replace(ROWS[0], answers=("red", "blue"))])
    assert model.head.scores(context_of(model, ROWS[:1])).isfinite().tolist() == [[True, True]]


@pytest.mark.parametrize(("word", "kept"), [("siglip", 1), ("vit", 1), ("resnet18", 0)])
def test_a_pooled_grid_is_the_mean_of_its_cells_behind_any_global_token(word, kept):
    whole, pooled = (
        context_of(zoo.build(f"{name}+gru+coattn+classifier", tiny=True), ROWS).text.regions
        for name in (word, f"{word}(grid=1)")
    )
    assert (pooled.grid, pooled.global_tokens) == ((1, 1), kept)
    mean = whole.features[:, whole.global_tokens :].mean(1)
    torch.testing.assert_close(pooled.features[:, -1], mean, atol=2e-3, rtol=2e-3)
    assert pooled.boxes[0].tolist() == [[0, 0, 1, 1]] * (1 + kept)
