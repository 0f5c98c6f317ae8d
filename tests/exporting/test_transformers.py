"""`--to transformers`, opened by transformers' own classes."""

import json
import re
import string

import numpy as np
import pytest
import small_vlms
import torch
import transformers as hf
from PIL import Image

import zoo

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8))
QUESTIONS = ["a b ?", "d e f g h ?"]
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]", "?", *string.ascii_lowercase]


def words():
    return hf.BertTokenizer(vocab={word: place for place, word in enumerate(WORDS)}, bos_token="[DEC]")


def tuned(name):
    """With every trainable weight moved, as if by training."""
    torch.manual_seed(0)
    model = zoo.load(name, device="cpu")
    model.prepare([{"image": PHOTO, "question": "a ?", "answer": "z"}])
    with torch.no_grad():
        for weight in filter(lambda weight: weight.requires_grad, model.parameters()):
            weight += 0.2 * torch.randn_like(weight)
    return model


def readme_answers(folder, tmp_path, monkeypatch, capsys):
    code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    PHOTO.save(tmp_path / "photo.png")
    for question in QUESTIONS:
        monkeypatch.setattr("sys.argv", ["", str(folder), str(tmp_path / "photo.png"), question])
        capsys.readouterr()
        exec(code, {})
        yield capsys.readouterr().out.removesuffix("\n")


@pytest.fixture
def agrees(tmp_path, monkeypatch, capsys):
    def check(model, folder):
        answers = [each.text for each in model.ask(PHOTO, QUESTIONS, top=1, attention=False, max_tokens=20)]
        assert all(answers) and list(readme_answers(folder, tmp_path, monkeypatch, capsys)) == answers
        return answers

    return check


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    small_vlms.write("LLaVA", folder := tmp_path_factory.mktemp("llava"))
    return folder


@pytest.fixture(scope="module")
def lora(source):
    model = tuned(f"vlm(model={source},lora=2)")
    model.prompt = "{question} Be 'brief'."
    return model


@pytest.mark.parametrize("adapter", [False, True])
def test_a_lora_model_gives_the_same_answers_in_plain_transformers(adapter, lora, source, agrees, tmp_path):
    folder = lora.export(tmp_path / "out", to="transformers", adapter=adapter)
    assert [(folder / name).exists() for name in ("adapter_config.json", "config.json")] == [adapter, not adapter]
    untuned = zoo.load(source).ask(PHOTO, QUESTIONS, top=1, attention=False, prompt=lora.prompt)
    assert agrees(lora, folder) != [answer.text for answer in untuned]


def test_blip_exports_merged_and_refuses_to_lose_its_trained_decoder(agrees, tmp_path):
    special = {"vocab_size": len(WORDS), "bos_token_id": 5, "sep_token_id": 3, "initializer_range": 0.2}
    vision = {**SIZES, "image_size": 32, "patch_size": 8, "initializer_range": 0.2}
    torch.manual_seed(0)
    config = hf.BlipConfig(text_config={**SIZES, **special}, vision_config=vision)
    hf.BlipForQuestionAnswering(config).save_pretrained(tmp_path / "blip")
    hf.BlipProcessor(hf.BlipImageProcessor(size={"height": 32, "width": 32}), words()).save_pretrained(
        tmp_path / "blip"
    )
    source = f"model={tmp_path / 'blip'}"
    model = tuned(f"blip-vqa({source},lora=2)")
    agrees(model, model.export(tmp_path / "out", to="transformers"))
    with pytest.raises(zoo.ZooError, match=r"text_decoder\S+ was trained too"):
        model.export(tmp_path / "out", to="transformers", adapter=True)
    assert (tmp_path / "out" / "model.safetensors").exists()

    for name, reason in [
        (f"blip({source},crop=0.5)+blip({source})+none+blip({source})", "log-probabilities differ"),
        (f"blip({source})+blip({source})+coattn(dim=8)+blip({source})", "no place for .* such as fusion"),
    ]:
        with pytest.raises(zoo.ZooError, match=reason):
            zoo.build(name).export(tmp_path / "refused", to="transformers")
        assert not list((tmp_path / "refused").glob("[!.]*"))


def test_vilt_exports_the_answers_that_it_has_gained(agrees, tmp_path):
    config = hf.ViltConfig(**SIZES, vocab_size=len(WORDS), image_size=32, patch_size=8, id2label={0: "yes", 1: "no"})
    hf.ViltForQuestionAnswering(config).save_pretrained(tmp_path / "vilt")
    pixels = hf.ViltImageProcessor(size={"shortest_edge": 32}, size_divisor=8)
    hf.ViltProcessor(pixels, words()).save_pretrained(tmp_path / "vilt")
    model = tuned(f"vilt-vqa(model={tmp_path / 'vilt'})")
    agrees(model, folder := model.export(tmp_path / "out", to="transformers"))
    assert json.loads((folder / "config.json").read_text())["id2label"] == {"0": "yes", "1": "no", "2": "z"}
