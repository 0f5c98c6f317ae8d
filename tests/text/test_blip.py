"""BLIP's three parts, against transformers' own class."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from small_releases import save_blip

import zoo
from zoo.model.building import outline

PHOTOS = [Image.fromarray(each) for each in np.random.default_rng(0).integers(256, size=(3, 40, 56, 3), dtype=np.uint8)]
ROWS = [(0, "a b ?", "c"), (1, "d e f g h i j k ?", "l m n"), (0, "o p q r ?", "s t"), (2, "u", "v"), (0, "w x", "y")]
EXAMPLES = [
    zoo.Example(id=number, photo=zoo.Photo(PHOTOS[photo]), question=question, answers=(answer,))
    for number, (photo, question, answer) in enumerate(ROWS)
]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A small random checkpoint as transformers saves it, with its network and processor."""
    folder = tmp_path_factory.mktemp("blip")
    return folder, *save_blip(folder)


@pytest.fixture
def table(tmp_path):
    for colour in ("red", "blue"):
        Image.new("RGB", (20, 20), colour).save(tmp_path / f"{colour}.png")
    rows = [f"{colour}.png,hue {number}?,{colour}" for number in range(100) for colour in ("red", "blue")]
    (tmp_path / "train.csv").write_text("\n".join(["image,question,answer", *rows]))
    return tmp_path / "train.csv"


def test_a_padded_batch_has_the_losses_that_transformers_gives_each_row_alone(release):
    folder, network, processor = release
    model = zoo.build(f"blip(model={folder},frozen=false)+blip(model={folder})+none+blip(model={folder})", device="cpu")
    loss = model(model.collate(EXAMPLES))
    for row, example in enumerate(EXAMPLES):
        labels = processor.tokenizer(example.answer, return_tensors="pt").input_ids
        labels[0, 0] = network.config.text_config.bos_token_id
        inputs = processor(images=example.photo.image(), text=example.question, return_tensors="pt")
        expected = network(**inputs, labels=labels).loss
        torch.testing.assert_close(loss.totals[row] / loss.counts[row], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_answers_are_those_of_transformers(release, batch_size):
    folder, network, processor = release
    expected = []
    for example in EXAMPLES:
        inputs = processor(images=example.photo.image(), text=example.question, return_tensors="pt")
        expected.append(processor.decode(network.generate(**inputs, max_new_tokens=4)[0], skip_special_tokens=True))
    pairs = [(example.photo, example.question) for example in EXAMPLES]
    answers = zoo.load(f"blip-vqa(model={folder})").ask_many(pairs, batch_size=batch_size, max_tokens=4)
    assert [answer.text for answer in answers] == expected
    assert len(set(expected)) > 1


def test_a_photo_is_projected_once_for_all_its_questions():
    model, projected = zoo.build("blip-vqa", tiny=True), []
    for layer in model.text.network.encoder.layer:
        layer.crossattention.self.key.register_forward_hook(lambda _, inputs, keys: projected.append(len(keys)))
    model(model.collate(EXAMPLES))
    assert projected == [len(PHOTOS)] * model.text.depth


def test_a_saved_model_needs_its_release_no_longer(release, tmp_path):
    (tmp_path / "release").symlink_to(release[0])
    model = zoo.load(f"blip-vqa(model={tmp_path / 'release'})")
    model.save(tmp_path / "saved")
    (tmp_path / "release").unlink()
    before, after = (each.ask(PHOTOS[0], "a b ?", max_tokens=3) for each in (model, zoo.load(tmp_path / "saved")))
    assert (after.text, after.confidence) == (before.text, pytest.approx(before.confidence, rel=1e-4))


def test_an_outline_holds_no_weights(release):
    assert all(weight.is_meta for weight in outline(f"blip-vqa(model={release[0]})").parameters())


def test_a_checkpoint_without_the_question_encoder_is_refused(release, tmp_path):
    _, network, processor = release
    kept = {name: weight for name, weight in network.state_dict().items() if not name.startswith("text_encoder")}
    network.save_pretrained(tmp_path, state_dict=kept)
    processor.save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match="of the weights needed"):
        zoo.load(f"blip-vqa(model={tmp_path})")


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(zoo.ZooError, match="is a bert model, not a BLIP"):
        zoo.load(f"blip-vqa(model={tmp_path})")


@pytest.mark.filterwarnings("ignore:.*are in the training data too")
@pytest.mark.parametrize("name", ["blip-vqa", "blip+lstm+coattn+classifier", "vit+blip+coattn+blip"])
def test_the_parts_learn_from_a_table_together_and_with_others(name, table):
    run = zoo.train(name, table, val=zoo.read(table)[:2], tiny=True, epochs=1, batch_size=4, lr=5e-3)
    answers = run.model.ask_many([(table.parent / f"{colour}.png", "hue 7?") for colour in ("red", "blue")])
    assert [answer.text for answer in answers] == ["red", "blue"]
